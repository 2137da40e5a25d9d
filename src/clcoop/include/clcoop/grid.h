// A barrier across work-groups. The host side is clcoop.Grid.
//
//     kernel void smooth(COOP_GRID(grid), global float *u, global float *v, long n, int steps) {
//         if (!coop_grid_join(grid)) return;
//         for (int step = 0; step < steps; step++) {
//             COOP_FOR(grid, i, n) v[i] = (u[i] + u[(i + 1) % n]) / 2;
//             coop_grid_sync(grid);
//             COOP_FOR(grid, i, n) u[i] = v[i];
//             coop_grid_sync(grid);
//         }
//     }
//
// For a reduce and a broadcast across the grid, define COOP_GRID_NAME, _TYPE, _OP(a, b) and
// _IDENTITY, as for group.h, and include this header again. With the name `sum`, that gives all
// that group.h would, and sum_grid_reduce and sum_grid_broadcast.
#include <clcoop/group.h>

#ifndef COOP__GRID_H
#define COOP__GRID_H

#ifndef COOP__SLICED // the kernel was built for clcoop.drain
#define COOP__SLICED 0
#endif
#ifndef COOP__BOUNDED // and that was given a bound on pushes
#define COOP__BOUNDED 0
#endif

#include <clcoop/private/status/report.h>
#include <clcoop/private/grid/layout.h>
#include <clcoop/private/grid/state.h>
#include <clcoop/private/grid/join.h>
#include <clcoop/private/grid/barrier.h>
#include <clcoop/private/grid/nested.h>

// The parameters behind a grid, named as in list.h. The last has one name for all grids, so that a
// kernel cannot have two, and sparse.h can tell that it has one.
#define COOP__GRID_STATE(name) coop__GRID__STATE__##name
#define COOP__GRID_GROUP(name) coop__GRID__GROUP__##name
#define COOP__GRID_SHAPE(name) coop__GRID__SHAPE__##name

// A grid as a parameter of a kernel or helper.
#define COOP_GRID(name)                                                                            \
    global coop__grid_state *COOP__GRID_STATE(name),                                               \
        COOP_LOCAL coop__grid_group *COOP__GRID_GROUP(name),                                       \
        coop__grid_shape COOP__GRID_SHAPE(name), global coop__status *coop__GRID__ERRORS

// Passes a grid on to a helper.
#define COOP_GRID_ARG(name)                                                                        \
    COOP__GRID_STATE(name), COOP__GRID_GROUP(name), COOP__GRID_SHAPE(name), coop__GRID__ERRORS

#define COOP__GRID(name) ((coop__grid){COOP_GRID_ARG(name)})

// ---- The whole group must reach these two, and gets one answer.

// Call it once, before all else. It is false in groups that take no part, which must return.
#define coop_grid_join(name) coop__grid_join(COOP__GRID(name))

// Waits for every group that has joined. What they wrote before it, all can read after it.
// It is false if the grid has given up.
#define coop_grid_sync(name) (COOP__OUTSIDE_LOOPS, coop__grid_sync(COOP__GRID(name)))

// ---- Where a work-item stands. OpenCL's own ids count the groups that take no part too.

COOP__INLINE uint coop__grid_rank(coop__grid grid) {
    return coop__grid_has_joined(grid) ? grid.group->rank : 0;
}

COOP__INLINE uint coop__grid_groups(coop__grid grid) {
    return coop__grid_has_joined(grid) ? grid.group->groups : 1;
}

#define coop_grid_group_id(name) coop__grid_rank(COOP__GRID(name))
#define coop_grid_group_count(name) coop__grid_groups(COOP__GRID(name))
#define coop_grid_id(name) (coop_grid_group_id(name) * coop_group_size() + coop_local_id())
#define coop_grid_size(name) (coop_grid_group_count(name) * coop_group_size())

// What the group's last sync gave.
#define coop_grid_is_live(name) coop__grid_is_live(COOP__GRID(name))

// ---- Sharing out loops

typedef struct {
    long coop__first, coop__end, coop__step;
} coop__indices;

COOP__INLINE coop__indices coop__adjacent_share(uint id, uint sharers, long size) {
    long chunk = max(size, 0L) / sharers, rest = max(size, 0L) % sharers;
    long first = id * chunk + min((long)id, rest);
    coop__indices share = {first, first + chunk + (id < rest), 1};
    return share;
}

// Contiguous chunks for a CPU's caches, and strides that a GPU coalesces.
COOP__INLINE coop__indices coop__share_of(uint id, uint sharers, long size) {
#if COOP__CPU
    return coop__adjacent_share(id, sharers, size);
#else
    coop__indices share = {id, size, sharers};
    return share;
#endif
}

COOP__INLINE coop__indices coop__grid_share(coop__grid grid, long size) {
    if (!coop__grid_may_work(grid))
        return coop__share_of(0, 1, 0);
    return coop__share_of(grid.group->rank * coop_group_size() + coop_local_id(),
                          grid.group->groups * coop_group_size(), size);
}

#define COOP__FOR_SHARE(share, index)                                                              \
    for (coop__indices coop__own = (share); coop__own.coop__step; coop__own.coop__step = 0)        \
        for (long index = coop__own.coop__first, coop__SHARED_LOOP; index < coop__own.coop__end;   \
             index += coop__own.coop__step)

// Runs the body once for each `long index` from 0 below `size`, somewhere in the grid. Equal sizes
// are shared out alike. The body must hold no barrier.
#define COOP_FOR(name, index, size)                                                                \
    COOP__FOR_SHARE ((COOP__OUTSIDE_LOOPS, coop__grid_share(COOP__GRID(name), (size))), index)

#define COOP__DECLARE_INDEX(name, outer, index) const long outer = (index)

// The same for each pair of a `long outer` from 0 below `size`, and a `long inner` from `first`
// below `end`. Those two are expressions in `outer`. However uneven the inner loops are, all lanes
// have work. The whole grid must reach it, and it ends on a sync.
#define COOP_FOR_NESTED(name, outer, size, inner, first, end)                                      \
    COOP__WALK(name, coop__walk_begin(COOP__GRID(name), (size)), coop__walk, COOP__GRID(name),     \
               (void)0, COOP__DECLARE_INDEX, outer, inner, first, end)

#endif

#if defined(COOP_GRID_NAME) || defined(COOP_GRID_TYPE) || defined(COOP_GRID_OP)
#include <clcoop/private/grid/typed.h>
#endif
