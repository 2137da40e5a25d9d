#include <clcoop/list.h>
#include <clcoop/worklist.h>

// It marks as it pushes, so an item that was lost would never come again. `runs` counts each
// edge's, and last the ends of the whole drain.
kernel void search(COOP_WORKLIST(int, work), global const int *starts, global const int *heads,
                   int size, global int *levels, global int *runs, COOP_LIST(int, found)) {
    if (!coop_grid_join(work))
        return;
    if (!coop_worklist_is_resumed(work))
        COOP_FOR (work, vertex, size) {
            levels[vertex] = vertex == 0 ? 0 : -1;
            if (vertex == 0)
                coop_worklist_push(work, 0);
        }
    COOP_DRAIN_NESTED (work, int vertex, edge, starts[vertex], starts[vertex + 1]) {
        atomic_inc(&runs[edge]);
        if (atomic_cmpxchg(&levels[heads[edge]], -1, coop_worklist_round(work) + 1) == -1) {
            coop_worklist_push(work, heads[edge]);
            coop_push(found, heads[edge]);
        }
    }
    COOP_FOR_NESTED (work, once, 1, turn, 0, 9000) // long enough to be deferred
        atomic_add(&runs[starts[size]], turn == 8999);
}

static void push_copies(COOP_WORKLIST(int, work), int item, int copies) {
    for (int copy = 0; copy < copies; copy++)
        coop_worklist_push(work, item);
}

// An item above 0 leaves `own` and `by_helper` items that are one less. Those below 0 stay for
// ever. With `how`, it breaks a rule.
kernel void count_down(COOP_WORKLIST(int, work), int own, int by_helper, global int *runs,
                       int how) {
    if (how != 6 && !coop_grid_join(work))
        return;
    if (how == 1)
        COOP_FOR (work, once, 1)
            runs[0] = 0;
    if (how == 2 && coop_grid_id(work) == 0)
        coop_worklist_push(work, 0);
    if (how == 3)
        coop_worklist_next(work);
    for (int turn = how == 4; turn < 1 + (how == 5); turn++)
        COOP_DRAIN (work, int item) {
            atomic_inc(runs);
            for (int copy = 0; item != 0 && copy < own; copy++)
                coop_worklist_push(work, item - (item > 0));
            push_copies(COOP_WORKLIST_ARG(work), item - 1, item > 0 ? by_helper : 0);
        }
}
