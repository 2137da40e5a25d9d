// Part of worklist/slices.h: what a drain does after each sync. Every group's leader works that out
// for itself, from the same figures.

// The kinds of pass.
#define COOP__ITEM_PASS 0    // over a window of the round's items
#define COOP__PENDING_PASS 1 // over those of them that were passed over
#define COOP__RANGE_PASS 2   // over a portion of each deferred range
#define COOP__IDLE_PASS 3    // holds pushes back until all groups have read their counter
#define COOP__NO_PASS 4      // the drain is beginning

// Why a slice ends.
#define COOP__DRAINED 0
#define COOP__PAUSED 1
#define COOP__AT_LIMIT 2
#define COOP__STUCK 3

#define COOP__WINDOW_BATCHES 512    // for each wave, at most
#define COOP__AMPLE_CREDIT 2048     // with less, a wave that runs out asks for more room
#define COOP__AMPLE_ROOM (1u << 24) // but no further than this, however many waves or pushes
#define COOP__FIRST_PORTION_RUNS (256u * COOP_MAX_LANES) // for each wave
#define COOP__MOST_PORTION_RUNS (1u << 17)

#define COOP__COPY_PLACE(to, from)                                                                 \
    do {                                                                                           \
        (to).round_size = (from).round_size;                                                       \
        (to).first = (from).first;                                                                 \
        (to).end = (from).end;                                                                     \
        (to).range_runs = (from).range_runs;                                                       \
        (to).ranges = (from).ranges;                                                               \
        (to).portion = (from).portion;                                                             \
        (to).has_pending = (from).has_pending;                                                     \
        (to).window = (from).window;                                                               \
    } while (0)

// The exponent of the least power of two that is not below `count`.
static inline uint coop__log2_above(uint count) {
    return 32 - clz(sub_sat(count, 1u));
}

COOP__INLINE uint coop__widest_window(coop__grid grid) {
    return (uint)min((ulong)coop__grid_waves(grid) * COOP__MOST_BATCH * COOP__WINDOW_BATCHES,
                     (ulong)grid.shape.most_window);
}

// How many runs of the body are sure to fit in `room`.
COOP__INLINE ulong coop__runs_within(coop__grid grid, ulong room) {
    return COOP__BOUNDED ? room >> grid.shape.push_shift : ULONG_MAX;
}

// The fewest runs with which a pass over `items` has a credit.
COOP__INLINE ulong coop__fewest_runs(coop__grid grid, ulong items) {
    uint waves = coop__grid_waves(grid);
    return (items > waves ? COOP_MAX_LANES : 1ul)
           << coop__log2_above((uint)min(items, (ulong)waves));
}

// Each wave's share of `runs` in a pass over `items`, or 0 if that is not one for each lane that
// has an item.
COOP__INLINE uint coop__credit_for(coop__grid grid, ulong items, ulong runs) {
    if (!COOP__BOUNDED)
        return UINT_MAX;
    uint waves = coop__grid_waves(grid);
    ulong share = runs >> coop__log2_above((uint)min(items, (ulong)waves));
    return share >= (items > waves ? COOP_MAX_LANES : 1) ? (uint)min(share, (ulong)UINT_MAX) : 0;
}

// Tells the host how the slice has ended.
COOP__OPAQUE void coop__end_slice(coop__grid grid, uint reason, ulong wanted_runs) {
    bool is_paused = reason != COOP__DRAINED;
    COOP_LOCAL coop__grid_group *group = grid.group;
    if (group->rank == 0) {
        global coop__pause *pause = &grid.state->pause;
        COOP__COPY_PLACE(pause->place, group->place);
        pause->wanted_room = wanted_runs << grid.shape.push_shift;
        pause->is_paused = is_paused;
        pause->is_stuck = reason == COOP__STUCK;
        pause->is_at_limit = reason == COOP__AT_LIMIT;
        pause->stamp = grid.shape.stamp;
        group->progress.last_rounds =
            max(group->progress.rounds, is_paused ? 0 : group->progress.last_rounds);
        group->progress.is_draining = false;
        COOP__COPY_PROGRESS(grid.state->progress, group->progress);
    }
    if (is_paused)
        coop__grid_leave(grid); // so that shared loops after the drain wait for its end
}

