#define COOP_GRID_NAME sum
#define COOP_GRID_TYPE uint
#define COOP_GRID_OP(a, b) ((a) + (b))
#define COOP_GRID_IDENTITY 0u
#include <clcoop/grid.h>

// Each step moves every item far enough to reach another group.
kernel void turn(COOP_GRID(grid), global uint *x, global uint *y, long size, int steps,
                 global uint *total) {
    COOP_LOCAL sum_scratch scratch;
    if (!coop_grid_join(grid))
        return;
    for (int step = 0; step < steps; step++) {
        COOP_FOR (grid, i, size)
            y[(i + 7919) % size] = x[i];
        coop_grid_sync(grid);
        COOP_FOR (grid, i, size)
            x[i] = y[i] + 1;
        coop_grid_sync(grid);
    }
    uint own = 0;
    COOP_FOR (grid, i, size)
        own += x[i];
    uint all = sum_grid_reduce(COOP_GRID_ARG(grid), &scratch, own);
    if (coop_grid_id(grid) == 0)
        *total = all;
}
