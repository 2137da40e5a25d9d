// Checks a user's segments. `checked` is zero at first, and then stands for the items' length:
// later kernels find no items there if the segments are bad.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>
#include <clcoop/private/tiles/segments.h>

SCALAR_KERNEL check_offsets(SEGMENT_PARAMETERS, global coop__length *checked) {
    const segment_list segments = SEGMENT_LIST;
    if (has_failed(length, most) || has_failed(offset_count, most_offsets))
        return; // deferred.cl passes that on
    ulong count = size_of(offset_count, most_offsets);
    bool is_bad = count == 0 && segments.size > 0;
    if (count > 0 && get_global_id(0) == 0)
        is_bad = segment_start(&segments, 0) != 0 ||
                 segment_start(&segments, count - 1) != segments.size;
#pragma unroll 8
    FOR_EACH_INDEX (index, sub_sat(count, 1UL)) // a negative offset is huge
        is_bad |= segment_start(&segments, index) > segment_start(&segments, index + 1);
    if (is_bad)
        atomic_or(&checked->error.faults, COOP__ERROR_BAD_SEGMENTS);
    if (get_global_id(0) == 0)
        checked->total = segments.size;
}