// Enters what the pass has done.
COOP__INLINE void coop__record_pass(coop__grid grid, uint sense, uint notes, uint ranges) {
    COOP_LOCAL coop__grid_group *group = grid.group;
    COOP_LOCAL coop__drain_place *place = &group->place;
    if (group->pass_kind == COOP__RANGE_PASS) {
        place->portion = group->next_portion;
        place->ranges = place->portion < COOP__WHOLE_PORTION ? place->ranges : 0;
        return;
    }
    if (ranges > 0) {
        ulong runs = coop__settled(&coop__barrier_of(grid)->deferred_runs[sense]);
        place->range_runs = (runs - group->runs_before[sense]) * COOP__RUN_UNIT;
        group->runs_before[sense] = runs;
        place->ranges = ranges;
        place->portion = 0;
    }
    place->has_pending = (notes & COOP__NOTE_PENDING) != 0;
    if (group->pass_kind != COOP__ITEM_PASS)
        return;
    uint items = (uint)(place->end - place->first);
    if (notes & COOP__NOTE_CRAMPED)
        place->window = min(max(items / 2, coop__grid_waves(grid)), coop__widest_window(grid));
    else if (items == place->window)
        place->window = min(2 * items, coop__widest_window(grid));
}

// These two plan a pass if `runs` are enough, and give 0. Otherwise they give how many would be.

COOP__INLINE ulong coop__plan_ranges(coop__grid grid, ulong runs) {
    COOP_LOCAL coop__grid_group *group = grid.group;
    ulong ranges = group->place.ranges, total = group->place.range_runs;
    ulong fewest = 2 * ranges + total / COOP__WHOLE_PORTION + 1; // each portion may be rounded up
    if (runs < fewest)
        return fewest;
    // Portions begin small in each slice, and double. So slow bodies do not overrun it by much.
    runs = min(runs - ranges, (ulong)coop__grid_waves(grid) * group->portion_runs);
    group->portion_runs = min(2 * group->portion_runs, COOP__MOST_PORTION_RUNS);
    ulong step = clamp(runs * COOP__WHOLE_PORTION / total, 1ul, (ulong)COOP__WHOLE_PORTION);
    group->next_portion = min(group->place.portion + (uint)step, COOP__WHOLE_PORTION);
    group->next_kind = COOP__RANGE_PASS;
    return 0;
}

COOP__INLINE ulong coop__plan_items(coop__grid grid, ulong runs) {
    COOP_LOCAL coop__grid_group *group = grid.group;
    COOP_LOCAL coop__drain_place *place = &group->place;
    bool is_new = !place->has_pending;
    ulong first = is_new ? place->end : place->first;
    ulong end = is_new ? min(place->round_size, first + place->window) : place->end;
    if (is_new && coop__credit_for(grid, end - first, runs) == 0) // then fewer, one for a wave
        end = first + (runs ? 1u << (31 - clz((uint)min(runs, (ulong)coop__grid_waves(grid)))) : 1);
    uint credit = coop__credit_for(grid, end - first, runs);
    if (credit == 0)
        return coop__fewest_runs(grid, end - first);
    place->first = first;
    place->end = end;
    group->credit = credit;
    group->is_whole_round = is_new && first == 0 && end == place->round_size;
    group->next_kind = is_new ? COOP__ITEM_PASS : COOP__PENDING_PASS;
    return 0;
}

// Plans a pass within the round, or pauses for more room.
COOP__INLINE void coop__plan_pass(coop__grid grid, ulong pushed, bool was_cramped) {
    ulong runs = coop__runs_within(grid, sub_sat(grid.shape.capacity, pushed));
    ulong ample = min((ulong)coop__grid_waves(grid) * COOP__AMPLE_CREDIT,
                      coop__runs_within(grid, COOP__AMPLE_ROOM));
    COOP_LOCAL coop__drain_place *place = &grid.group->place;
    bool has_ranges = place->ranges > 0;
    ulong items = min(place->round_size - place->end, (ulong)place->window);
    was_cramped |= has_ranges ? runs < place->range_runs : !coop__credit_for(grid, items, runs);
    if (was_cramped && grid.shape.may_grow && runs < ample) {
        coop__end_slice(grid, COOP__PAUSED, min(4 * runs + 1, ample));
        return;
    }
    ulong fewest = has_ranges ? coop__plan_ranges(grid, runs) : coop__plan_items(grid, runs);
    if (fewest > 0)
        coop__end_slice(grid, COOP__STUCK, fewest);
}

