// Part of worklist.h: the untyped steps under its calls.
//
// A round reads one frontier and pushes to the other. Its pushes are counted after the sync that
// ends it, and that frontier is next pushed to after a further sync, so all groups find one count.

// A worklist, as the steps of a drain need it.
typedef struct {
    coop__grid grid;
    global uchar *frontiers;
    local uchar *stage;
    size_t item_bytes;
    global uchar *pending; // in slices
} coop__worklist;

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
    if (!coop__grid_may_work(grid))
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

// Copies the staged items to the next round's places from `first` on, as far as they fit.
COOP__INLINE void coop__move_staged(coop__worklist work, uint frontier, ulong first, uint count) {
    ulong capacity = work.grid.shape.capacity;
    first = min(first, capacity);
    size_t bytes = min((ulong)count, capacity - first) * work.item_bytes;
    global uchar *to = work.frontiers + (frontier * capacity + first) * work.item_bytes;
    size_t byte = 0;
    for (; byte + 16 <= bytes; byte += 16)
        vstore16(vload16(0, work.stage + byte), 0, to + byte);
    for (; byte + 4 <= bytes; byte += 4)
        vstore4(vload4(0, work.stage + byte), 0, to + byte);
    for (; byte < bytes; byte++)
        to[byte] = work.stage[byte];
    work.grid.group->staged = 0;
}

COOP__INLINE void coop__worklist_flush(coop__worklist work, uint fewest) {
    coop__grid grid = work.grid;
    if (!COOP__CPU || !coop__grid_is_live(grid) || grid.group->staged < fewest)
        return;
    uint count = grid.group->staged, frontier = grid.group->progress.frontier;
    coop__move_staged(work, frontier, coop__worklist_reserve(grid, frontier, count), count);
}

// Before a step, and before an item whose inner loop is long enough to be worth the look.
#define COOP__FEW_RUNS 8
COOP__INLINE void coop__make_stage_room(coop__worklist work, ulong runs) {
    if (runs > COOP__FEW_RUNS)
        coop__worklist_flush(work, work.grid.shape.stage_slots / 4 + 1);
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

COOP__INLINE void coop__turn_frontiers(coop__grid grid, coop__round_end end) {
    grid.group->progress.pushed_before[end.frontier] = end.pushed;
    grid.group->progress.frontier = 1 - end.frontier;
    grid.group->round_size = end.pushed - end.pushed_before;
}

COOP__INLINE void coop__open_stage(coop__grid grid) {
    bool is_one_work_item = grid.group->waves == grid.group->groups;
    if (COOP__CPU)
        grid.group->stage_room =
            grid.group->progress.is_draining && is_one_work_item ? grid.shape.stage_slots : 0;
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
    coop__turn_frontiers(grid, end);
    progress->last_rounds = end.rounds + (size > 0);
    progress->rounds = size > 0 ? end.rounds + 1 : 0;
    progress->is_draining = is_drain && size > 0;
    coop__open_stage(grid);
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
    if (COOP__SLICED) // a loop of the user's own could not be taken up again
        coop__grid_give_up(grid, COOP__GRID_NOT_ONE_DRAIN);
    return coop__begin_round(grid, false);
}

// ---- Notes, which any group can leave for all to read after the sync that ends the pass

#define COOP__NOTE_ALONE 1u   // the rounds are too quick to be worth sharing
#define COOP__NOTE_LATE 2u    // the slice's time is up
#define COOP__NOTE_CRAMPED 4u // a wave has run out of credit
#define COOP__NOTE_PENDING 8u // items were passed over

COOP__INLINE void coop__leave_notes(coop__grid grid, uint notes) {
    for (; notes; notes &= notes - 1)
        coop_atomic_store(
            &coop__barrier_of(grid)->notes[coop__sense_index(grid)][coop__lowest_bit(notes)],
            grid.group->passes);
}

// For the leader, once after each such sync.
COOP__INLINE uint coop__take_notes(coop__grid grid, uint sense) {
    int4 is_left = coop__atomic_load4(coop__barrier_of(grid)->notes[sense]) == grid.group->passes++;
    return (is_left.s0 & 1) | (is_left.s1 & 2) | (is_left.s2 & 4) | (is_left.s3 & 8);
}
