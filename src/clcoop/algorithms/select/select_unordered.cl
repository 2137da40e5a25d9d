// Without order, a tile takes its place in the list with one atomic, and waits for no other.

TILE_KERNEL unordered_pass(JOB_PARAMETERS) {
    COOP_LOCAL tile_scratch scratch;
    COOP_LOCAL ulong place;
    const tiled_job job = JOB_ARGUMENTS;
    ulong tile = get_group_id(0);
    begin_job(&job);
    if (tile >= tile_count(&job.arrays))
        return;

    held_tile held;
    uint count = (uint)read_tile(&job, &scratch, tile, &held);
    extra_barrier();
    ulong ticket = 0;
    if (get_local_id(0) == 0 && count > 0)
        ticket = coop__counter_add((global coop__counter *)&out_state->total, count);
    stage_tile(&scratch, &held); // while the atomic is on its way
    if (get_local_id(0) == 0)
        place = ticket;
    group_barrier(); // everyone sees the place and the staged items
    write_tile(&job, &scratch, tile, &held, place);
}
