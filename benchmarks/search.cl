// One level of examples/bfs.cl, as it is written without clcoop. LANES work-items share each
// vertex's edges. counts[level % 2] gets the size of the next level, and the other count is zeroed.
kernel void expand(int level, int size, global const long2 *frontier, global long2 *next,
                   global int *counts, global const long *starts, global const int *heads,
                   global int *levels) {
    size_t place = get_global_id(0) / LANES;
    if (get_global_id(0) == 0)
        counts[1 - level % 2] = 0;
    if (place >= size)
        return;
    long2 edges = frontier[place];
    for (long edge = edges.x + get_global_id(0) % LANES; edge < edges.y; edge += LANES) {
        int head = heads[edge];
        if (size > SHORT_ROUND && levels[head] >= 0)
            continue;
        long2 its_edges = vload2(0, &starts[head]);
        if (atomic_cmpxchg(&levels[head], -1, level) == -1)
            next[atomic_inc(&counts[level % 2])] = its_edges;
    }
}

kernel void begin(int source, global const long *starts, global long2 *frontier, global int *counts,
                  global int *levels) {
    int vertex = get_global_id(0);
    levels[vertex] = vertex == source ? 0 : -1;
    if (vertex == 0) {
        frontier[0] = vload2(0, &starts[source]);
        counts[0] = counts[1] = 0;
    }
}
