// Part of ragged.h: the untyped steps under its calls.

// Whether the row is this work-item's. Tokens rise from launch to launch, so owners need no reset.
static inline bool coop__ragged_take(global coop__ragged_state *state, coop__ragged_shape shape,
                                     ulong row) {
    if (row >= COOP__ROWS(shape)) {
        coop__report(&state->status, COOP__RAGGED_BAD_ROW, row);
        return false;
    }
    uint token = COOP__FIRST_TOKEN(shape) + (uint)coop__global_id();
    uint earlier = atomic_max(coop__row_owners(state, shape) + row, token);
    if (earlier < COOP__FIRST_TOKEN(shape) || earlier == token)
        return true;
    atomic_xchg(coop__row_owners(state, shape) + row, UINT_MAX); // nobody's token
    coop__report(&state->status, COOP__RAGGED_SHARED_ROW, row);
    return false;
}

// An extra chunk from any stripe but the first that was tried.
COOP__OPAQUE uint coop__chunk_from_others(global coop__ragged_state *state, uint stripe_chunks,
                                          uint stripe) {
#pragma unroll 1
    for (uint step = 1; step < COOP__RAGGED_STRIPES; step++) {
        stripe = (stripe + 1) % COOP__RAGGED_STRIPES;
        global uint *taken = &state->stripes[stripe].taken;
        uint ticket = coop_atomic_load(taken) < stripe_chunks ? atomic_inc(taken) : stripe_chunks;
        if (ticket < stripe_chunks)
            return stripe * stripe_chunks + ticket;
    }
    return COOP__NO_CHUNK;
}

// A chunk for a row's items from `first` on. The group's own stripe is tried outside the loop,
// after which a GPU's lanes may stay apart.
static inline uint coop__next_chunk(global coop__ragged_state *state, coop__ragged_shape shape,
                                    uint row, uint first) {
    if (first >= COOP__LONGEST_ROW)
        return COOP__NO_CHUNK;
    uint stripe = coop__own_stripe(COOP__RAGGED_STRIPES), chunks = COOP__STRIPE_CHUNKS(shape);
    uint ticket = atomic_inc(&state->stripes[stripe].taken);
    uint extra =
        ticket < chunks ? stripe * chunks + ticket : coop__chunk_from_others(state, chunks, stripe);
    if (extra != COOP__NO_CHUNK)
        coop__extra_chunks(state, shape)[extra] = (coop__extra_chunk){row, first};
    uint chunk = extra == COOP__NO_CHUNK ? extra : COOP__ROWS(shape) + extra;
    return coop__last_chunks(state, shape)[row] = chunk;
}

static inline uint coop__last_chunk(global coop__ragged_state *state, coop__ragged_shape shape,
                                    uint row, uint length) {
    return length <= 1u << COOP__CHUNK_SHIFT(shape) ? row : coop__last_chunks(state, shape)[row];
}

// An item's index among those of all chunks, or ULONG_MAX if there was no room for it.
static inline ulong coop__item_index(coop__ragged_shape shape, uint chunk, uint place) {
    uint items = 1u << COOP__CHUNK_SHIFT(shape);
    return chunk == COOP__NO_CHUNK ? ULONG_MAX : (ulong)chunk * items + (place & (items - 1));
}

// Counts one more item of a row that this work-item owns, and gives its index.
static inline ulong coop__ragged_next(global coop__ragged_state *state, coop__ragged_shape shape,
                                      uint row) {
    uint length = coop__row_lengths(state)[row];
    if (length >= COOP__LONGEST_ROW) {
        if (length == COOP__IS_OPEN)
            coop__report(&state->status, COOP__RAGGED_OPEN_ROW, row);
        return ULONG_MAX;
    }
    coop__row_lengths(state)[row] = length + 1;
    uint chunk = coop__last_chunk(state, shape, row, length);
    if (length != 0 && length % (1u << COOP__CHUNK_SHIFT(shape)) == 0 && chunk != COOP__NO_CHUNK)
        chunk = coop__next_chunk(state, shape, row, length);
    return coop__item_index(shape, chunk, length);
}

// ---- Open rows, whose length and latest items stay in private memory

typedef struct {
    uint coop__length;
    uint coop__room;    // in the row's chunks so far; 0 once there is none to write to
    ulong coop__origin; // added to a place in the last chunk, it gives an item's index
    uint coop__row;     // COOP__NO_CHUNK unless it is open
} coop__open_row;

// The next push then completes a batch that has no room, and is reported.
COOP__INLINE void coop__row_shut(coop__open_row *open, uint batch) {
    open->coop__length = batch - 1;
    open->coop__room = open->coop__origin = 0;
    open->coop__row = COOP__NO_CHUNK;
}

// Goes on in `chunk`, which holds the items from `first` on.
COOP__INLINE void coop__row_enter(coop__ragged_shape shape, coop__open_row *open, uint chunk,
                                  uint first) {
    open->coop__room = chunk == COOP__NO_CHUNK ? 0 : first + (1u << COOP__CHUNK_SHIFT(shape));
    open->coop__origin = ((ulong)chunk << COOP__CHUNK_SHIFT(shape)) - first;
}

COOP__INLINE void coop__row_open(global coop__ragged_state *state, coop__ragged_shape shape,
                                 coop__open_row *open, uint batch, ulong row) {
    coop__row_shut(open, batch);
    if (!coop__ragged_take(state, shape, row))
        return;
    uint length = coop__row_lengths(state)[row];
    if (length == COOP__IS_OPEN) {
        coop__report(&state->status, COOP__RAGGED_OPEN_ROW, row);
        return;
    }
    coop__row_lengths(state)[row] = COOP__IS_OPEN;
    open->coop__length = length;
    open->coop__row = (uint)row;
    coop__row_enter(shape, open, coop__last_chunk(state, shape, (uint)row, length),
                    sub_sat(length, 1u) & UINT_MAX << COOP__CHUNK_SHIFT(shape));
}

// Whether the row's last item has a place. It takes a chunk for that if need be.
COOP__INLINE bool coop__row_has_room(global coop__ragged_state *state, coop__ragged_shape shape,
                                     coop__open_row *open) {
    if (open->coop__length <= open->coop__room)
        return true;
    if (open->coop__row == COOP__NO_CHUNK)
        coop__report(&state->status, COOP__RAGGED_CLOSED_ROW, 0);
    open->coop__length = min(open->coop__length, COOP__LONGEST_ROW);
    if (open->coop__room != 0)
        coop__row_enter(shape, open,
                        coop__next_chunk(state, shape, open->coop__row, open->coop__room),
                        open->coop__room);
    return open->coop__room != 0;
}

COOP__INLINE void coop__row_close(global coop__ragged_state *state, coop__open_row *open,
                                  uint batch) {
    coop__row_lengths(state)[open->coop__row] = open->coop__length;
    coop__row_shut(open, batch);
}
