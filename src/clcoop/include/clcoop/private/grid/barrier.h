// Part of grid.h: the two barriers of Xiao and Feng (2010), with bounded waits.
//
// In both, leaders wait for the sense of one word to flip. With the counter, each leader adds to
// that word. With flags, each raises its own, and the first group gathers them and flips the word.

// What a sync needs of the group's record. It is read at once and early: on a GPU, every read and
// branch between a group's arrival and its release adds to the time of a sync.
typedef struct {
    uint mark, sense, arrival, groups;
} coop__turn;

COOP__INLINE bool coop__uses_counter(coop__turn turn) {
    return turn.arrival % COOP__SENSE != 0;
}

#if COOP_HAS_FENCE

COOP__INLINE bool coop__is_closed(uint seen, coop__turn turn) {
    return (seen & (COOP__SENSE | COOP__GIVEN_UP)) == turn.sense;
}

// True once the sense has flipped, and false if the grid gives up.
COOP__OPAQUE bool coop__await_flip(coop__grid grid, coop__turn turn) {
    coop__wait wait = {0, 0, 0};
    for (;;) {
        // This acquires every group's writes.
        uint seen = coop_atomic_load_acquire(&coop__barrier_of(grid)->arrivals);
        if (!coop__is_closed(seen, turn))
            return !(seen & COOP__GIVEN_UP);
        if (!coop__wait_on(&wait, grid.shape.timeout_ticks))
            coop__grid_give_up(grid, COOP__GRID_TIMED_OUT);
    }
}

// ---- The counter

// The addition releases this group's writes. It acquires too, so the last group need not wait.
COOP__INLINE bool coop__count_and_wait(coop__grid grid, coop__turn turn) {
    uint seen = coop__leader_add_acq_rel(&coop__barrier_of(grid)->arrivals, turn.arrival);
    seen += turn.arrival;
    if (!coop__is_closed(seen, turn))
        return !(seen & COOP__GIVEN_UP);
    int balance = as_int(seen << 1) / (int)(2 * COOP__ARRIVAL); // negative once rank 0 has come
    coop__stand_back(balance < 0 ? -balance : turn.groups - balance);
    return coop__await_flip(grid, turn);
}

// ---- The flags

// One of the first group's `gatherers` waits for its part of the flags, and lowers them.
COOP__OPAQUE void coop__gather_flags(coop__grid grid, uint id, uint gatherers) {
    global uint *word = &coop__barrier_of(grid)->arrivals;
    for (uint rank = 1 + id; rank < grid.group->groups; rank += gatherers) {
        global uint *flag = coop__flag_of(grid, rank);
        coop__wait wait = {0, 0, 0};
        while (!coop_atomic_load_acquire(flag)) { // acquires that group's writes
            if (wait.polls >= COOP__EAGER_POLLS && coop_atomic_load(word) & COOP__GIVEN_UP)
                return;
            if (!coop__wait_on(&wait, grid.shape.timeout_ticks))
                coop__grid_give_up(grid, COOP__GRID_TIMED_OUT);
        }
        coop_atomic_store(flag, 0);
    }
}

// The whole group's part. It is true in the leader alone, if all groups have arrived.
COOP__INLINE bool coop__meet_by_flags(coop__grid grid, coop__turn turn) {
    bool gathers = turn.arrival == COOP__SENSE;
#if COOP__CPU // where work-items take turns, so the leader may as well gather alone
    if (gathers && coop_is_leader())
        coop__gather_flags(grid, 0, 1);
#else
    if (gathers) {
        coop__gather_flags(grid, coop_local_id(), coop_group_size());
        barrier(CLK_GLOBAL_MEM_FENCE); // all flags are acquired before the leader's release
    }
#endif
    if (!coop_is_leader())
        return false;
    if (gathers) // releases what it has gathered
        return coop__count_and_wait(grid, turn);
    coop_atomic_store_release(coop__flag_of(grid, grid.group->rank), 1); // with the group's writes
    return coop__await_flip(grid, turn);
}

#endif

// ---- A sync

// True in the leader alone, if all groups have arrived.
COOP__INLINE bool coop__arrive(coop__grid grid, coop__turn turn, bool is_whole) {
    bool is_sound = (turn.mark == grid.shape.stamp) & is_whole;
#if COOP_HAS_FENCE
    if (is_sound & coop__uses_counter(turn))
        return coop_is_leader() && coop__count_and_wait(grid, turn);
    if (is_sound && turn.groups > 1)
        return coop__meet_by_flags(grid, turn);
#endif
    if (is_sound) // the only group, which may have given up by itself
        return coop_is_leader() &&
               !(coop_atomic_load(&coop__barrier_of(grid)->arrivals) & COOP__GIVEN_UP);
    if (turn.mark != grid.shape.stamp + 1) {
        bool has_joined = turn.mark == grid.shape.stamp;
        coop__grid_give_up(grid, has_joined ? COOP__GRID_SPLIT_GROUP : COOP__GRID_NOT_JOINED);
    }
    if (turn.mark == grid.shape.stamp) // the leader may be among those missing
        coop__grid_leave(grid);
    return false;
}

// Where no flags are gathered by a whole group. PoCL 5 crashes on a drain unless the barriers there
// come after a branch, and before a plain test for the leader.
#define COOP__LEADER_MEETS_ALONE (COOP__CPU || !COOP_HAS_FENCE)

// The first half of a sync, which coop__grid_conclude ends. It is true in the leader alone, if
// all groups have arrived. That work-item may then read their results and update its record.
COOP__INLINE bool coop__grid_meet(coop__grid grid) {
    COOP_LOCAL coop__grid_group *group = grid.group;
#if COOP__LEADER_MEETS_ALONE
    coop__grid_is_live(grid);
#endif
    coop__turn turn = {group->mark, group->sense, group->arrival, group->groups};
    // The group's writes come before its leader's release.
    bool is_whole = coop__barrier_is_whole(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    coop__before_leader();
#if COOP__LEADER_MEETS_ALONE
    if (!coop_is_leader())
        return false;
#endif
    bool has_met = coop__arrive(grid, turn, is_whole);
    if (has_met)
        group->sense = turn.sense ^ COOP__SENSE;
    else if (coop_is_leader() && turn.mark == grid.shape.stamp)
        coop__grid_leave(grid);
    return has_met;
}

COOP__INLINE bool coop__grid_sync(coop__grid grid) {
    coop__grid_meet(grid);
    return coop__grid_conclude(grid);
}
