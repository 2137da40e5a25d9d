// One level of a breadth-first search, as it is written without clcoop. LANES work-items share each
// vertex's edges. counts[level % 2] gets the size of the next level, and the other count is zeroed.
kernel void expand(int level, int size, global const int *frontier, global int *next,
                   global int *counts, global const long *starts, global const int *heads,
                   global int *levels) {
    size_t place = get_global_id(0) / LANES;
    if (get_global_id(0) == 0)
        counts[1 - level % 2] = 0;
    if (place >= size)
        return;
    int vertex = frontier[place];
    long end = starts[vertex + 1];
    for (long edge = starts[vertex] + get_global_id(0) % LANES; edge < end; edge += LANES) {
        int head = heads[edge];
        if (levels[head] < 0 && atomic_cmpxchg(&levels[head], -1, level) == -1)
            next[atomic_inc(&counts[level % 2])] = head;
    }
}

kernel void begin(int source, global int *frontier, global int *counts, global int *levels) {
    int vertex = get_global_id(0);
    levels[vertex] = vertex == source ? 0 : -1;
    if (vertex == 0) {
        frontier[0] = source;
        counts[0] = counts[1] = 0;
    }
}
