// The second launch of a reduce, after total_spans: one group. With no `totals`, it is the only
// one.

TILE_KERNEL finish_reduce(JOB_PARAMETERS, global const op_value *totals) {
    COOP_LOCAL tile_scratch scratch;
    DECLARE_GROUP_SCRATCH(group_scratch);
    const tiled_job job = JOB_ARGUMENTS;
    op_value alone = span_total(&job, &scratch, 0, totals ? 0 : tile_count(&job.arrays));
    op_value joined = combine_totals(group_scratch, totals, totals ? span_count(&job.arrays) : 0);
    extra_barrier();
    if (get_local_id(0) == 0)
        OP_WRITE(*out_at(&job.arrays, 0), totals ? joined : alone);
}
