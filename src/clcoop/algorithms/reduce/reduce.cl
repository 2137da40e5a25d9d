// Combines the spans' totals into the result.

#if REDUCES_IN_ONE_LAUNCH

// The leader's part once its group's total is stored. True for the last group to get here, which
// leaves the counter ready for the next launch.
COOP__INLINE bool is_last_to_finish(global uint *counter) {
    // Releases this group's total, and acquires those of all the groups before it.
    bool is_last = coop_atomic_add_acq_rel(counter, 1) == get_num_groups(0) - 1;
    if (is_last)
        coop_atomic_store(counter, 0);
    return is_last;
}

// Nobody waits: whichever group finishes last combines the totals, always in the same order.
TILE_KERNEL reduce_spans(JOB_PARAMETERS, global uint *counter) {
    COOP_LOCAL span_scratch scratch;
    COOP_LOCAL uint is_last;
    DECLARE_GROUP_SCRATCH(group_scratch);
    const tiled_job job = JOB_ARGUMENTS;
    global op_value *totals = (global op_value *)(counter + HEADER_BYTES / sizeof(uint));
    tile_span span = own_span(&job.arrays);
    op_value total = span_total(&job, &scratch, span.first_tile, span.end_tile);
    extra_barrier();
    if (get_local_id(0) == 0) {
        totals[get_group_id(0)] = total;
        is_last = is_last_to_finish(counter);
    }
#if GROUP_SIZE > 1
    // Everyone sees the answer, and the totals that the leader has acquired.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#endif
    if (!is_last)
        return;
    total = combine_totals(group_scratch, totals, span_count(&job.arrays));
    extra_barrier();
    if (get_local_id(0) == 0)
        write_total(&job, total);
}

#else

// One group, in a launch after total_spans.
TILE_KERNEL finish_reduce(JOB_PARAMETERS, global const op_value *totals) {
    DECLARE_GROUP_SCRATCH(group_scratch);
    const tiled_job job = JOB_ARGUMENTS;
    op_value total = combine_totals(group_scratch, totals, span_count(&job.arrays));
    extra_barrier();
    if (get_local_id(0) == 0)
        write_total(&job, total);
}

#endif
