// Part of group.h: the typed collectives. It consumes the COOP_GROUP_* macros.

#if !defined(COOP_GROUP_NAME) || !defined(COOP_GROUP_TYPE)
#error "define both COOP_GROUP_NAME and COOP_GROUP_TYPE before including clcoop/group.h"
#elif defined(COOP_GROUP_OP) != defined(COOP_GROUP_IDENTITY)
#error "define both COOP_GROUP_OP(a, b) and COOP_GROUP_IDENTITY, or neither"
#elif defined(COOP_GROUP_SIZE) != defined(COOP_GROUP_ITEMS)
#error "to sort, define both COOP_GROUP_SIZE and COOP_GROUP_ITEMS"
#else

#define COOP__TYPED(suffix) COOP__JOIN(COOP_GROUP_NAME, suffix)
#define COOP__ITEM COOP__TYPED(__item)

typedef COOP_GROUP_TYPE COOP__ITEM;

// Declare one as `COOP_LOCAL name_scratch scratch;` at the top of the kernel.
typedef struct {
#ifdef COOP_GROUP_OP
    COOP__ITEM coop__slots[COOP__SCAN_SLOTS(COOP__ITEM)];
#else
    COOP__ITEM coop__slots[1];
#endif
    coop_rank_scratch coop__ranks;
} COOP__TYPED(_scratch);

// The `value` of the work-item whose coop_local_id is `source` (the last, if there is none).
COOP__INLINE COOP__ITEM COOP__TYPED(_broadcast)(COOP_LOCAL COOP__TYPED(_scratch) *scratch,
                                                COOP__ITEM value, uint source) {
    COOP_LOCAL COOP__ITEM *slot = scratch->coop__slots;
    if (coop_local_id() == min(source, coop_group_size() - 1))
        *slot = value;
    barrier(CLK_LOCAL_MEM_FENCE); // the source's value is in the slot
    value = *slot;
    barrier(CLK_LOCAL_MEM_FENCE); // the slot has been read and may be reused
    return value;
}

// Packs the values of the work-items that `keep` theirs into `packed`, in order, and returns how
// many there are. Those past `room` are counted but not written.
COOP__INLINE uint COOP__TYPED(_compact)(COOP_LOCAL COOP__TYPED(_scratch) *scratch, bool keep,
                                        COOP__ITEM value, volatile local COOP__ITEM *packed,
                                        uint room) {
    coop_rank place = coop_group_rank(&scratch->coop__ranks, keep);
    if (keep && place.rank < room)
        packed[place.rank] = value;
    barrier(CLK_LOCAL_MEM_FENCE); // every work-item can read every packed value
    return place.total;
}

#ifdef COOP_GROUP_OP

#define COOP__SCAN_NAME(suffix) COOP__TYPED(suffix)
#define COOP__SCAN_TYPE COOP__ITEM
#define COOP__SCAN_OP(a, b) COOP_GROUP_OP(a, b)
#define COOP__SCAN_IDENTITY COOP_GROUP_IDENTITY
#include <clcoop/private/group/scan.h>

// Gives every work-item its exclusive and inclusive prefix and the total.
COOP__INLINE COOP__TYPED(_prefix)
    COOP__TYPED(_scan)(COOP_LOCAL COOP__TYPED(_scratch) *scratch, COOP__ITEM value) {
    return COOP__TYPED(__scan)(scratch->coop__slots, value);
}

// Gives every work-item the total.
COOP__INLINE COOP__ITEM COOP__TYPED(_reduce)(COOP_LOCAL COOP__TYPED(_scratch) *scratch,
                                             COOP__ITEM value) {
    return COOP__TYPED(_scan)(scratch, value).total;
}

#include <clcoop/private/group/segmented.h>

#endif

#ifdef COOP_GROUP_ITEMS
#include <clcoop/private/group/sort.h>
#endif

#undef COOP__ITEM
#undef COOP__TYPED
#endif

#undef COOP_GROUP_NAME
#undef COOP_GROUP_TYPE
#undef COOP_GROUP_OP
#undef COOP_GROUP_IDENTITY
#undef COOP_GROUP_SIZE
#undef COOP_GROUP_ITEMS
#undef COOP_GROUP_KEY
#undef COOP_GROUP_VALUE_TYPE
