// The second launch of a scan or an ordered select, after total_spans.

TILE_KERNEL write_spans(JOB_PARAMETERS, global const op_value *totals) {
    COOP_LOCAL tile_scratch scratch;
    DECLARE_GROUP_SCRATCH(group_scratch);
    const tiled_job job = JOB_ARGUMENTS;
    begin_job(&job);
    tile_span span = own_span(&job.arrays);
    op_value before = combine_totals(group_scratch, totals, get_group_id(0));
    for (ulong tile = span.first_tile; tile < span.end_tile; tile++) {
        held_tile held;
        op_value total = read_tile(&job, &scratch, tile, &held);
        stage_tile(&scratch, &held);
        group_barrier();    // everyone sees what is staged
        in_place_barrier(); // an item is read by one work-item before another replaces it
        write_tile(&job, &scratch, tile, &held, before);
        group_barrier(); // what is staged has been read, and may be replaced
        before = op_combine(before, total);
    }
    extra_barrier();
}
