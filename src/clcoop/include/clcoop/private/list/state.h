// Part of list.h: a list's bookkeeping, and the untyped steps under its calls.
//
// A launch reads what earlier launches published and counts its own work beside that. The finish
// kernel then writes a fresh state elsewhere, so nothing but atomics crosses groups in a launch.
// An all-zero state is an empty list. structures/list_state.py mirrors this layout.
#ifndef COOP__LIST_STATE_H
#define COOP__LIST_STATE_H

#include <clcoop/platform.h>

#define COOP__LIST_FULL 1u
#define COOP__LIST_BAD_INDEX 2u
#define COOP__LIST_BAD_COUNT 4u
#define COOP__LIST_PUSH_AND_POP 8u
#define COOP__LIST_WRAPPED 16u
#define COOP__LIST_NOT_FLUSHED 32u
#define COOP__LIST_INHERITED 64u   // filled by a launch that read a failed list
#define COOP__LIST_TOO_LONG 128u   // made from a list that was longer than an array beside it
#define COOP__LIST_NO_ITEMS 256u   // stands for the least or greatest item of an empty list
#define COOP__LIST_TIMED_OUT 512u  // filled by a launch whose grid could not synchronise
#define COOP__LIST_BAD_POWER 1024u // stands for an array with an integer to a negative power

// Each busy counter has 128 bytes, a cache line or more, to itself.
typedef struct {
    // Published: constant during a launch.
    ulong total;            // the length, or after an overflow the capacity needed
    ulong inherited_needed; // what the failed list behind COOP__LIST_INHERITED needed, or 0
    uint faults;
    uint published_padding[27];

    // Failures of the running launch.
    uint new_faults;
    uint inherited_faults; // these two are used in the launch's witness only
    coop__counter failed_list_needed;
    uint fault_padding[28];

    coop__counter appended; // slots claimed directly after the published items
    uint appended_padding[30];

    coop__counter pops; // attempts, so it may pass the length
    uint pop_padding[30];
} coop__list_state; // followed by the stripes' counters

typedef struct {
    coop__counter pushes;
    uint open_stages; // of the groups that use this stripe: those with items still to flush
    uint padding[29];
} coop__stripe;

static inline global coop__stripe *coop__stripe_at(global coop__list_state *state, uint stripe) {
    return (global coop__stripe *)(state + 1) + stripe;
}

// A launch's constants travel as one vector, which is cheaper to pass than several scalars.
typedef ulong4 coop__list_shape;
#define COOP__CAPACITY(shape) ((shape).s0)
#define COOP__STRIPE_COUNT(shape) ((uint)(shape).s1) // a power of two, at most 256
#define COOP__STRIPE_ROOM(shape) ((shape).s2)        // slots in each stripe
#define COOP__POPPED_INDEX(shape) ((shape).s3)       // spare: a temporary for coop_pop

// ---- Pushing

// Each aligned run of groups covers the stripes evenly. Runs are rotated against one another by
// a hash, so that pushes from, say, one column of an image do not all meet in one stripe.
// The stripe is the same for a whole group, which lets GPU compilers merge a wave's atomics.
static inline uint coop__own_stripe(uint stripe_count) {
    uint stripe_mask = stripe_count - 1;
    uint group = (uint)coop_group_id();
    uint rotation = ((group & ~stripe_mask) * 2654435769u) >> 24;
    return (group + rotation) & stripe_mask;
}

// On a CPU this is a needless loop, of at most two turns. Intel's compiler weighs loops heavily
// when it decides whether to vectorise a kernel. Without one it vectorises kernels that do little
// but push, which then take three times as long; kernels that compute are vectorised either way.
static inline void coop__list_report_wrap(global coop__list_state *state) {
    uint earlier;
    do
        earlier = atomic_or(&state->new_faults, COOP__LIST_WRAPPED);
    while (COOP__CPU && !(earlier & COOP__LIST_WRAPPED));
}

