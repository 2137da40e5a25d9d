// Loops that a whole group runs, in a form that PoCL compiles rightly.
#ifndef COOP__GROUP_LOOPS_H
#define COOP__GROUP_LOOPS_H

#include <clcoop/platform.h>

// Orders the group's local and global memory. What follows may be for the leader alone.
COOP__INLINE void coop__group_barrier(void) {
#ifdef COOP__KEEP_CALLS // PoCL 5 crashes on a loop unless its barriers follow a branch
    volatile bool is_taken = false;
    if (is_taken)
        is_taken = false;
#endif
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    coop__before_leader();
}

// A loop over one item would become `if (leader)`, which PoCL 3 can skip, or abort on. It
// stays a loop if the compiler does not know the count.
static inline uint coop__loop_count(uint count) {
#ifdef COOP__KEEP_CALLS
    volatile uint hidden = count;
    return hidden;
#else
    return count;
#endif
}

#endif
