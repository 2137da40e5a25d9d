#include <clcoop/worklist.h>

// Each round's items stand for the vertices of one level. An item is its vertex's range of edges,
// which is fetched while the atomic is under way, so that a round waits for one read fewer.
kernel void search(COOP_WORKLIST(long2, frontier), global const long *starts,
                   global const int *heads, int size, int source, global int *levels) {
    if (!coop_grid_join(frontier))
        return;
    if (!coop_worklist_is_resumed(frontier)) {
        COOP_FOR (frontier, vertex, size)
            levels[vertex] = vertex == source ? 0 : -1;
        if (coop_grid_id(frontier) == 0)
            coop_worklist_push(frontier, vload2(0, &starts[source]));
    }
    COOP_DRAIN_NESTED (frontier, long2 edges, edge, edges.x, edges.y) {
        int head = heads[edge];
        // A plain read spares most atomics. In a short round, waiting for it costs more than they
        // do.
        if ((SHORT_ROUND == 0 || coop_worklist_size(frontier) > SHORT_ROUND) && levels[head] >= 0)
            continue;
        long2 its_edges = vload2(0, &starts[head]);
        int level = coop_worklist_round(frontier) + 1;
        if (SHORT_ROUND == 0 && coop_worklist_is_serial(frontier))
            levels[head] = level;
        else if (atomic_cmpxchg(&levels[head], -1, level) != -1)
            continue;
        coop_worklist_push(frontier, its_edges);
    }
}
