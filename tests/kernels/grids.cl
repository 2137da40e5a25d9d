#include <clcoop/list.h>

#define COOP_GRID_NAME max
#define COOP_GRID_TYPE long
#define COOP_GRID_OP(a, b) max(a, b)
#define COOP_GRID_IDENTITY LONG_MIN
#include <clcoop/grid.h>

// Composes maps from x to m * x + c, which does not commute.
#define COOP_GRID_NAME compose
#define COOP_GRID_TYPE uint2
#define COOP_GRID_OP(a, b) ((uint2)((a).x * (b).x, (a).y * (b).x + (b).y))
#define COOP_GRID_IDENTITY ((uint2)(1, 0))
#include <clcoop/grid.h>

static void rotate_once(COOP_GRID(helper), global const int *from, global int *to, long size) {
    COOP_FOR (helper, i, size)
        to[(i + size / 2 + 1) % size] = from[i] + 1;
    coop_grid_sync(helper);
}

kernel void rotate_often(COOP_GRID(grid), global int *x, global int *y, long size, int pairs) {
    if (!coop_grid_join(grid))
        return;
    for (int pair = 0; pair < pairs; pair++) {
        rotate_once(COOP_GRID_ARG(grid), x, y, size);
        rotate_once(COOP_GRID_ARG(grid), y, x, size);
    }
}

// Notes who ran each index, and how many work-items there are.
kernel void owners(COOP_GRID(grid), long size, global int *visits, global int *ids,
                   global int *sizes) {
    if (!coop_grid_join(grid))
        return;
    COOP_FOR (grid, i, size) {
        atomic_inc(&visits[i]);
        ids[i] = coop_grid_id(grid);
    }
    atomic_inc(&sizes[0]);
    atomic_max(&sizes[1], (int)coop_grid_size(grid));
    atomic_max(&sizes[2], (int)coop_grid_group_count(grid));
}

kernel void collectives(COOP_GRID(grid), uint source, global uint2 *maps, global long *largest,
                        global long *sent) {
    COOP_LOCAL max_scratch scratch;
    COOP_LOCAL compose_scratch map_scratch;
    if (!coop_grid_join(grid))
        return;
    uint id = coop_grid_id(grid);
    largest[id] = max_grid_reduce(COOP_GRID_ARG(grid), &scratch, -5 - (long)(id ^ 1));
    maps[id] = compose_grid_reduce(COOP_GRID_ARG(grid), &map_scratch, (uint2)(2 * id + 3, id));
    sent[id] = max_grid_broadcast(COOP_GRID_ARG(grid), &scratch, id + 100, source);
}

// Each pair of a row and a place in its range counts itself. `break` skips one pair.
kernel void nested(COOP_GRID(grid), long rows, global const long *ranges, long skipped,
                   global int *visits, global int *row_of) {
    if (!coop_grid_join(grid))
        return;
    COOP_FOR_NESTED (grid, row, rows, place, ranges[2 * row], ranges[2 * row + 1]) {
        if (place == skipped)
            break;
        atomic_inc(&visits[(uint)place]);
        row_of[(uint)place] = row;
    }
}

// In each round every group writes its share of the words, after a delay of its own, and then
// reads another group's.
kernel void pass_messages(COOP_GRID(grid), global uint *words, uint share, uint rounds,
                          global uint *stale, global uint *reads) {
    if (!coop_grid_join(grid))
        return;
    uint rank = coop_grid_group_id(grid), groups = coop_grid_group_count(grid), wrong = 0,
         count = 0;
    for (uint round = 1; round <= rounds; round++) {
        uint luck = (round * 7919 + rank) * 2654435769u;
        for (uint delay = luck >> 27 == 0 ? luck % 8 : 0; delay > 0; delay--)
            coop_atomic_load(stale);
        for (uint word = coop_local_id(); word < share; word += coop_group_size())
            words[rank * share + word] = round * word + rank;
        coop_grid_sync(grid);

        uint other = (rank + 1 + round / 8 % max(groups - 1, 1u)) % groups;
        for (uint word = coop_local_id(); word < share; word += coop_group_size(), count++)
            wrong += words[other * share + word] != round * word + other;
        coop_grid_sync(grid);
    }
    atomic_max(stale, wrong);
    atomic_add(&reads[rank], count);
}

// The group `deserter` returns early. counts: 0 the syncs that were true, 1 the indices that
// COOP_FOR gave, 2 the groups that ended.
kernel void desert(COOP_GRID(grid), uint deserter, global int *counts, COOP_LIST(int, out)) {
    if (!coop_grid_join(grid) || !coop_grid_sync(grid) || coop_grid_group_id(grid) == deserter)
        return;
    for (int sync = 0; sync < 100; sync++)
        atomic_add(&counts[0], coop_grid_sync(grid));
    barrier(CLK_LOCAL_MEM_FENCE);
    COOP_FOR (grid, i, 1000) {
        atomic_inc(&counts[1]);
        coop_push(out, i);
    }
    atomic_add(&counts[2], coop_is_leader());
}

// The last group works alone for a while, and the others wait for it.
kernel void straggle(COOP_GRID(grid), uint steps, global uint *result) {
    if (!coop_grid_join(grid))
        return;
    if (coop_grid_id(grid) == coop_grid_size(grid) - 1)
        for (uint step = 0; step < steps; step++)
            atomic_inc(result);
    coop_grid_sync(grid);
}

kernel void never_join(COOP_GRID(grid), global int *visits) {
    COOP_FOR (grid, i, 1)
        visits[i] = 1;
    coop_grid_sync(grid);
}

kernel void join_twice(COOP_GRID(grid), global int *visits) {
    if (coop_grid_join(grid) && coop_grid_join(grid))
        visits[0] = 1;
}

kernel void ignore(COOP_GRID(grid)) {
}

kernel __attribute__((reqd_work_group_size(3, 2, 1))) void fixed(COOP_GRID(grid),
                                                                 global int *size) {
    if (coop_grid_join(grid))
        atomic_max(size, (int)coop_group_size());
}
