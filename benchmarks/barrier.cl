#include <clcoop/grid.h>

kernel void only_sync(COOP_GRID(grid), int syncs, global uint *finished) {
    if (!coop_grid_join(grid))
        return;
    for (int sync = 0; sync < syncs; sync++)
        coop_grid_sync(grid);
    if (coop_is_leader() && coop_grid_is_live(grid))
        atomic_inc(finished);
}

// With so much local memory, fewer groups fit a GPU than are launched.
kernel void join_when_crowded(COOP_GRID(grid), global uint *finished) {
    COOP_LOCAL uint ballast[8000];
    ballast[coop_local_id()] = 1;
    if (!coop_grid_join(grid))
        return;
    if (coop_is_leader())
        atomic_add(finished, ballast[coop_group_size() - 1]);
}

kernel void nothing(global uint *finished) {
    if (coop_is_leader())
        atomic_inc(finished);
}
