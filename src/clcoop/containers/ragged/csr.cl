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

// The states of the two lists of Ragged.lists, from the `status` that gather has written. An open
// row makes the total huge, so that is no capacity to ask for.
kernel void describe_lists(global const coop__status *status, uint rows, ulong capacity,
                           global coop__length *offsets, global coop__length *values) {
    ulong total = status->length.total, needed = status->inherited.needed;
    uint was_full = status->faults & 1u << COOP__RAGGED_WAS_FULL;
    bool is_misused = status->faults != was_full || total >= COOP__IS_OPEN;
    bool is_full = was_full || total > capacity;
    uint faults = status->inherited.faults | (is_misused || is_full ? COOP__ERROR_INHERITED : 0);
    needed = is_misused ? 0 : is_full && !needed ? total : needed;
    *offsets = (coop__length){faults ? 0 : rows + 1ul, {needed, faults, 0}, 0};
    *values = (coop__length){faults ? 0 : total, {needed, faults, 0}, 0};
}

// Takes chunks for a row's items as pushes would, so there are enough.
static inline void fill_row(global WORD *items, global coop__ragged_state *state,
                            coop__ragged_shape shape, uint item_words, uint row,
                            global const WORD *values, uint length) {
    uint chunk_items = 1u << COOP__CHUNK_SHIFT(shape);
    for (uint first = 0; first < length; first += chunk_items) {
        uint chunk = first == 0 ? row : coop__next_chunk(state, shape, row, first);
        global WORD *to = items + coop__item_index(shape, chunk, 0) * item_words;
        for (uint word = 0; word < min(length - first, chunk_items) * item_words; word++)
            to[word] = values[(ulong)first * item_words + word];
    }
}

// Each work-item copies SPAN rows from CSR to an empty Ragged. If they had overflowed the `old`
// one, there are no values. They then keep their lengths, and later pushes find no chunk.
kernel void scatter(global coop__ragged_state *old, long old_capacity, global const long *offsets,
                    global const WORD *values, global WORD *items, global coop__ragged_state *state,
                    coop__ragged_shape shape, uint item_words) {
    bool was_full = offsets[COOP__ROWS(shape)] > old_capacity;
    if (get_global_id(0) == 0) {
        copy_status(&state->status, &old->status, 0);
        state->status.faults |= (uint)was_full << COOP__RAGGED_WAS_FULL;
    }
    ulong first = get_global_id(0) * SPAN, end = min(first + SPAN, (ulong)COOP__ROWS(shape));
    for (ulong row = first; row < end; row++) {
        uint length = coop__row_lengths(state)[row] = coop__row_lengths(old)[row];
        coop__last_chunks(state, shape)[row] = COOP__NO_CHUNK;
        if (!was_full)
            fill_row(items, state, shape, item_words, (uint)row, values + offsets[row] * item_words,
                     length);
    }
}
