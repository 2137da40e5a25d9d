// The kernels behind Ragged. Items are copied in WORDs, whose size divides theirs.
#include "generated.h"
#include <clcoop/ragged.h>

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
#if CLUSTER == 1
    for (uint word = 0; word < words; word++)
        to[word] = from[word];
#else
    for (uint first = member; first < words; first += DEPTH * CLUSTER) {
        WORD loaded[DEPTH];
#pragma unroll
        for (uint turn = 0; turn < DEPTH; turn++)
            loaded[turn] = first + turn * CLUSTER < words ? from[first + turn * CLUSTER] : (WORD)0;
#pragma unroll
        for (uint turn = 0; turn < DEPTH; turn++)
            if (first + turn * CLUSTER < words)
                to[first + turn * CLUSTER] = loaded[turn];
    }
#endif
}

// What the host reads. Field by field, since a copy of the whole goes through private memory.
static inline void copy_status(global coop__status *to, global coop__status *from, long total) {
    to->length.total = total;
    to->inherited = from->inherited;
    to->faults = from->faults;
    for (uint fault = 0; fault <= COOP__RAGGED_OPEN_ROW; fault++)
        to->culprits[fault] = from->culprits[fault];
}

// Each CLUSTER of work-items copies SPAN chunks to their places, if there is `room` for all items.
kernel void gather(global const WORD *items, global coop__ragged_state *state,
                   coop__ragged_shape shape, uint chunks, uint item_words, long room,
                   global const long *offsets, global WORD *values, global coop__status *status) {
    long total = offsets[COOP__ROWS(shape)];
    if (get_global_id(0) == 0)
        copy_status(status, &state->status, total);
    if (total > room)
        return;
    ulong cluster = get_global_id(0) / CLUSTER, end = min((cluster + 1) * SPAN, (ulong)chunks);
    for (ulong chunk = cluster * SPAN; chunk < end; chunk++) {
        coop__extra_chunk place = place_of(state, shape, (uint)chunk);
        if (place.row == COOP__NO_CHUNK)
            continue;
        long first = offsets[place.row] + place.first;
        uint count = (uint)min(offsets[place.row + 1] - first, 1l << COOP__CHUNK_SHIFT(shape));
        copy_share(values + first * item_words,
                   items + (chunk << COOP__CHUNK_SHIFT(shape)) * item_words, count * item_words,
                   get_global_id(0) % CLUSTER);
    }
}