// The first launch pauses after one round in any case. A kernel that is wrong for being launched
// again is then wrong in its author's first test, and not only in a long run.
COOP__INLINE void coop__plan_round(coop__grid grid, coop__round_end end, bool is_late) {
    COOP_LOCAL coop__grid_group *group = grid.group;
    bool has_items = end.pushed != end.pushed_before;
    bool has_run = group->pass_kind != COOP__NO_PASS;
    bool is_at_limit = has_items && end.rounds >= grid.shape.last_round;
    if (is_at_limit || (grid.shape.is_resumed ? has_items && is_late : has_run || !has_items)) {
        coop__end_slice(grid, is_at_limit ? COOP__AT_LIMIT : COOP__PAUSED, 0);
        return;
    }
    coop__swap_frontiers(grid, end, true);
    group->place.round_size = group->round_size;
    group->place.first = group->place.end = 0;
    if (group->round_size > 0)
        coop__plan_pass(grid, 0, false);
    else if (!has_items)
        coop__end_slice(grid, COOP__DRAINED, 0);
    group->pass_kind = group->next_kind;
}

// What the rest would come to after a round of one pass, if the next fits in one too. Small rounds
// take so little time that the rest would show.
COOP__INLINE bool coop__plan_quickly(coop__grid grid, coop__round_end end, uint troubles) {
    COOP_LOCAL coop__grid_group *group = grid.group;
    ulong size = end.pushed - end.pushed_before;
    uint credit = coop__credit_for(grid, size, coop__runs_within(grid, grid.shape.capacity));
    if (!((troubles == 0) & group->is_whole_round & grid.shape.is_resumed &
          (size - 1 < min((ulong)group->place.window, grid.shape.capacity)) &
          (end.rounds < grid.shape.last_round) & (credit > 0)))
        return false;
    coop__swap_frontiers(grid, end, true);
    group->place.round_size = group->place.end = group->pass_end = size;
    group->credit = credit;
    return true;
}

COOP__INLINE void coop__plan(coop__grid grid, uint sense, coop__round_end end, uint notes,
                             uint ranges) {
    COOP_LOCAL coop__grid_group *group = grid.group;
    COOP_LOCAL coop__drain_place *place = &group->place;
    group->is_whole_round = false;
    if (group->pass_kind == COOP__IDLE_PASS) {
        group->pass_kind = group->next_kind;
        return;
    }
    if (group->pass_kind != COOP__NO_PASS)
        coop__record_pass(grid, sense, notes, ranges);
    bool is_over = place->end == place->round_size && !place->ranges && !place->has_pending;
    if (COOP__MAY_RUN_ALONE ? is_over && notes == COOP__NOTE_ALONE && grid.shape.is_resumed
                            : false) {
        group->is_alone = true; // so `end` means nothing: the first group may be rounds ahead
        group->pass_kind = COOP__ITEM_PASS;
        group->credit = coop__credit_for(grid, 1, coop__runs_within(grid, grid.shape.capacity));
    } else if (end.pushed - end.pushed_before > grid.shape.capacity) {
        if (COOP__BOUNDED ? group->pass_kind != COOP__NO_PASS : false) // as a helper may have
            coop__grid_give_up(grid, COOP__GRID_TOO_MANY_PUSHES);
        coop__swap_frontiers(grid, end, true); // which reports the overflow
    } else if (is_over) {
        coop__plan_round(grid, end, notes & COOP__NOTE_LATE);
    } else if (notes & COOP__NOTE_LATE) {
        coop__end_slice(grid, COOP__PAUSED, 0);
    } else {
        group->pass_kind = COOP__IDLE_PASS;
        coop__plan_pass(grid, end.pushed - end.pushed_before, notes & COOP__NOTE_CRAMPED);
        group->is_whole_round = false; // the idle pass comes first
    }
}

// For the leader, after each sync of the drain.
COOP__CALLED void coop__choose_next_pass(coop__grid grid, uint sense) {
    COOP_LOCAL coop__grid_group *group = grid.group;
    COOP_LOCAL coop__drain_place *place = &group->place;
    if (coop__catch_up(grid, sense)) {
        place->round_size = place->end = group->round_size;
        place->first = 0;
    }
    coop__round_end end = coop__read_round_end(grid, group->progress.frontier);
    uint notes = coop__take_notes(grid, sense), ranges = coop__count_deferred(grid, sense);
    if (coop__plan_quickly(grid, end, notes | ranges))
        return;
    coop__plan(grid, sense, end, notes, ranges);
    bool has_items =
        group->round_size > 0 && group->pass_kind <= COOP__PENDING_PASS && !coop__is_alone(grid);
    group->pass_first = has_items ? place->first : 0;
    group->pass_end = has_items ? place->end : 0;
    if (group->round_size == 0)
        group->pass_kind = COOP__NO_PASS;
}
