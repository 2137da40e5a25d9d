// The kernel that must follow each launch that may have changed a list.
//
// It appends the stripes to the items and writes the list's next state. It only reads the
// launch's state, so its groups need nothing from one another. Launch it with groups of
// COOP__FINISH_GROUP: any number along dimension 0, and one for each stripe along dimension 1.
#include <clcoop/list.h>

// Items are copied in this type, whose size must divide theirs.
typedef COOP__FINISH_WORD coop__word;

typedef struct {
    ulong held_before; // items in the stripes before one stripe
    ulong unspilled;   // pushes to any stripe that the `appended` counter has not seen
    uint open_stages;
} coop__stripe_sums;

COOP__INLINE coop__stripe_sums coop__add_stripe_sums(coop__stripe_sums a, coop__stripe_sums b) {
    coop__stripe_sums sums = {a.held_before + b.held_before, a.unspilled + b.unspilled,
                              a.open_stages | b.open_stages};
    return sums;
}

#define COOP_GROUP_NAME coop__stripes
#define COOP_GROUP_TYPE coop__stripe_sums
#define COOP_GROUP_OP(a, b) coop__add_stripe_sums(a, b)
#define COOP_GROUP_IDENTITY {0, 0, 0}
#include <clcoop/group.h>

// How many of a stripe's pushes spilled: those with tickets from its room up to the capacity.
// Without 64-bit atomics, the tickets start again every 2^32 pushes.
COOP__INLINE ulong coop__spilled(ulong pushes, coop__list_shape shape) {
    ulong most = COOP__CAPACITY(shape) - COOP__STRIPE_ROOM(shape);
    ulong full_rounds = COOP_HAS_ATOMIC64 ? 0 : pushes >> 32;
    return full_rounds * most +
           min(sub_sat(pushes & COOP__LAST_TICKET, COOP__STRIPE_ROOM(shape)), most);
}

COOP__INLINE coop__stripe_sums coop__sum_stripes(local coop__stripes_scratch *scratch,
                                                 global coop__list_state *state,
                                                 coop__list_shape shape, uint own_stripe) {
    coop__stripe_sums sums = {0, 0, 0};
    for (uint stripe = get_local_id(0); stripe < (uint)COOP__STRIPE_COUNT(shape);
         stripe += COOP__FINISH_GROUP) {
        ulong pushes = coop__stripe_at(state, stripe)->pushes.count;
        sums.held_before += stripe < own_stripe ? min(pushes, COOP__STRIPE_ROOM(shape)) : 0;
        sums.unspilled += pushes - coop__spilled(pushes, shape);
        sums.open_stages |= coop__stripe_at(state, stripe)->open_stages;
    }
#if COOP__FINISH_GROUP > 1
    sums = coop__stripes_reduce(scratch, sums);
#endif
    return sums;
}

#if COOP__FINISH_GROUP == 1

COOP__INLINE bool coop__has_share(ulong words) {
    return words > 0;
}

// Each group copies one contiguous part.
COOP__INLINE void coop__copy_words(global coop__word *to, global const coop__word *from,
                                   ulong words) {
    ulong part = (words + get_num_groups(0) - 1) / get_num_groups(0);
    ulong end = min(words, part * (get_group_id(0) + 1));
    for (ulong word = part * get_group_id(0); word < end; word++)
        to[word] = from[word];
}

#else

#define COOP__COPY_DEPTH 8 // loads in flight for each work-item
#define COOP__COPY_TILE (COOP__FINISH_GROUP * COOP__COPY_DEPTH)

COOP__INLINE bool coop__has_share(ulong words) {
    return words > 0 && get_group_id(0) * COOP__COPY_TILE < words + COOP_LINE_BYTES;
}

