#define COOP_GRID_NAME either
#define COOP_GRID_TYPE uint
#define COOP_GRID_OP(a, b) ((a) | (b))
#define COOP_GRID_IDENTITY 0u
#include <clcoop/grid.h>

// Each vertex has a parent in its own component, whose number is no higher than its own.

// True if the two ends had different parents. The higher of those then gets the lower as its own.
static bool hook(global uint *parents, uint tail, uint head) {
    uint one = coop_atomic_load(&parents[tail]), other = coop_atomic_load(&parents[head]);
    if (one != other)
        atomic_min(&parents[max(one, other)], min(one, other));
    return one != other;
}

static void point_at_root(global uint *parents, uint vertex) {
    uint parent = coop_atomic_load(&parents[vertex]);
    for (uint next; (next = coop_atomic_load(&parents[parent])) != parent; parent = next)
        coop_atomic_store(&parents[vertex], next);
}

// Hooking and pointer jumping, after Shiloach and Vishkin, until no edge joins two trees.
kernel void label(COOP_GRID(grid), global const long *starts, global const int *heads, int size,
                  global uint *parents) {
    COOP_LOCAL either_scratch scratch;
    if (!coop_grid_join(grid))
        return;
    COOP_FOR (grid, vertex, size)
        parents[vertex] = vertex;
    coop_grid_sync(grid);

    uint hooked;
    do {
        hooked = 0;
        COOP_FOR_NESTED (grid, vertex, size, edge, starts[vertex], starts[vertex + 1])
            hooked |= hook(parents, vertex, heads[edge]);
        COOP_FOR (grid, vertex, size)
            point_at_root(parents, vertex);
    } while (either_grid_reduce(COOP_GRID_ARG(grid), &scratch, hooked));
}
