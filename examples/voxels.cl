// Counts the neighbours of voxels, whose keys are sorted. A key holds x, y and z in 21 bits each.

static int first_from(global const long *keys, int count, long key) {
    int at = 0;
    for (int length = count; length > 1; length -= length / 2)
        at += keys[at + length / 2 - 1] < key ? length / 2 : 0;
    return at;
}

// The three neighbours in a column along z are adjacent, so nine searches find all 26.
static bool has_neighbours(global const long *keys, int count, long key, int least) {
    int found = -1; // since it finds itself too
    for (int turn = 0; turn < 9 && found < least; turn++) {
        int column = (turn + 4) % 9; // its own comes first
        long low = key + (column / 3 - 1) * (1L << 42) + (column % 3 - 1) * (1 << 21) - 1;
        for (int at = first_from(keys, count, low); at < count && keys[at] <= low + 2; at++)
            found += keys[at] >= low;
    }
    return found >= least;
}

kernel void finish(global const long *keys, int count, global const long *counts, int least,
                   global float *sums, global uchar *stays) {
    int i = get_global_id(0);
    if (i >= count)
        return;
    vstore3(vload3(i, sums) / counts[i], i, sums);
    stays[i] = has_neighbours(keys, count, keys[i], least);
}
