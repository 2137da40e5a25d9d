// Part of grid.h: finding the parts of a grid's memory, and how it fails.

typedef struct {
    global coop__grid_state *state;
    COOP_LOCAL coop__grid_group *group;
    coop__grid_shape shape;
    global coop__status *errors; // null unless the launch writes other structures
} coop__grid;

// Field by field, since a copy of the whole goes through a GPU's slow private memory.
#define COOP__COPY_PROGRESS(to, from)                                                              \
    do {                                                                                           \
        (to).pushed_before[0] = (from).pushed_before[0];                                           \
        (to).pushed_before[1] = (from).pushed_before[1];                                           \
        (to).rounds = (from).rounds;                                                               \
        (to).last_rounds = (from).last_rounds;                                                     \
        (to).frontier = (from).frontier;                                                           \
        (to).is_draining = (from).is_draining;                                                     \
    } while (0)

// ---- Finding the parts

COOP__INLINE global coop__barrier_state *coop__barrier_of(coop__grid grid) {
    return &grid.state->barriers[grid.shape.barrier_index];
}

// CPU cores need a cache line each, and a GPU reads adjacent words at once.
COOP__INLINE global uint *coop__flag_of(coop__grid grid, uint rank) {
    return (global uint *)(grid.state + 1) + rank * (COOP__CPU ? COOP__GRID_FLAG_BYTES / 4 : 1);
}

// Room for one value from each group. There are two such sets, one for each sense, so a set is
// written again only after a further sync, by which time everyone has read it.
COOP__INLINE global void *coop__slots_of(coop__grid grid, uint set) {
    size_t bytes = COOP__GRID_FLAG_BYTES + set * COOP__GRID_SLOT_BYTES; // before it, for each group
    return (global uchar *)(grid.state + 1) + grid.shape.most_groups * bytes;
}

COOP__INLINE global coop__deferred_range *coop__deferred_of(coop__grid grid) {
    return (global coop__deferred_range *)coop__slots_of(grid, 2);
}

COOP__INLINE uint coop__sense_index(coop__grid grid) {
    return grid.group->sense != 0;
}

// ---- Counters that are never reset: each use counts from what they held before.

// This addition's place among those since `before`.
static inline ulong coop__claim_since(global coop__counter *counter, ulong before, uint amount) {
    return (coop__counter_add(counter, amount) - before) & COOP__LAST_TICKET;
}

// For a leader that has passed a barrier, which the additions came before.
static inline ulong coop__settled(global coop__counter *counter) {
    return ((volatile global coop__counter *)counter)->count;
}

// ---- Failing

// What a grid's `faults` mean for all that was computed with it.
static inline uint coop__error_of(uint faults) {
    bool timed_out = faults & (COOP__GRID_TIMED_OUT | COOP__GRID_SPLIT_GROUP);
    return timed_out ? COOP__ERROR_TIMED_OUT : COOP__ERROR_INHERITED;
}

// Tells the structures that this launch fills that they will be incomplete.
COOP__INLINE void coop__grid_pass_on(coop__grid grid, uint faults) {
    if (grid.errors)
        atomic_or(&grid.errors->inherited.faults, coop__error_of(faults));
}

// Reports `fault`, and releases every group from this sync and all later ones.
COOP__OPAQUE void coop__grid_give_up(coop__grid grid, uint fault) {
    if (atomic_or(&grid.state->status.faults, fault) == 0)
        grid.state->status.culprits[0] = grid.shape.kernel_number;
    atomic_or(&coop__barrier_of(grid)->arrivals, COOP__GIVEN_UP);
    coop__grid_pass_on(grid, fault);
}

COOP__INLINE void coop__grid_leave(coop__grid grid) {
    grid.group->mark = grid.shape.stamp + 1;
#if COOP__SLICED
    grid.group->work_mark = grid.group->pass_first = grid.group->pass_end = 0;
    grid.group->pass_kind = 0;
#endif
    grid.group->deferred = grid.group->round_size = 0;
}

// Whether the group's record can be trusted. Without a join it holds whatever was there before.
COOP__INLINE bool coop__grid_has_joined(coop__grid grid) {
    bool has_joined = (grid.group->mark & ~1u) == grid.shape.stamp;
    if (!has_joined)
        coop__grid_give_up(grid, COOP__GRID_NOT_JOINED);
    return has_joined;
}

COOP__INLINE bool coop__grid_is_live(coop__grid grid) {
    if (grid.group->mark == grid.shape.stamp)
        return true;
    coop__grid_has_joined(grid);
    return false;
}

// The same for a shared loop or a push. Before its drain, a resumed launch would repeat those.
COOP__INLINE bool coop__grid_may_work(coop__grid grid) {
#if COOP__SLICED
    if (grid.group->work_mark == grid.shape.stamp)
        return true;
    if (coop__grid_is_live(grid))
        coop__grid_give_up(grid, COOP__GRID_REPEATED);
    return false;
#else
    return coop__grid_is_live(grid);
#endif
}
