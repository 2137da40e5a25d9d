// Part of ragged.h: finding the arrays that follow the rows' state.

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
