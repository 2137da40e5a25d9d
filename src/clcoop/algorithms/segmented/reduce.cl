// The kernels that reduce segments. Each group takes a span of tiles, and writes the totals of the
// segments that end there. If the first began in an earlier span, a second launch completes it.
#define COOP__PASS_IS_ONE_LAUNCH 1
#include <clcoop/private/tiles/span_totals.h>

COOP__INLINE void write_batch(const segmented_job *job, COOP_LOCAL segmented_scratch *scratch,
                              const segmented_tile *tile, uint first, uint reach) {
    offset_batch batch = load_batch(job, tile, first, reach);
    scan_job own = tile->column;
    own.out.first = (global char *)out_at(&own.out, tile->first_segment + first);
    FOR_EACH_IN_BATCH (each, reach) {
        uint start = place_in(tile, batch.starts[each]), end = place_in(tile, batch.ends[each]);
        scan_store(&own, each * GROUP_SIZE, total_between(scratch, tile, start, end));
    }
}

// `within` is the total of the span's items in the tile's first segment. If that began before the
// span, `opening` is not null, and gets its total.
COOP__INLINE void write_totals(const segmented_job *job, COOP_LOCAL segmented_scratch *scratch,
                               const segmented_tile *tile, op_value within,
                               global op_value *opening) {
#define WRITE(first, reach) write_batch(job, scratch, tile, first, reach)
    FOR_EACH_BATCH(tile,
                   1 + out_first_place_to_store(out_at(&tile->column.out, tile->first_segment + 1)),
                   WRITE);
    if (tile->ends == 0 || get_local_id(0) != GROUP_SIZE - 1)
        return;
    uint end = place_in(tile, offset_in(job, tile, 1));
    op_value total = op_combine(within, total_between(scratch, tile, 0, end));
    if (opening)
        *opening = total;
    else
        scan_store(&tile->column, tile->first_segment, total);
}

COOP__INLINE bool is_continued(const segmented_job *job, tile_span span) {
    return span.first_tile < span.end_tile &&
           first_tile_for(job, span.first_tile) < span.first_tile;
}

// `totals` has each span's from its last head on, and then those up to its first.
SCALAR_KERNEL reduce_spans(COOP__PASS_PARAMETERS, global op_value *totals) {
    COOP_LOCAL segmented_scratch scratch;
    const segmented_job job = COOP__PASS_JOB;
    tile_span span = own_span(job.size);
    global op_value *opening = totals + get_num_groups(0) + get_group_id(0);
    bool is_open = is_continued(&job, span);
    op_value within = op_identity();
    for (ulong number = span.first_tile; number < span.end_tile; number++) {
        segmented_held held;
        op_value total = segmented_read_tile(&job, &scratch, number, &held);
        segmented_stage_tile(&scratch, &held);
        group_barrier(); // everyone sees the totals
        write_totals(&job, &scratch, &held.tile, within, is_open ? opening : 0);
        group_barrier(); // they have been read, and may be replaced
        bool has_end = held.tile.ends > 0;
        within = has_end ? total : op_combine(within, total);
        is_open &= !has_end;
    }
    extra_barrier();
    if (get_local_id(0) == 0)
        totals[get_group_id(0)] = within;
}

// The span in which the first segment of that one began.
COOP__INLINE uint opening_span(const segmented_job *job, uint number) {
    tile_span span = span_at(job->size, number);
    if (span.first_tile >= span.end_tile)
        return number;
    return (uint)(first_tile_for(job, span.first_tile) / tiles_in_span(job->size));
}

// A work-item takes each of the `spans`. Only one segment can have begun before a group's.
SCALAR_KERNEL complete_spans(COOP__PASS_PARAMETERS, global const op_value *totals, uint spans) {
    DECLARE_GROUP_SCRATCH(group_scratch);
    const segmented_job job = COOP__PASS_JOB;
    uint number = (uint)get_global_id(0), first = (uint)get_group_id(0) * GROUP_SIZE;
    uint began = opening_span(&job, first);
    op_value before_group = segmented_combine_totals(group_scratch, totals + began, first - began);
    extra_barrier();

    // A segment is complete once a later one begins in the span, or right after it.
    tile_span span = span_at(job.size, number);
    bool exists = span.first_tile < span.end_tile;
    bool has_head = exists && first_tile_for(&job, span.end_tile) >= span.first_tile;
    op_value before = op_identity();
#if GROUP_SIZE > 1
    COOP_LOCAL op_group_segmented_scratch scratch;
    before = op_group_segmented_scan(&scratch, exists ? totals[number] : before, has_head).previous;
    extra_barrier();
#endif
    if (!has_head || !is_continued(&job, span))
        return;
    if (opening_span(&job, number) < first)
        before = op_combine(before_group, before);
    const segmented_tile tile = tile_at(&job, span.first_tile);
    if (tile.first_segment < job.segments.count)
        scan_store(&tile.column, tile.first_segment, op_combine(before, totals[spans + number]));
}