// Claims `count` adjacent slots in their final place and returns the first. It may lie past the
// capacity: a full list keeps counting. Tickets count from the published total, so even one that
// has wrapped (an overflow in any case) cannot reach the items of earlier launches.
static inline ulong coop__list_append(global coop__list_state *state, uint count) {
    ulong ticket = coop__counter_add(&state->appended, count);
    if (ticket == ULONG_MAX)
        coop__list_report_wrap(state);
    return add_sat(state->total, ticket);
}

typedef struct {
    ulong coop__index;
    bool coop__striped; // whether the index counts in the stripes or in the items
} coop__list_slot;

// Claims one slot in the group's stripe or, if that is full, spills to a final place. A stripe
// that alone has passed the capacity proves an overflow, and from then on only counts.
static inline coop__list_slot coop__list_claim(global coop__list_state *state,
                                               coop__list_shape shape) {
    uint stripe = coop__own_stripe(COOP__STRIPE_COUNT(shape));
    ulong ticket = coop__counter_add(&coop__stripe_at(state, stripe)->pushes, 1);
    coop__list_slot slot = {stripe * COOP__STRIPE_ROOM(shape) + ticket,
                            ticket < COOP__STRIPE_ROOM(shape)};
    if (!slot.coop__striped)
        slot.coop__index = ticket < COOP__CAPACITY(shape) ? coop__list_append(state, 1) : ULONG_MAX;
    return slot;
}

// Adjacent slots in a list.
typedef struct {
    ulong first; // the index of the first; the capacity, if they do not fit
    uint count;
} coop_slots;

static inline coop_slots coop__list_reserve(global coop__list_state *state, ulong capacity,
                                            ulong count) {
    if (count > UINT_MAX) {
        atomic_or(&state->new_faults, COOP__LIST_BAD_COUNT);
        count = 0;
    }
    ulong first = count == 0 ? 0 : coop__list_append(state, (uint)count);
    coop_slots slots = {min(first, capacity), (uint)count};
    return slots;
}

// The index of a reserved slot. It lies past the capacity if the slot must not be written.
static inline ulong coop__reserved_index(global coop__list_state *state, coop_slots slots,
                                         ulong place) {
    if (place < slots.count)
        return slots.first + place;
    atomic_or(&state->new_faults, COOP__LIST_BAD_INDEX);
    return ULONG_MAX;
}

// ---- Reading

// Tells the launch's witness, and so every list that it fills, that it worked from bad data.
static inline void coop__list_testify(global coop__list_state *witness, ulong needed) {
    atomic_or(&witness->inherited_faults, COOP__LIST_INHERITED);
    atomic_max(&witness->failed_list_needed.halves[COOP__LOW_HALF], (uint)needed);
    atomic_max(&witness->failed_list_needed.halves[1 - COOP__LOW_HALF], (uint)(needed >> 32));
}

// A failed list has holes, so kernels see it as empty.
static inline ulong coop__list_size(global coop__list_state *state,
                                    global coop__list_state *witness) {
    uint faults = state->faults;
    if (faults == 0)
        return state->total;
    coop__list_testify(witness, faults & COOP__LIST_FULL ? state->total : state->inherited_needed);
    return 0;
}

// Returns `index` if it is within the list, and else reports it and returns 0, which is safe.
static inline ulong coop__list_check(global coop__list_state *state,
                                     global coop__list_state *witness, ulong index) {
    if (index < coop__list_size(state, witness))
        return index;
    atomic_or(&state->new_faults, COOP__LIST_BAD_INDEX);
    coop__list_testify(witness, 0);
    return 0;
}

// The index of the last item that nobody has taken, or ULONG_MAX if there is none.
static inline ulong coop__list_pop(global coop__list_state *state,
                                   global coop__list_state *witness) {
    ulong size = coop__list_size(state, witness);
    ulong ticket = size == 0 ? 0 : coop__counter_add(&state->pops, 1);
    if (ticket == COOP__LAST_TICKET) // the next tickets repeat; the finish kernel reports that
        coop__list_testify(witness, 0);
    return ticket < size ? size - 1 - ticket : ULONG_MAX;
}

#endif
