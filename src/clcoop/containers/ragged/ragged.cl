// The kernels behind Ragged. Items are copied in WORDs, whose size divides theirs.
#include <clcoop/private/ragged/state.h>

// A chunk's row and its place there. The row is COOP__NO_CHUNK if nobody has taken the chunk.
static inline coop__extra_chunk place_of(global coop__ragged_state *state, coop__ragged_shape shape,
                                         uint chunk) {
    coop__extra_chunk place = {chunk, 0};
    if (chunk < COOP__ROWS(shape))
        return place;
    uint extra = chunk - COOP__ROWS(shape), stripe = extra / COOP__STRIPE_CHUNKS(shape);
    place.row = COOP__NO_CHUNK;
    if (extra % COOP__STRIPE_CHUNKS(shape) < state->stripes[stripe].taken)
        place = coop__extra_chunks(state, shape)[extra];
    return place;
}

// A GPU's lanes load several words before they store one.
static inline void copy_share(global WORD *restrict to, global const WORD *restrict from,
                              uint words, uint member) {
#if TEAM == 1
    for (uint word = 0; word < words; word++)
        to[word] = from[word];
#else
    for (uint first = member; first < words; first += DEPTH * TEAM) {
        WORD loaded[DEPTH];
#pragma unroll
        for (uint turn = 0; turn < DEPTH; turn++)
            loaded[turn] = first + turn * TEAM < words ? from[first + turn * TEAM] : (WORD)0;
#pragma unroll
        for (uint turn = 0; turn < DEPTH; turn++)
            if (first + turn * TEAM < words)
                to[first + turn * TEAM] = loaded[turn];
    }
#endif
}

// In the order of Status in ragged_layout.py.
static inline void copy_status(global ulong *status, global coop__ragged_state *state, long total) {
    status[0] = state->witness.inherited_faults;
    status[1] = state->witness.failed_list_needed.count;
    status[2] = state->faults;
    status[3] = state->culprits[COOP__RAGGED_BAD_ROW];
    status[4] = state->culprits[COOP__RAGGED_SHARED_ROW];
    status[5] = state->culprits[COOP__RAGGED_OPEN_ROW];
    status[6] = total;
}

// Each TEAM of work-items copies SPAN chunks to their places, if there is `room` for all items.
kernel void gather(global const WORD *items, global coop__ragged_state *state,
                   coop__ragged_shape shape, uint chunks, uint item_words, long room,
                   global const long *offsets, global WORD *values, global ulong *status) {
    long total = offsets[COOP__ROWS(shape)];
    if (get_global_id(0) == 0)
        copy_status(status, state, total);
    if (total > room)
        return;
    ulong team = get_global_id(0) / TEAM, end = min((team + 1) * SPAN, (ulong)chunks);
    for (ulong chunk = team * SPAN; chunk < end; chunk++) {
        coop__extra_chunk place = place_of(state, shape, (uint)chunk);
        if (place.row == COOP__NO_CHUNK)
            continue;
        long first = offsets[place.row] + place.first;
        uint count = (uint)min(offsets[place.row + 1] - first, 1l << COOP__CHUNK_SHIFT(shape));
        copy_share(values + first * item_words,
                   items + (chunk << COOP__CHUNK_SHIFT(shape)) * item_words, count * item_words,
                   get_global_id(0) % TEAM);
    }
}
