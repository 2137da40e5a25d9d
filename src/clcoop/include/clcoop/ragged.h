// A growing list for each row, filled in one pass. The host side is clcoop.Ragged.
//
//     kernel void divisors(COOP_RAGGED(int, out)) {
//         int n = get_global_id(0);
//         for (int d = 1; d <= n; d++)
//             if (n % d == 0) coop_ragged_push(out, n, d);
//     }
//
// Within a launch, a row belongs to the first work-item that pushes to it.
#ifndef COOP__RAGGED_H
#define COOP__RAGGED_H

#include <clcoop/private/ragged_state.h>

// The parameters behind it, named as in list.h.
#define COOP__RAGGED_ITEMS(name) coop__RAGGED__ITEMS__##name
#define COOP__RAGGED_STATE(name) coop__RAGGED__STATE__##name
#define COOP__RAGGED_SHAPE(name) coop__RAGGED__SHAPE__##name

// As a parameter of a kernel or helper.
#define COOP_RAGGED(type, name)                                                                    \
    global type *COOP__RAGGED_ITEMS(name), global coop__ragged_state *COOP__RAGGED_STATE(name),    \
        coop__ragged_shape COOP__RAGGED_SHAPE(name)

// Passes it on to a helper.
#define COOP_RAGGED_ARG(name)                                                                      \
    COOP__RAGGED_ITEMS(name), COOP__RAGGED_STATE(name), COOP__RAGGED_SHAPE(name)

// Whether the row is this work-item's. Tokens rise from launch to launch, so owners need no reset.
static inline bool coop__ragged_take(global coop__ragged_state *state, coop__ragged_shape shape,
                                     ulong row) {
    if (row >= COOP__ROWS(shape)) {
        coop__ragged_report(state, COOP__RAGGED_BAD_ROW, row);
        return false;
    }
    uint token = COOP__FIRST_TOKEN(shape) + (uint)coop__global_id();
    uint earlier = atomic_max(coop__row_owners(state, shape) + row, token);
    if (earlier < COOP__FIRST_TOKEN(shape) || earlier == token)
        return true;
    atomic_xchg(coop__row_owners(state, shape) + row, UINT_MAX); // nobody's token
    coop__ragged_report(state, COOP__RAGGED_SHARED_ROW, row);
    return false;
}

// A chunk for a row's items from `first` on: from the group's stripe, or else from any other.
COOP__OPAQUE uint coop__ragged_extend(global coop__ragged_state *state, coop__ragged_shape shape,
                                      uint row, uint first, uint own_stripe) {
    for (uint step = 0; step < COOP__RAGGED_STRIPES; step++) {
        uint stripe = (own_stripe + step) % COOP__RAGGED_STRIPES;
        global uint *taken = &state->stripes[stripe].taken;
        if (step > 0 && coop_atomic_load(taken) >= COOP__STRIPE_CHUNKS(shape))
            continue;
        uint ticket = atomic_inc(taken);
        if (ticket < COOP__STRIPE_CHUNKS(shape)) {
            uint extra = stripe * COOP__STRIPE_CHUNKS(shape) + ticket;
            coop__extra_chunks(state, shape)[extra] = (coop__extra_chunk){row, first};
            return COOP__ROWS(shape) + extra;
        }
    }
    return COOP__NO_CHUNK;
}

// Counts one more item of a row that this work-item owns, and gives its index among all chunks.
static inline ulong coop__ragged_next(global coop__ragged_state *state, coop__ragged_shape shape,
                                      uint row) {
    uint length = coop__row_lengths(state)[row], chunk_items = 1u << COOP__CHUNK_SHIFT(shape);
    coop__row_lengths(state)[row] = length + (length != UINT_MAX);
    if (length < chunk_items)
        return (ulong)row * chunk_items + length;
    global uint *last = coop__last_chunks(state, shape) + row;
    uint place = length & (chunk_items - 1);
    if (place == 0 && (length == chunk_items || *last != COOP__NO_CHUNK))
        *last =
            coop__ragged_extend(state, shape, row, length, coop__own_stripe(COOP__RAGGED_STRIPES));
    return *last == COOP__NO_CHUNK ? ULONG_MAX : (ulong)*last * chunk_items + place;
}

// The work-item remembers its latest row, so that only a change of row costs an atomic.
#define COOP__RAGGED_PUSH(name, row, value)                                                        \
    do {                                                                                           \
        ulong coop__row = (row), coop__index = ULONG_MAX;                                          \
        if ((coop__row == COOP__OWN_ROW(COOP__RAGGED_SHAPE(name)) &&                               \
             coop__row < COOP__ROWS(COOP__RAGGED_SHAPE(name))) ||                                  \
            coop__ragged_take(COOP__RAGGED_STATE(name), COOP__RAGGED_SHAPE(name), coop__row)) {    \
            COOP__OWN_ROW(COOP__RAGGED_SHAPE(name)) = (uint)coop__row;                             \
            coop__index = coop__ragged_next(COOP__RAGGED_STATE(name), COOP__RAGGED_SHAPE(name),    \
                                            (uint)coop__row);                                      \
        }                                                                                          \
        if (coop__index != ULONG_MAX)                                                              \
            COOP__RAGGED_ITEMS(name)[coop__index] = (value);                                       \
        else                                                                                       \
            (void)(value);                                                                         \
    } while (0)

// Appends one item to a row. It is legal in divergent code, and evaluates each argument once.
#if COOP__VARIADIC
#define coop_ragged_push(name, row, ...) COOP__RAGGED_PUSH(name, row, (__VA_ARGS__))
#else
#define coop_ragged_push(name, row, value) COOP__RAGGED_PUSH(name, row, value)
#endif

#endif
