// The kernels of scan and reduce over segments, and of scan along rows.
#include "generated.h"
#include "../scan/columns.cl"
#include <clcoop/private/tiles/segments.h>

#if HAS_LARGE_ITEMS

// One work-item takes each segment, whose offsets have been checked.
TILE_KERNEL combine_each(COLUMN_PARAMETERS, SEGMENT_PARAMETERS, global coop__length *counted) {
    const column_list columns = COLUMN_LIST;
    const segment_list segments = SEGMENT_LIST;
    ulong segment = get_group_id(0) / column_count;
    if (counted && get_group_id(0) == 0)
        counted->total = segments.count;
    if (segment >= segments.count)
        return;
    const scan_job job = column_at(&columns, get_group_id(0) % column_count);
    op_value running;
    if (IS_ONTO)
        read_item(&running, (global x_stored *)out_at(&job.out, segment));
    else
        set_identity(&running);
    run_through(&job, segment_start(&segments, segment), segment_start(&segments, segment + 1),
                &running, IS_SCAN);
    if (!IS_SCAN)
        write_item(out_at(&job.out, segment), &running);
}

#else
#include "job.cl"
#if GROUP_SIZE == 1
#include "cpu.cl"
#else
#include "gpu.cl"
#endif

#if IS_SCAN
#include <clcoop/private/tiles/ordered.h>
#else
#include "reduce.cl"
#endif
#endif
