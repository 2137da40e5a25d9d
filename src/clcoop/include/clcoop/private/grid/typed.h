// Part of grid.h: the typed collectives. It consumes the COOP_GRID_* macros.

#if !defined(COOP_GRID_NAME) || !defined(COOP_GRID_TYPE)
#error "define both COOP_GRID_NAME and COOP_GRID_TYPE before including clcoop/grid.h"
#elif defined(COOP_GRID_OP) != defined(COOP_GRID_IDENTITY)
#error "define both COOP_GRID_OP(a, b) and COOP_GRID_IDENTITY, or neither"
#else

#define COOP_GROUP_NAME COOP_GRID_NAME
#define COOP_GROUP_TYPE COOP_GRID_TYPE
#ifdef COOP_GRID_OP
#define COOP_GROUP_OP(a, b) COOP_GRID_OP(a, b)
#define COOP_GROUP_IDENTITY COOP_GRID_IDENTITY
#endif
#include <clcoop/group.h>

#define COOP__TYPED(suffix) COOP__JOIN(COOP_GRID_NAME, suffix)
#define COOP__ITEM COOP__TYPED(__item)

typedef char COOP__TYPED(__fits_a_grid_slot)[sizeof(COOP__ITEM) <= COOP__GRID_SLOT_BYTES ? 1 : -1];

// A sync that gives everyone the `value` of the work-item whose coop_grid_id is `source` (the
// last, if there is none). If the grid has given up, each group gets its leader's.
COOP__INLINE COOP__ITEM COOP__TYPED(_grid_broadcast)(COOP_GRID(own),
                                                     COOP_LOCAL COOP__TYPED(_scratch) *scratch,
                                                     COOP__ITEM value, uint source) {
    coop__grid grid = COOP__GRID(own);
    global COOP__ITEM *slot = (global COOP__ITEM *)coop__slots_of(grid, coop__sense_index(grid));
    if (coop__grid_is_live(grid) && coop_grid_id(own) == min(source, coop_grid_size(own) - 1))
        *slot = value;
    if (coop__grid_sync(grid))
        value = *slot;
    return COOP__TYPED(_broadcast)(scratch, value, 0);
}

#ifdef COOP_GRID_OP

// The first `count` of `values` in order, for the whole group.
COOP__INLINE COOP__ITEM COOP__TYPED(__reduce_array)(COOP_LOCAL COOP__TYPED(_scratch) *scratch,
                                                    global const COOP__ITEM *values, uint count) {
    uint run = (count + coop_group_size() - 1) / coop_group_size();
    uint first = coop_local_id() * run;
    COOP__ITEM total = COOP__TYPED(__identity)();
    for (uint place = first; place < min(first + run, count); place++) {
        COOP__ITEM value = values[place];
        total = COOP__TYPED(__combine)(total, value);
    }
    return COOP__TYPED(_reduce)(scratch, total);
}

// A sync that gives everyone all values, combined in the order of coop_grid_id. If the grid has
// given up, it gives the identity.
COOP__INLINE COOP__ITEM COOP__TYPED(_grid_reduce)(COOP_GRID(own),
                                                  COOP_LOCAL COOP__TYPED(_scratch) *scratch,
                                                  COOP__ITEM value) {
    coop__grid grid = COOP__GRID(own);
    global COOP__ITEM *slots = (global COOP__ITEM *)coop__slots_of(grid, coop__sense_index(grid));
    COOP__ITEM total = COOP__TYPED(_reduce)(scratch, value);
    coop__before_leader();
    if (coop_is_leader() && coop__grid_is_live(grid))
        slots[grid.group->rank] = total;
    uint groups = coop__grid_sync(grid) ? grid.group->groups : 0;
    return COOP__TYPED(__reduce_array)(scratch, slots, groups);
}

#endif

#undef COOP__ITEM
#undef COOP__TYPED
#endif

#undef COOP_GRID_NAME
#undef COOP_GRID_TYPE
#undef COOP_GRID_OP
#undef COOP_GRID_IDENTITY
