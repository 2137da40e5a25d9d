// Part of worklist.h: the untyped steps under its calls.
//
// A round reads one frontier and pushes to the other. Its pushes are counted after the sync that
// ends it, and that frontier is next pushed to after a further sync, so all groups find one count.

// ---- Reading

// Where this round's items begin in the frontiers.
COOP__INLINE ulong coop__round_start(coop__grid grid) {
    return grid.group->progress.frontier ? 0 : grid.shape.capacity;
}

COOP__INLINE long coop__worklist_round(coop__grid grid) {
    return (long)grid.group->progress.rounds - 1;
}

COOP__INLINE long coop__worklist_size(coop__grid grid) {
    return coop__grid_is_live(grid) ? grid.group->round_size : 0;
}

// Reports a bad index, and gives 0 for it, which is safe.
COOP__INLINE ulong coop__worklist_place(coop__grid grid, ulong index) {
    if (index < (ulong)coop__worklist_size(grid))
        return coop__round_start(grid) + index;
    if (coop__grid_is_live(grid)) // or it is only a consequence
        coop__grid_give_up(grid, COOP__GRID_BAD_INDEX);
    return 0;
}

// ---- Pushing

// The first of `count` places in the next round. A full frontier goes on counting.
COOP__INLINE ulong coop__worklist_reserve(coop__grid grid, uint frontier, uint count) {
    return coop__claim_since(&grid.state->pushed[frontier],
                             grid.group->progress.pushed_before[frontier], count);
}

// A place in the frontiers, or ULONG_MAX if there is none.
COOP__INLINE ulong coop__worklist_claim(coop__grid grid) {
    if (!coop__grid_is_live(grid))
        return ULONG_MAX;
    uint frontier = grid.group->progress.frontier;
    ulong place = coop__worklist_reserve(grid, frontier, 1);
    return place < grid.shape.capacity ? frontier * grid.shape.capacity + place : ULONG_MAX;
}

// CPU cores that share a counter take turns at its cache line. So within a drain, a group that is
// one work-item gathers its pushes in local memory, and moves them with one atomic.
// This gives a place there, or ULONG_MAX.
COOP__INLINE ulong coop__worklist_stage(coop__grid grid) {
    if (!COOP__CPU || !coop__grid_is_live(grid) || grid.group->staged == grid.group->stage_room)
        return ULONG_MAX;
    return grid.group->staged++;
}

COOP__INLINE void coop__worklist_flush(coop__grid grid, global uchar *frontiers, local uchar *stage,
                                       size_t item_bytes, uint fewest) {
    if (!COOP__CPU || !coop__grid_is_live(grid) || grid.group->staged < fewest)
        return;
    uint count = grid.group->staged, frontier = grid.group->progress.frontier;
    ulong first = min(coop__worklist_reserve(grid, frontier, count), grid.shape.capacity);
    size_t bytes = min((ulong)count, grid.shape.capacity - first) * item_bytes;
    global uchar *to = frontiers + (frontier * grid.shape.capacity + first) * item_bytes;
    for (size_t byte = 0; byte < bytes; byte++)
        to[byte] = stage[byte];
    grid.group->staged = 0;
}

// ---- From round to round

// What the leader reads to end a round, after coop__grid_meet.
typedef struct {
    bool is_publisher;
    uint frontier;
    ulong pushed, pushed_before, rounds;
} coop__round_end;

COOP__INLINE coop__round_end coop__read_round_end(coop__grid grid, uint frontier) {
    coop__round_end end = {
        grid.group->rank == 0, frontier, coop__settled(&grid.state->pushed[frontier]),
        grid.group->progress.pushed_before[frontier], grid.group->progress.rounds};
    return end;
}

// Every group finds an overflow for itself, and leaves the frontiers as they are, so that the host
// can see what was needed.
COOP__INLINE void coop__swap_frontiers(coop__grid grid, coop__round_end end, bool is_drain) {
    ulong size = end.pushed - end.pushed_before;
    if (size > grid.shape.capacity) {
        if (grid.errors)
            coop__note_bad_input(grid.errors, size);
        coop__grid_give_up(grid, COOP__GRID_FULL);
        coop__grid_leave(grid);
        return;
    }
    COOP_LOCAL coop__progress *progress = &grid.group->progress;
    progress->pushed_before[end.frontier] = end.pushed;
    progress->frontier = 1 - end.frontier;
    progress->last_rounds = end.rounds + (size > 0);
    progress->rounds = size > 0 ? end.rounds + 1 : 0;
    progress->is_draining = is_drain && size > 0;
    grid.group->round_size = size;
    if (COOP__CPU)
        grid.group->stage_room =
            progress->is_draining && coop_group_size() == 1 ? grid.shape.stage_slots : 0;
    if (end.is_publisher) // for the host, and for the next launch
        COOP__COPY_PROGRESS(grid.state->progress, *progress);
}

COOP__INLINE bool coop__begin_round(coop__grid grid, bool is_drain) {
    if (coop__grid_meet(grid))
        coop__swap_frontiers(grid, coop__read_round_end(grid, grid.group->progress.frontier),
                             is_drain);
    bool has_items = coop__grid_conclude(grid) && grid.group->round_size > 0;
    coop__before_leader(); // PoCL needs one before a branch on what was read from local memory
    return has_items;
}

COOP__INLINE bool coop__worklist_next(coop__grid grid) {
    return coop__begin_round(grid, false);
}

// ---- Draining: the walk of grid/nested.h, where the sync that ends a pass also begins a round.

COOP__INLINE coop__walk coop__drain_begin(coop__grid grid) {
    bool has_items = coop__begin_round(grid, true);
    coop__walk walk = coop__walk_over(grid, has_items ? grid.group->round_size : 0);
    walk.coop__is_on = has_items;
    return walk;
}

COOP__INLINE bool coop__drain_step(coop__grid grid, global uchar *frontiers, local uchar *stage,
                                   size_t item_bytes, coop__walk *walk) {
    coop__worklist_flush(grid, frontiers, stage, item_bytes, grid.shape.stage_slots / 4 + 1);
    return coop__walk_step(grid, walk);
}

COOP__INLINE void coop__drain_end_pass(coop__grid grid, global uchar *frontiers, local uchar *stage,
                                       size_t item_bytes, coop__walk *walk) {
    coop__worklist_flush(grid, frontiers, stage, item_bytes, 1);
    uint sense = coop__sense_index(grid), frontier = grid.group->progress.frontier;
    if (coop__grid_meet(grid)) {
        coop__round_end end =
            coop__read_round_end(grid, frontier); // early, so that the loads overlap
        if (coop__count_deferred(grid, sense) == 0)
            coop__swap_frontiers(grid, end, true);
    }
    coop__grid_conclude(grid); // a drain has joined, and a group that has left has no items
    ulong size = grid.group->round_size;
    if (grid.group->deferred > 0)
        coop__begin_second_pass(grid, walk);
    else
        *walk = coop__walk_over(grid, size);
    walk->coop__is_on = size > 0;
    coop__before_leader(); // PoCL needs one before a branch on what was read from local memory
}
