// Part of worklist.h: the walk of grid/nested.h, where the sync that ends a pass also begins a
// round.

COOP__INLINE coop__walk coop__drain_begin(coop__grid grid) {
    bool has_items = coop__begin_round(grid, true);
    coop__walk walk = coop__walk_over(grid, has_items ? grid.group->round_size : 0);
    walk.coop__is_on = has_items;
    return walk;
}

COOP__INLINE bool coop__drain_step(coop__worklist work, coop__walk *walk) {
    coop__make_stage_room(work, ULONG_MAX);
    return coop__walk_step(work.grid, walk) ||
           coop__go_on_alone(work, walk, work.grid.shape.capacity);
}

COOP__INLINE void coop__drain_load(coop__worklist work, coop__walk *walk) {
    coop__walk_load(work.grid, walk);
    coop__make_stage_room(work, walk->total);
}

// For the leader, after the sync.
COOP__INLINE void coop__choose_next_pass(coop__grid grid, uint sense, uint frontier) {
    if (coop__catch_up(grid, sense))
        frontier = grid.group->progress.frontier;
    coop__round_end end = coop__read_round_end(grid, frontier); // early, so that the loads overlap
    bool may_run_alone = COOP__MAY_RUN_ALONE ? coop__take_notes(grid, sense) : false;
    if (coop__count_deferred(grid, sense) > 0)
        return;
    if (may_run_alone)
        grid.group->is_alone = true;
    else
        coop__swap_frontiers(grid, end, true);
}

COOP__INLINE void coop__drain_end_pass(coop__worklist work, coop__walk *walk) {
    coop__grid grid = work.grid;
    coop__worklist_flush(work, 1);
    uint sense = coop__sense_index(grid), frontier = grid.group->progress.frontier;
    grid.shape.timeout_ticks = coop__before_sync_alone(grid, walk);
    if (coop__grid_meet(grid))
        coop__choose_next_pass(grid, sense, frontier);
    coop__grid_conclude(grid); // a drain has joined, and a group that has left has no items
    ulong size = grid.group->round_size;
    if (grid.group->deferred > 0)
        coop__begin_second_pass(grid, walk, grid.group->deferred);
    else
        coop__begin_first_pass(grid, walk, 0, coop__is_alone(grid) ? 0 : size);
    walk->coop__is_on = size > 0;
    coop__before_leader(); // PoCL needs one before a branch on what was read from local memory
}
