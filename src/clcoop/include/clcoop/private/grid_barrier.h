// Part of grid.h: the two barriers of Xiao and Feng (2010), with bounded waits.
//
// In both, leaders wait for the sense of one word to flip. With the counter, each leader adds to
// that word, and the amounts come to COOP__SENSE. With flags, each raises its own, and the first
// group gathers them and flips the word.
#ifndef COOP__GRID_BARRIER_H
#define COOP__GRID_BARRIER_H

#include <clcoop/private/grid_join.h>

#if COOP_HAS_FENCE

#define COOP__ARRIVAL 2u

COOP__INLINE bool coop__uses_flags(coop__grid grid) {
    return grid.group->groups >= grid.shape.flags_from;
}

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
COOP__INLINE uint coop__arrive(coop__grid grid, global uint *word) {
    uint rank = grid.group->rank, groups = grid.group->groups;
    if (coop__uses_flags(grid) && rank > 0) {
        coop_atomic_store_release(coop__flag_of(grid, rank), 1);
        return grid.group->sense;
    }
    uint others = coop__uses_flags(grid) ? 0 : groups - 1;
    uint amount = rank == 0 ? COOP__SENSE - others * COOP__ARRIVAL : COOP__ARRIVAL;
    uint now = coop_atomic_add_acq_rel(word, amount) + amount;
    int balance = as_int(now << 1) / (int)(2 * COOP__ARRIVAL); // negative once rank 0 has come
    coop__stand_back(balance <= 0 ? -balance : groups - balance);
    return now;
}

// The leader's part. True if all groups have arrived.
COOP__OPAQUE bool coop__pass_barrier(coop__grid grid) {
    global uint *word = &coop__meeting_of(grid)->barrier;
    uint sense = grid.group->sense;
    if (grid.group->groups == 1)
        return true;
    if (COOP__CPU && coop__uses_flags(grid) && grid.group->rank == 0)
        coop__gather_flags(grid, 0, 1);
    coop__wait wait = {0, 0, 0};
    uint seen = coop__arrive(grid, word);
    while ((seen & (COOP__SENSE | COOP__GIVEN_UP)) == sense) {
        if (!coop__wait_on(&wait, grid.shape.timeout_ticks))
            coop__grid_give_up(grid, COOP__GRID_TIMED_OUT);
        seen = coop_atomic_load_acquire(word); // acquires every group's writes
    }
    return !(seen & COOP__GIVEN_UP);
}

#else

COOP__INLINE bool coop__pass_barrier(coop__grid grid) {
    return true;
}

#endif

// The first half of a sync, which coop__grid_conclude ends. It is true in the leader alone, if
// all groups have arrived. That work-item may then read their results and update its record.
COOP__INLINE bool coop__grid_meet(coop__grid grid) {
    bool is_live = coop__grid_is_live(grid);
    // The group's writes come before its leader's release.
    if (!coop__barrier_is_whole(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE) && is_live) {
        coop__grid_give_up(grid, COOP__GRID_SPLIT_GROUP);
        coop__grid_leave(grid);
        is_live = false;
    }
#if COOP_HAS_FENCE && !COOP__CPU // there, the leader gathers alone
    bool gathers = is_live && coop__uses_flags(grid) && grid.group->rank == 0;
    if (gathers)
        coop__gather_flags(grid, coop_local_id(), coop_group_size());
    // All flags are acquired before the leader's release. CPU compilers prefer it unconditional.
    if (gathers || !COOP__MAY_USE_WAVES)
        barrier(CLK_GLOBAL_MEM_FENCE);
#endif
    coop__before_leader();
    if (!is_live || !coop_is_leader())
        return false;
    if (!coop__pass_barrier(grid)) {
        coop__grid_leave(grid);
        return false;
    }
    grid.group->sense ^= COOP__SENSE;
    return true;
}

COOP__INLINE bool coop__grid_sync(coop__grid grid) {
    coop__grid_meet(grid);
    return coop__grid_conclude(grid);
}

#endif
