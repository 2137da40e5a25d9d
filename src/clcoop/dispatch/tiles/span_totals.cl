// Works out each span's total, and combines such totals.

#ifndef HAS_SPAN_TOTAL
typedef tile_scratch span_scratch;

COOP__INLINE op_value span_total(const tiled_job *job, COOP_LOCAL span_scratch *scratch,
                                 ulong first_tile, ulong end_tile) {
    op_value total = op_identity();
    for (ulong tile = first_tile; tile < end_tile; tile++) {
        held_tile held;
        total = op_combine(total, read_tile(job, scratch, tile, &held));
    }
    extra_barrier();
    return total;
}
#endif

#define TOTALS_AT_ONCE 8 // loads in flight for each work-item

// The totals of the first `count` spans, combined in order by the whole group.
COOP__INLINE op_value combine_totals(COOP_LOCAL op_group_scratch *scratch,
                                     global const op_value *totals, uint count) {
    uint id = (uint)get_local_id(0);
    op_value total = op_identity();
#if OP_COMMUTES && GROUP_SIZE > 1
    for (uint first = id; first < count; first += TOTALS_AT_ONCE * GROUP_SIZE) {
#pragma unroll
        for (uint row = 0; row < TOTALS_AT_ONCE; row++) {
            uint span = first + row * GROUP_SIZE;
            total = op_combine(total, span < count ? totals[span] : op_identity());
        }
    }
#else
    uint run = (count + GROUP_SIZE - 1) / GROUP_SIZE;
    for (uint span = id * run; span < min(id * run + run, count); span++)
        total = op_combine(total, totals[span]);
#endif
#if GROUP_SIZE > 1
    total = op_group_reduce(scratch, total);
#endif
    return total;
}

// A group of one has no use for scratch, which for large items might not fit.
#if GROUP_SIZE > 1
#define DECLARE_GROUP_SCRATCH(name) COOP_LOCAL op_group_scratch name[1]
#else
#define DECLARE_GROUP_SCRATCH(name) COOP_LOCAL op_group_scratch *name = 0
#endif

#if !REDUCES_IN_ONE_LAUNCH
TILE_KERNEL total_spans(JOB_PARAMETERS, global op_value *totals) {
    COOP_LOCAL span_scratch scratch;
    const tiled_job job = JOB_ARGUMENTS;
    tile_span span = own_span(&job.arrays);
    op_value total = span_total(&job, &scratch, span.first_tile, span.end_tile);
    extra_barrier();
    if (get_local_id(0) == 0)
        totals[get_group_id(0)] = total;
}
#endif
