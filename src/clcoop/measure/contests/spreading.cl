// Each cell of a line learns its distance from the first, one cell further at each step.
#define COOP_GRID_NAME either
#define COOP_GRID_TYPE int
#define COOP_GRID_OP(a, b) ((a) | (b))
#define COOP_GRID_IDENTITY 0
#include <clcoop/grid.h>

// True if the cell has changed.
static bool spread(global const int *from, global int *to, long cell) {
    to[cell] = cell == 0 ? 0 : min(from[cell], from[cell - 1] + 1);
    return to[cell] != from[cell];
}

kernel void one_step(global const int *from, global int *to, int step, global int *last_change) {
    if (spread(from, to, get_global_id(0)))
        atomic_xchg(last_change, step);
}

kernel void all_steps(COOP_GRID(grid), global int *one, global int *other, int cells) {
    COOP_LOCAL either_scratch scratch;
    if (!coop_grid_join(grid))
        return;
    for (int step = 0, changed = true; changed; step++) {
        changed = false;
        COOP_FOR (grid, cell, cells)
            changed |= spread(step % 2 ? other : one, step % 2 ? one : other, cell);
        changed = either_grid_reduce(COOP_GRID_ARG(grid), &scratch, changed);
    }
}
