// Part of group.h: a scan that starts again at each segment's head. It is the plain scan of values
// with a flag, under Blelloch's operator.

#define COOP__FLAGGED COOP__TYPED(__flagged)

typedef struct {
    COOP__ITEM coop__value; // from the last head on
    uint coop__has_head;
} COOP__FLAGGED;

COOP__INLINE COOP__FLAGGED COOP__TYPED(__flag)(COOP__ITEM value, bool is_head) {
    COOP__FLAGGED flagged = {value, is_head};
    return flagged;
}

COOP__INLINE COOP__FLAGGED COOP__TYPED(__join_flagged)(COOP__FLAGGED left, COOP__FLAGGED right) {
    if (!right.coop__has_head)
        right.coop__value = COOP__TYPED(__combine)(left.coop__value, right.coop__value);
    right.coop__has_head |= left.coop__has_head;
    return right;
}

#define COOP__SCAN_NAME(suffix) COOP__TYPED(__flagged##suffix)
#define COOP__SCAN_TYPE COOP__FLAGGED
#define COOP__SCAN_OP(a, b) COOP__TYPED(__join_flagged)(a, b)
#define COOP__SCAN_IDENTITY COOP__TYPED(__flag)(COOP__TYPED(__identity)(), false)
#include <clcoop/private/group/scan.h>

typedef struct {
    COOP__FLAGGED coop__slots[COOP__SCAN_SLOTS(COOP__FLAGGED)];
} COOP__TYPED(_segmented_scratch);

typedef struct {
    COOP__ITEM exclusive; // the values of the segment's earlier work-items, combined
    COOP__ITEM inclusive; // the same with this work-item's
    COOP__ITEM previous;  // the previous work-item's `inclusive`: at a head, that segment's total
    COOP__ITEM last;      // the last work-item's
} COOP__TYPED(_segmented_prefix);

COOP__INLINE COOP__TYPED(_segmented_prefix)
    COOP__TYPED(_segmented_scan)(COOP_LOCAL COOP__TYPED(_segmented_scratch) *scratch,
                                 COOP__ITEM value, bool is_head) {
    COOP__TYPED(__flagged_prefix) flagged =
        COOP__TYPED(__flagged__scan)(scratch->coop__slots, COOP__TYPED(__flag)(value, is_head));
    COOP__TYPED(_segmented_prefix) prefix = {
        flagged.exclusive.coop__value, flagged.inclusive.coop__value, flagged.exclusive.coop__value,
        flagged.total.coop__value};
    if (is_head)
        prefix.exclusive = COOP__TYPED(__identity)();
    return prefix;
}

#undef COOP__FLAGGED
