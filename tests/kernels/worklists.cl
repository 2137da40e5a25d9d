#include <clcoop/list.h>
#include <clcoop/worklist.h>

static void push_children(COOP_WORKLIST(int, nodes), int node, int size) {
    for (int child = 2 * node + 1; child <= 2 * node + 2 && child < size; child++)
        coop_worklist_push(nodes, child);
}

// Visits a binary tree from the nodes that wait.
kernel void tree(COOP_WORKLIST(int, work), int size, global int *visits, global int *rounds,
                 COOP_LIST(int, out)) {
    if (!coop_grid_join(work))
        return;
    COOP_DRAIN (work, int node) {
        atomic_inc(&visits[node]);
        rounds[node] = coop_worklist_round(work);
        push_children(COOP_WORKLIST_ARG(work), node, size);
        coop_push(out, node);
    }
}

// The same, for at most so many rounds. It reads `extra` items too many.
kernel void tree_by_rounds(COOP_WORKLIST(int, work), int size, global int *rounds, int most,
                           int extra) {
    if (!coop_grid_join(work))
        return;
    for (int round = 0; round < most && coop_worklist_next(work); round++)
        COOP_FOR (work, i, coop_worklist_size(work) + extra) {
            int node = coop_worklist_get(work, i);
            if (i < coop_worklist_size(work)) {
                rounds[node] = coop_worklist_round(work);
                push_children(COOP_WORKLIST_ARG(work), node, size);
            }
        }
}

kernel void search(COOP_WORKLIST(int, work), global const int *starts, global const int *heads,
                   global int *levels) {
    if (!coop_grid_join(work))
        return;
    COOP_DRAIN_NESTED (work, int vertex, edge, starts[vertex], starts[vertex + 1])
        if (atomic_cmpxchg(&levels[heads[edge]], -1, coop_worklist_round(work) + 1) == -1)
            coop_worklist_push(work, heads[edge]);
}

kernel void seed(COOP_WORKLIST(int, work), COOP_LIST(const int, seeds)) {
    if (coop_grid_join(work))
        COOP_FOR (work, i, coop_list_size(seeds))
            coop_worklist_push(work, coop_list_get(seeds, i));
}

kernel void seed_and_copy(COOP_LIST(const int, seeds), COOP_WORKLIST(int, work),
                          COOP_LIST(int, copies)) {
    if (coop_grid_join(work))
        COOP_FOR (work, i, coop_list_size(seeds)) {
            coop_worklist_push(work, coop_list_get(seeds, i));
            coop_push(copies, coop_list_get(seeds, i));
        }
}

kernel void desert(COOP_WORKLIST(int, work)) {
    if (!coop_grid_join(work))
        return;
    COOP_DRAIN (work, int item)
        return;
}
