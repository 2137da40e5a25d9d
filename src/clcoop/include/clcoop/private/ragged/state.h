// Part of ragged.h: the rows' bookkeeping. algorithms/ragged_layout.py mirrors it.
//
// Items lie in chunks of equal size. Each row has the chunk of its own number, and takes extra ones
// as it grows. There are enough of those for any rows that together stay within the capacity.
#ifndef COOP__RAGGED_STATE_H
#define COOP__RAGGED_STATE_H

#include <clcoop/private/list/state.h>

// Faults, as bit numbers.
#define COOP__RAGGED_BAD_ROW 0
#define COOP__RAGGED_SHARED_ROW 1
#define COOP__RAGGED_OPEN_ROW 2
#define COOP__RAGGED_CLOSED_ROW 3

#define COOP__RAGGED_STRIPES 64
#define COOP__NO_CHUNK UINT_MAX
#define COOP__IS_OPEN UINT_MAX        // in place of a row's length
#define COOP__LONGEST_ROW 0xfffff000u // more than any capacity; a multiple of any chunk

typedef struct {
    uint taken; // attempts, so it may pass the number of chunks
    uint padding[31];
} coop__chunk_stripe;

typedef struct {
    coop__list_state witness; // where a launch notes that it has read a failed list

    uint faults;
    uint padding;
    ulong culprits[15]; // for each fault, the first row that caused it

    coop__chunk_stripe stripes[COOP__RAGGED_STRIPES];
} coop__ragged_state; // followed by the four arrays below

typedef struct {
    uint row;
    uint first; // the place of its first item in that row
} coop__extra_chunk;

// A launch's constants.
typedef uint8 coop__ragged_shape;
#define COOP__ROWS(shape) ((shape).s0)
#define COOP__CHUNK_SHIFT(shape) ((shape).s1)
#define COOP__STRIPE_CHUNKS(shape) ((shape).s2)
#define COOP__FIRST_TOKEN(shape) ((shape).s3) // of the launch's first work-item
#define COOP__OWN_ROW(shape) ((shape).s4)     // spare: the row of this work-item's latest push

// One more than there are rows. The last stays 0.
static inline global uint *coop__row_lengths(global coop__ragged_state *state) {
    return (global uint *)(state + 1);
}

static inline global uint *coop__row_owners(global coop__ragged_state *state,
                                            coop__ragged_shape shape) {
    return coop__row_lengths(state) + COOP__ROWS(shape) + 1;
}

// For the rows that have an extra chunk.
static inline global uint *coop__last_chunks(global coop__ragged_state *state,
                                             coop__ragged_shape shape) {
    return coop__row_owners(state, shape) + COOP__ROWS(shape);
}

static inline global coop__extra_chunk *coop__extra_chunks(global coop__ragged_state *state,
                                                           coop__ragged_shape shape) {
    return (global coop__extra_chunk *)(coop__last_chunks(state, shape) + COOP__ROWS(shape));
}

static inline void coop__ragged_report(global coop__ragged_state *state, uint fault, ulong row) {
    if (!(atomic_or(&state->faults, 1u << fault) & 1u << fault))
        state->culprits[fault] = row;
}

#endif
