// The pass that combines all tiles' totals, and gives the result to the step _write_total. See
// tiles.h. tiling.py launches it.

#define COOP__PASS_IS_ONE_LAUNCH COOP_HAS_FENCE
#include <clcoop/private/tiles/span_totals.h>

#if COOP__PASS_IS_ONE_LAUNCH

// Nobody waits: whichever group finishes last combines the totals, always in the same order.
TILE_KERNEL PASS(_reduce_spans)(COOP__PASS_PARAMETERS, global uint *counter) {
    COOP_LOCAL PASS(_span_scratch) scratch;
    COOP_LOCAL uint is_last;
    DECLARE_GROUP_SCRATCH(group_scratch);
    const PASS(_job) job = COOP__PASS_JOB;
    global OP(_value) *totals = (global OP(_value) *)(counter + HEADER_BYTES / sizeof(uint));
    OP(_value) total = PASS(_span_total)(&job, &scratch);
    extra_barrier();
    if (get_local_id(0) == 0) {
        totals[get_group_id(0)] = total;
        // Releases this group's total, and acquires those of all the groups before it.
        bool arrives_last = coop_atomic_add_acq_rel(counter, 1) == get_num_groups(0) - 1;
        if (arrives_last)
            coop_atomic_store(counter, 0); // ready for the next launch
        is_last = arrives_last;
    }
#if GROUP_SIZE > 1
    // Everyone sees the answer, and the totals that the leader has acquired.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
    if (!is_last)
        return;
    total = PASS(_combine_totals)(group_scratch, totals, span_count(job.size));
    extra_barrier();
    if (get_local_id(0) == 0)
        PASS(_write_total)(&job, total);
}

#else

// One group, in a launch after total_spans.
TILE_KERNEL PASS(_finish_reduce)(COOP__PASS_PARAMETERS, global const OP(_value) *totals) {
    DECLARE_GROUP_SCRATCH(group_scratch);
    const PASS(_job) job = COOP__PASS_JOB;
    OP(_value) total = PASS(_combine_totals)(group_scratch, totals, span_count(job.size));
    extra_barrier();
    if (get_local_id(0) == 0)
        PASS(_write_total)(&job, total);
}

#endif
#include <clcoop/private/tiles/end_pass.h>
