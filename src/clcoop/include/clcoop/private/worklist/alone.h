// Part of worklist.h: on a CPU, a sync takes longer than a round of a few quick items. So the first
// group runs such rounds by itself, while the others wait at the next sync.
//
// It decides that before a sync, and leaves a note. Nobody ends the round at that sync: the first
// group does, and goes on while rounds stay small and quick. It then hands its progress over, and
// all end its last round together.

#define COOP__MAY_RUN_ALONE (COOP__CPU && COOP__NATIVE)
#define COOP__SMALL_ROUND 256        // items
#define COOP__QUICK_ROUND 16384      // cycles
#define COOP__ROUNDS_BETWEEN_TICKS 4 // reading the clock takes as long as an item
#define COOP__TIMEOUTS_ALONE 16
#define COOP__MOST_ROUNDS_ALONE 1024

COOP__INLINE bool coop__is_alone(coop__grid grid) {
    return COOP__MAY_RUN_ALONE ? grid.group->is_alone : false;
}

COOP__INLINE ulong coop__cycles_since_last(coop__walk *walk) {
    ulong earlier = walk->last_tick;
    return (walk->last_tick = coop__cycles(0)) - earlier;
}

// Before the sync that ends a pass. Gives that sync's timeout, which is longer where it waits for
// one group to do the work of all.
COOP__INLINE ulong coop__before_sync_alone(coop__grid grid, coop__walk *walk) {
    if (!COOP__MAY_RUN_ALONE || coop_group_size() > 1 || !coop__grid_is_live(grid))
        return grid.shape.timeout_ticks;
    COOP_LOCAL coop__grid_group *group = grid.group;
    if (group->rank == 0 && group->is_alone) {
        uint sense = coop__sense_index(grid);
        COOP__COPY_PROGRESS(grid.state->handed_over[sense], group->progress);
        grid.state->handed_sizes[sense] = group->round_size;
    } else if (group->rank == 0 && coop__cycles_since_last(walk) < COOP__QUICK_ROUND &&
               group->round_size <= COOP__SMALL_ROUND) {
        coop__leave_notes(grid, COOP__NOTE_ALONE);
    }
    walk->rounds_alone = 0;
    ulong factor = group->is_alone ? COOP__TIMEOUTS_ALONE : 1;
    return mad_sat(grid.shape.timeout_ticks, factor, 0ul);
}

// For the leader, after that sync. True if rounds have run alone.
COOP__INLINE bool coop__catch_up(coop__grid grid, uint sense) {
    if (!coop__is_alone(grid))
        return false;
    COOP__COPY_PROGRESS(grid.group->progress, grid.state->handed_over[sense]);
    grid.group->round_size = grid.state->handed_sizes[sense];
    grid.group->is_alone = false;
    if (grid.group->rank == 0) // for the host, should this round have overflowed
        COOP__COPY_PROGRESS(grid.state->progress, grid.group->progress);
    return true;
}

// Once a wave has no item left: begins the next round if it is to run alone, and has at most
// `most_items`.
COOP__INLINE bool coop__go_on_alone(coop__worklist work, coop__walk *walk, ulong most_items) {
    coop__grid grid = work.grid;
    COOP_LOCAL coop__grid_group *group = grid.group;
    if (!coop__is_alone(grid) || group->rank != 0)
        return false;
    uint rounds = ++walk->rounds_alone, sense = coop__sense_index(grid);
    if (rounds % COOP__ROUNDS_BETWEEN_TICKS == 0 &&
        (coop__cycles_since_last(walk) > COOP__ROUNDS_BETWEEN_TICKS * COOP__QUICK_ROUND ||
         rounds == COOP__MOST_ROUNDS_ALONE || coop_atomic_load(&grid.state->status.faults)))
        return false;
    coop__round_end end = coop__read_round_end(grid, group->progress.frontier);
    ulong flushed = end.pushed - end.pushed_before, size = flushed + group->staged;
    if (size == 0 || size > min(most_items, (ulong)COOP__SMALL_ROUND) ||
        coop__settled(&coop__barrier_of(grid)->deferred[sense]) != group->deferred_before[sense])
        return false;
    end.pushed += group->staged;
    // Nobody else pushes, and nobody uses what it reads of the counter until the next sync.
    ((volatile global coop__counter *)&grid.state->pushed[end.frontier])->count = end.pushed;
    coop__move_staged(work, end.frontier, flushed, group->staged);
    coop__turn_frontiers(grid, end);
    group->progress.rounds = end.rounds + 1;
    walk->coop__has_item = true;
    walk->coop__index = 0;
    walk->coop__batch_end = size;
    return true;
}