// The groups take turns at tiles, which are placed so that stores fill whole cache lines.
COOP__INLINE void coop__copy_words(global coop__word *to, global const coop__word *from,
                                   ulong words) {
    long misalignment = (size_t)to % COOP_LINE_BYTES / sizeof(coop__word);
    for (long first = get_group_id(0) * COOP__COPY_TILE + get_local_id(0) - misalignment;
         first < (long)words; first += get_num_groups(0) * COOP__COPY_TILE) {
        coop__word loaded[COOP__COPY_DEPTH];
#pragma unroll
        for (int row = 0; row < COOP__COPY_DEPTH; row++) {
            ulong word = first + row * COOP__FINISH_GROUP;
            loaded[row] = word < words ? from[word] : (coop__word)0;
        }
#pragma unroll
        for (int row = 0; row < COOP__COPY_DEPTH; row++) {
            ulong word = first + row * COOP__FINISH_GROUP;
            if (word < words)
                to[word] = loaded[row];
        }
    }
}

#endif

// The whole group makes `state` that of an empty list, but for the leader's published fields.
COOP__INLINE void coop__reset_counters(global coop__list_state *state, uint all_stripes) {
    for (uint stripe = get_local_id(0); stripe < all_stripes; stripe += COOP__FINISH_GROUP) {
        coop__stripe_at(state, stripe)->pushes.count = 0;
        coop__stripe_at(state, stripe)->open_stages = 0;
    }
    if (coop_is_leader()) {
        state->status.length.total = state->appended.count = state->pops.count = 0;
        state->status.length.error.needed = state->status.inherited.needed = 0;
        state->status.length.culprit = 0;
        state->status.length.error.faults = state->status.inherited.faults = 0;
        state->status.faults = 0;
    }
}

COOP__INLINE void coop__publish(global coop__length *next, global const coop__list_state *state,
                                global const coop__status *errors, ulong capacity,
                                coop__stripe_sums sums) {
    ulong pushes = add_sat(state->appended.count, sums.unspilled);
    ulong pops = state->pops.count;
    uint faults = state->status.length.error.faults | state->status.faults;
    ulong total = faults & COOP__LIST_WRAPPED
                      ? ULONG_MAX
                      : add_sat(sub_sat(state->status.length.total, pops), pushes);
    if (total > capacity)
        faults |= COOP__ERROR_FULL;
    if (total == ULONG_MAX || pops > COOP__LAST_TICKET)
        faults |= COOP__LIST_WRAPPED;
    if (pushes > 0 && pops > 0)
        faults |= COOP__LIST_PUSH_AND_POP;
    if (sums.open_stages)
        faults |= COOP__LIST_NOT_FLUSHED;
    faults |= errors->inherited.faults;
    next->total = total;
    next->error.faults = faults;
    next->culprit = state->status.length.culprit;
    next->error.needed = max(state->status.length.error.needed, errors->inherited.needed);
}

// `next` becomes the list's state. `blank` becomes an empty list's, so that clearing is free.
kernel __attribute__((reqd_work_group_size(COOP__FINISH_GROUP, 1, 1))) void
coop__list_finish(global coop__word *items, global const coop__word *stripes,
                  global coop__list_state *state, global const coop__status *errors,
                  coop__list_shape shape, global coop__list_state *next,
                  global coop__list_state *blank, uint all_stripes, uint item_words) {
    local coop__stripes_scratch scratch;
    uint stripe = get_group_id(1);
    ulong capacity = COOP__CAPACITY(shape);
    ulong held = min(coop__stripe_at(state, stripe)->pushes.count, COOP__STRIPE_ROOM(shape));
    // Most launches leave most groups nothing to copy. The whole group returns, or none of it.
    if (coop_group_id() != 0 && !coop__has_share(held * item_words))
        return;
    ulong direct_end = add_sat(state->status.length.total, state->appended.count);
    coop__stripe_sums sums = coop__sum_stripes(&scratch, state, shape, stripe);

    ulong first = min(add_sat(direct_end, sums.held_before), capacity);
    coop__copy_words(items + first * item_words,
                     stripes + stripe * COOP__STRIPE_ROOM(shape) * item_words,
                     min(held, capacity - first) * item_words);

    if (coop_group_id() == 0) {
        coop__reset_counters(blank, all_stripes);
        coop__reset_counters(next, all_stripes);
        if (coop_is_leader())
            coop__publish(&next->status.length, state, errors, capacity, sums);
    }
}
