// Counts the neighbours of voxels, whose keys are sorted. A key holds x, y and z in 21 bits each.

// The first of the keys that is not below `key`, or the one before it. That is likely to be near
// `at`, so the search gallops out from there.
static int search(global const long *keys, int count, int at, long key) {
    int end = at + 1;
    for (long reach = 4; at > 0 && keys[at] >= key; reach *= 4) {
        end = at + 1;
        at = max(at - reach, 0L);
    }
    for (long reach = 4; end < count && keys[end - 1] < key; reach *= 4) {
        at = end - 1;
        end = min(end + reach, (long)count);
    }
    for (int length = end - at; length > 1; length -= length / 2)
        at += keys[at + length / 2 - 1] < key ? length / 2 : 0;
    return at;
}

// The three neighbours in a column along z are adjacent, so nine searches find all 26.
static bool has_neighbours(global const long *keys, int count, int at, int least) {
    long key = keys[at];
    int found = -1; // since it finds itself too
    for (int turn = 0; turn < 9 && found < least; turn++) {
        int column = (turn + 3) % 9; // those with its own x come first
        long low = key + (column / 3 - 1) * (1L << 42) + (column % 3 - 1) * (1 << 21) - 1;
        at = search(keys, count, at, low);
        for (int other = at; other < count && keys[other] <= low + 2; other++)
            found += keys[other] >= low;
    }
    return found >= least;
}

// The sums become centroids, and a voxel with too few neighbours gets a count of 0.
kernel void finish(global const long *keys, int count, int least, global long *counts,
                   global float *sums) {
    int i = get_global_id(0);
    if (i >= count)
        return;
    vstore3(vload3(i, sums) / counts[i], i, sums);
    if (!has_neighbours(keys, count, i, least))
        counts[i] = 0;
}
