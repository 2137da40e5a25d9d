// Part of ordered.h and reduce.h: works out each span's total, and combines such totals. If order
// does not matter, COOP__PASS_OWN_TOTAL(job, tile) may give a work-item's part of a tile's total.

#include <clcoop/private/tiles/restarts.h>

#ifdef COOP__PASS_OWN_TOTAL // then work-items meet only once, at the end
typedef OP(_group_scratch) PASS(_span_scratch);
#else
typedef PASS(_scratch) PASS(_span_scratch);
#endif

COOP__INLINE OP(_value)
    PASS(_span_total)(const PASS(_job) *job, COOP_LOCAL PASS(_span_scratch) *scratch) {
    tile_span span = own_span(job->size);
    OP(_value) total = OP(_identity)();
    for (ulong tile = span.first_tile; tile < span.end_tile; tile++) {
#ifdef COOP__PASS_OWN_TOTAL
        total = OP(_combine)(total, COOP__PASS_OWN_TOTAL(job, tile));
#else
        PASS(_held) held;
        if (PASS(_restarts)(job, tile))
            total = OP(_identity)();
        total = OP(_combine)(total, PASS(_read_tile)(job, scratch, tile, &held));
#endif
    }
#ifndef COOP__PASS_OWN_TOTAL
    extra_barrier();
#elif GROUP_SIZE > 1
    total = OP(_group_reduce)(scratch, total);
#endif
    return total;
}

#define TOTALS_AT_ONCE 8 // loads in flight for each work-item

// The totals of the first `count` spans, combined in order by the whole group.
COOP__INLINE OP(_value) PASS(_combine_totals)(COOP_LOCAL OP(_group_scratch) *scratch,
                                              global const OP(_value) *totals, uint count) {
    uint id = (uint)get_local_id(0);
    OP(_value) total = OP(_identity)();
#if GROUP_SIZE > 1 && OP(_COMMUTES)
    for (uint first = id; first < count; first += TOTALS_AT_ONCE * GROUP_SIZE) {
#pragma unroll
        for (uint row = 0; row < TOTALS_AT_ONCE; row++) {
            uint span = first + row * GROUP_SIZE;
            total = OP(_combine)(total, span < count ? totals[span] : OP(_identity)());
        }
    }
#else
    uint run = (count + GROUP_SIZE - 1) / GROUP_SIZE;
    for (uint span = id * run; span < min(id * run + run, count); span++)
        total = OP(_combine)(total, totals[span]);
#endif
#if GROUP_SIZE > 1
    total = OP(_group_reduce)(scratch, total);
#endif
    return total;
}

// The total of the earlier spans that count for this group's.
COOP__INLINE OP(_value)
    PASS(_before_span)(const PASS(_job) *job, COOP_LOCAL OP(_group_scratch) *scratch,
                       global const OP(_value) *totals) {
    tile_span span = own_span(job->size);
    uint first = (uint)get_group_id(0);
    if (span.first_tile < span.end_tile)
        first = (uint)(PASS(_first_tile)(job, span.first_tile) / tiles_in_span(job->size));
    return PASS(_combine_totals)(scratch, totals + first, (uint)get_group_id(0) - first);
}

#if !COOP__PASS_IS_ONE_LAUNCH
TILE_KERNEL PASS(_total_spans)(COOP__PASS_PARAMETERS, global OP(_value) *totals) {
    COOP_LOCAL PASS(_span_scratch) scratch;
    const PASS(_job) job = COOP__PASS_JOB;
    OP(_value) total = PASS(_span_total)(&job, &scratch);
    extra_barrier();
    if (get_local_id(0) == 0)
        totals[get_group_id(0)] = total;
}
#endif
