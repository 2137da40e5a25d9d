// Checks a user's segments. `checked` is zero at first, and then stands for the items' length:
// later kernels find no items there if the segments are bad.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>
#include <clcoop/private/tiles/segments.h>

SCALAR_KERNEL check_offsets(SEGMENT_PARAMETERS, global coop__length *checked) {
    const segment_list segments = SEGMENT_LIST;
    bool is_bad = false;
#pragma unroll 8
    FOR_EACH_INDEX (index, segments.count)
        is_bad |= is_bad_segment(&segments, segment_start(&segments, index),
                                 segment_start(&segments, index + 1));
    ulong first = get_group_id(0) * (ulong)TILE_ITEMS;
    if (is_bad)
        report_bad_segment(&segments, first + get_local_id(0), segments.count, checked);
    if (get_global_id(0) == 0) {
        check_outer_offsets(&segments, SEGMENT_COUNTS, checked);
        checked->total = segments.count ? segments.size : 0;
        if (has_failed(length, most)) // so no offset has been checked
            atomic_or(&checked->error.faults, COOP__ERROR_INHERITED);
    }
}
