// Part of grid.h: finding the groups that run together, after Sorensen et al. (2016).
//
// Each group takes a ticket. The first one watches the tickets until all groups have come or no
// more do, and then closes the count. So every group that takes part has been seen running.

#define COOP__CLOSED 0x80000000u
#define COOP__STARTS_EMPTY 0x80000000u

// The first group's look at what earlier launches left, before any other can change it. True if no
// items wait, so that rounds count from 0 again.
COOP__INLINE bool coop__take_over(coop__grid grid) {
    global coop__progress *progress = &grid.state->progress;
    uint frontier = progress->frontier;
    if (progress->is_draining)
        coop__grid_give_up(grid, COOP__GRID_LEFT_DRAIN);
    bool is_empty = !grid.shape.is_resumed && coop__settled(&grid.state->pushed[frontier]) ==
                                                  progress->pushed_before[frontier];
    if (is_empty)
        progress->rounds = 0;
    return is_empty;
}

// The first group's part. It gives the number of groups, and COOP__STARTS_EMPTY. Without fences, a
// grid is that group alone.
COOP__INLINE uint coop__close_tickets(coop__grid grid, uint launched) {
    global coop__barrier_state *barrier_state = coop__barrier_of(grid);
    uint starts_empty = coop__take_over(grid) ? COOP__STARTS_EMPTY : 0;
    coop__wait wait = {0, 0, 0};
    for (uint seen = 1; COOP_HAS_FENCE && seen < launched;) {
        uint tickets = coop_atomic_load(&barrier_state->tickets);
        if (tickets != seen)
            wait.polls = wait.ticks = 0;
        else if (!coop__wait_on(&wait, grid.shape.quiet_ticks))
            break;
        seen = tickets;
    }
    uint tickets = atomic_or(&barrier_state->tickets, COOP__CLOSED);
    uint groups = min(tickets, COOP_HAS_FENCE ? grid.shape.most_groups : 1);
    coop_atomic_store(&barrier_state->groups, groups | starts_empty);
    grid.state->groups = groups;
    return groups | starts_empty;
}

// The part of the others. It gives 0 if the first group has stalled.
COOP__INLINE uint coop__await_groups(coop__grid grid, uint launched) {
    ulong limit = grid.shape.timeout_ticks + launched * grid.shape.quiet_ticks;
    coop__wait wait = {0, 0, 0};
    uint groups;
    do
        groups = coop_atomic_load(&coop__barrier_of(grid)->groups);
    while (groups == 0 && coop__wait_on(&wait, limit));
    if (groups == 0)
        coop__grid_give_up(grid, COOP__GRID_TIMED_OUT);
    return groups;
}

// What a group adds to the barrier's word at each sync. The amounts come to COOP__SENSE. So one
// that adds all of it gathers the others' flags, and one that adds nothing raises a flag.
COOP__INLINE uint coop__arrival(uint rank, uint groups, bool uses_flags) {
    uint of_others = uses_flags ? 0 : COOP__ARRIVAL;
    return rank == 0 ? COOP__SENSE - (groups - 1) * of_others : of_others;
}

// The leader's part of a join.
COOP__OPAQUE void coop__grid_enrol(coop__grid grid, uint launched, uint own_waves) {
    COOP_LOCAL coop__grid_group *group = grid.group;
    coop__grid_leave(grid);
    group->rank = group->sense = group->staged = group->stage_room = 0;
    group->deferred_before[0] = group->deferred_before[1] = 0;
    group->runs_before[0] = group->runs_before[1] = 0;
    group->groups = group->waves = group->passes = 1;
    group->is_alone = group->has_drained = 0;

    uint faults = coop_atomic_load(&grid.state->status.faults);
    if (coop_atomic_load(&grid.state->status.inherited.faults))
        faults |=
            atomic_or(&grid.state->status.faults, COOP__GRID_INHERITED) | COOP__GRID_INHERITED;
    if (faults) { // what an earlier launch left cannot be trusted
        coop__grid_pass_on(grid, faults);
        return;
    }
    group->mark = ~grid.shape.stamp; // any use of the grid is a fault, unless the group gets in
    uint ticket = coop_atomic_add(&coop__barrier_of(grid)->tickets, 1);
    if ((ticket & ~COOP__CLOSED) >= launched)
        coop__grid_give_up(grid, COOP__GRID_JOINED_TWICE);
    if (ticket >= min(launched, grid.shape.most_groups))
        return;
    uint answer =
        ticket == 0 ? coop__close_tickets(grid, launched) : coop__await_groups(grid, launched);
    uint groups = answer & ~COOP__STARTS_EMPTY;
    if (ticket >= groups)
        return;
    group->mark = grid.shape.stamp;
    group->work_mark = grid.shape.is_resumed ? 0 : grid.shape.stamp;
    group->rank = ticket;
    group->groups = groups;
    group->waves = groups * own_waves;
    group->arrival = coop__arrival(ticket, groups, groups >= grid.shape.flags_from);
    COOP__COPY_PROGRESS(group->progress, grid.state->progress); // it changes only after a sync
    if (answer & COOP__STARTS_EMPTY) // the first group's write to it may not have arrived
        group->progress.rounds = 0;
}

// Ends a join or a sync: everyone learns what the leader has.
COOP__INLINE bool coop__grid_conclude(coop__grid grid) {
    // The leader's acquire, and its record, come before what the others read next.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    bool is_live = grid.group->mark == grid.shape.stamp;
    coop__before_leader(); // PoCL needs one before a branch on what was read from local memory
    return is_live;
}

COOP__INLINE COOP__MUST_BE_USED bool coop__grid_join(coop__grid grid) {
    if (!coop__barrier_is_whole(CLK_LOCAL_MEM_FENCE)) { // the leader may be among those missing
        coop__grid_give_up(grid, COOP__GRID_SPLIT_GROUP);
        coop__grid_leave(grid);
    } else if (coop_is_leader()) {
        coop__grid_enrol(grid, get_num_groups(0), coop_wave_count());
    }
    return coop__grid_conclude(grid);
}
