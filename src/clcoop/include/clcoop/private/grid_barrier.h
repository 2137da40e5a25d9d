// Part of grid.h: the two barriers of Xiao and Feng (2010), with bounded waits.
//
// In both, leaders wait for the sense of one word to flip. With the counter, each leader adds to
// that word. With flags, each raises its own, and the first group gathers them and flips the word.
#ifndef COOP__GRID_BARRIER_H
#define COOP__GRID_BARRIER_H

#include <clcoop/private/grid_join.h>

// What a sync needs of the group's record. It is read at once and early, since each later read
// would add to the time of every sync.
typedef struct {
    uint sense, arrival, groups;
} coop__turn;

#if COOP_HAS_FENCE

// One of the first group's `gatherers` waits for its part of the flags, and lowers them.
COOP__INLINE void coop__gather_flags(coop__grid grid, uint id, uint gatherers) {
    global uint *word = &coop__meeting_of(grid)->barrier;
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

// Releases this group's writes, and returns the barrier's word as far as it is then known.
// An addition acquires too, so the last group to arrive need not read the word again.
COOP__INLINE uint coop__arrive(coop__grid grid, global uint *word, coop__turn turn) {
    if (turn.arrival == 0) {
        coop_atomic_store_release(coop__flag_of(grid, grid.group->rank), 1);
        return turn.sense;
    }
    return coop_atomic_add_acq_rel(word, turn.arrival) + turn.arrival;
}

COOP__INLINE bool coop__is_closed(uint seen, coop__turn turn) {
    return (seen & (COOP__SENSE | COOP__GIVEN_UP)) == turn.sense;
}

// How many groups the word is still waiting for, if they count themselves there.
COOP__INLINE uint coop__still_to_come(uint seen, coop__turn turn) {
    int balance = as_int(seen << 1) / (int)(2 * COOP__ARRIVAL); // negative once rank 0 has come
    return balance <= 0 ? -balance : turn.groups - balance;
}

// The leader's part. True if all groups have arrived.
COOP__OPAQUE bool coop__pass_barrier(coop__grid grid, coop__turn turn) {
    global uint *word = &coop__meeting_of(grid)->barrier;
    if (turn.groups == 1)
        return true;
    if (COOP__CPU && turn.arrival == COOP__SENSE)
        coop__gather_flags(grid, 0, 1);
    uint seen = coop__arrive(grid, word, turn);
    coop__stand_back(coop__still_to_come(seen, turn));
    for (coop__wait wait = {0, 0, 0}; coop__is_closed(seen, turn);) {
        seen = coop_atomic_load_acquire(word); // acquires every group's writes
        if (coop__is_closed(seen, turn) && !coop__wait_on(&wait, grid.shape.timeout_ticks))
            coop__grid_give_up(grid, COOP__GRID_TIMED_OUT);
    }
    return !(seen & COOP__GIVEN_UP);
}

#else

COOP__INLINE bool coop__pass_barrier(coop__grid grid, coop__turn turn) {
    return true;
}

#endif

// The first half of a sync, which coop__grid_conclude ends. It is true in the leader alone, if
// all groups have arrived. That work-item may then read their results and update its record.
COOP__INLINE bool coop__grid_meet(coop__grid grid) {
    coop__turn turn = {grid.group->sense, grid.group->arrival, grid.group->groups};
    bool is_live = coop__grid_is_live(grid);
    // The group's writes come before its leader's release.
    if (!coop__barrier_is_whole(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE) && is_live) {
        coop__grid_give_up(grid, COOP__GRID_SPLIT_GROUP);
        coop__grid_leave(grid);
        is_live = false;
    }
#if COOP_HAS_FENCE && !COOP__CPU // there, the leader gathers alone
    bool gathers = is_live && turn.arrival == COOP__SENSE;
    if (gathers)
        coop__gather_flags(grid, coop_local_id(), coop_group_size());
    // All flags are acquired before the leader's release. CPU compilers prefer it unconditional.
    if (gathers || !COOP__MAY_USE_WAVES)
        barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    coop__before_leader();
    if (!is_live || !coop_is_leader())
        return false;
    if (!coop__pass_barrier(grid, turn)) {
        coop__grid_leave(grid);
        return false;
    }
    grid.group->sense = turn.sense ^ COOP__SENSE;
    return true;
}

COOP__INLINE bool coop__grid_sync(coop__grid grid) {
    coop__grid_meet(grid);
    return coop__grid_conclude(grid);
}

#endif
