#include <clcoop/worklist.h>

// Each round's items are the vertices of one level.
kernel void search(COOP_WORKLIST(int, frontier), global const long *starts, global const int *heads,
                   int size, int source, global int *levels) {
    if (!coop_grid_join(frontier))
        return;
    COOP_FOR (frontier, vertex, size) {
        levels[vertex] = vertex == source ? 0 : -1;
        if (vertex == source)
            coop_worklist_push(frontier, source);
    }
    COOP_DRAIN_NESTED (frontier, int vertex, edge, starts[vertex], starts[vertex + 1]) {
        int head = heads[edge];
        // The plain read only spares atomics. The atomic picks the one edge that pushes `head`.
        if (levels[head] < 0 &&
            atomic_cmpxchg(&levels[head], -1, coop_worklist_round(frontier) + 1) == -1)
            coop_worklist_push(frontier, head);
    }
}
