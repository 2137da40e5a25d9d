// The pass that brings each tile the total of those before it, and writes it. See tiles.h.
// tiling.py launches it. Two more parameters, which may be left out, are statements:
//
//     COOP__PASS_BEGIN(job)            for each group, even if there are no items
//     COOP__PASS_PREFETCH(job, tile)   calls the _prefetch of each input's view

#ifndef COOP__PASS_BEGIN
#define COOP__PASS_BEGIN(job)
#endif

#if OP(_LOOKS_BACK)
#include <clcoop/private/tiles/look_back.h>

TILE_KERNEL PASS(_one_pass)(COOP__PASS_PARAMETERS, global ulong *words, ulong stamp) {
    COOP_LOCAL PASS(_scratch) scratch;
    COOP_LOCAL PASS(_news) news;
    const PASS(_job) job = COOP__PASS_JOB;
    tile_records records = {words + HEADER_BYTES / sizeof(ulong), stamp << STAMP_SHIFT};
    uint id = (uint)get_local_id(0);
    ulong own = take_tile((global uint *)words);
    COOP__PASS_BEGIN(&job);
    if (own >= tile_count(job.size))
        return;
#ifdef COOP__PASS_PREFETCH
    COOP__PASS_PREFETCH(&job, own + PREFETCH_TILES);
#endif
    PASS(_held) held;
    OP(_value) before = PASS(_read_and_look_back)(&job, &scratch, &news, records, own, id, &held);
    PASS(_write_tile)(&job, &scratch, own, &held, before);
}

#else
#include <clcoop/private/tiles/span_totals.h>

// The second launch, after total_spans.
TILE_KERNEL PASS(_write_spans)(COOP__PASS_PARAMETERS, global const OP(_value) *totals) {
    COOP_LOCAL PASS(_scratch) scratch;
    DECLARE_GROUP_SCRATCH(group_scratch);
    const PASS(_job) job = COOP__PASS_JOB;
    COOP__PASS_BEGIN(&job);
    tile_span span = own_span(job.size);
    OP(_value) before = PASS(_before_span)(&job, group_scratch, totals);
    OP(_value) within = OP(_identity)(); // kept apart, so that floats keep their digits
    for (ulong tile = span.first_tile; tile < span.end_tile; tile++) {
        PASS(_held) held;
        OP(_value) total = PASS(_read_tile)(&job, &scratch, tile, &held);
        PASS(_stage_tile)(&scratch, &held);
        group_barrier();    // everyone sees what is staged
        in_place_barrier(); // an item is read by one work-item before another replaces it
        PASS(_write_tile)(&job, &scratch, tile, &held, OP(_combine)(before, within));
        group_barrier(); // what is staged has been read, and may be replaced
        if (PASS(_restarts)(&job, tile))
            before = within = OP(_identity)();
        within = OP(_combine)(within, total);
    }
    extra_barrier();
}

#endif
#include <clcoop/private/tiles/end_pass.h>
