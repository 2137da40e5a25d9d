// Follows an algorithm that read a list, and tells the list that stands for its result how it went.
#include <clcoop/private/list_state.h>

// `source` may hold from `fewest` to `most` items. If `capacity` is not negative, `target` has an
// item for each of them, and room for that many.
kernel void pass_on(global const coop__list_state *source, global coop__list_state *target,
                    ulong fewest, ulong most, long capacity) {
    if (source->faults) {
        ulong needed = source->faults & COOP__LIST_FULL ? source->total : source->inherited_needed;
        target->faults |= COOP__LIST_INHERITED | (source->faults & COOP__LIST_BAD_POWER);
        target->inherited_needed = max(target->inherited_needed, needed);
    } else if (capacity >= 0) {
        target->total = source->total;
        target->faults |= source->total > (ulong)capacity ? COOP__LIST_FULL : 0;
    } else if (source->total > most) {
        target->faults |= COOP__LIST_TOO_LONG;
    } else if (source->total < fewest) {
        target->faults |= COOP__LIST_NO_ITEMS;
    }
}
