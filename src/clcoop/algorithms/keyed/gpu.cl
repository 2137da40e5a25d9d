// Fills bins on a GPU, with bins.h. Each group takes a span of the items, and has slots for a
// window of the bins. If those are too few, there are three ways:
//
//     several `windows`   each span is read by as many groups, and each leaves out the others' keys
//     IS_ORDERED          keys are in the order of their windows, so a group's moves with its span
//     neither             the other bins take global atomics
#include "generated.h"
#include "values.cl"

#define COOP_BINS_NAME window
#define COOP_BINS_TYPE TOTAL_TYPE
#define COOP_BINS_SLOTS SLOTS
#if !IS_SUM
#define COOP_BINS_OP total_combine
#define COOP_BINS_IDENTITY total_identity()
#elif !HAS_VALUES
#define COOP_BINS_COUNTER_BITS COUNTER_BITS
#endif
#include <clcoop/bins.h>

typedef struct {
    window_bins bins;
    uint first;   // the total that `bins` begins with
    uint highest; // of all the bins that this work-item has met
    uint latest;  // the total that it has a `pending` amount for
    amount pending;
} filler;

// Its number among those of `bins`.
COOP__INLINE uint total_for(filler *state, const key_list *list, ulong index, uint bin) {
    state->highest = max(state->highest, bin);
    if (WIDTH > 1)
        bin = bin < list->bins ? bin * WIDTH + (uint)(index % WIDTH) : UINT_MAX;
    return bin - state->first;
}

// Atomics on one slot take turns. So a work-item holds on to chunks of equal keys until it meets
// another, which makes sorted keys as quick as any.
COOP__INLINE void take_chunk(filler *state, const uint *totals, const amount *amounts) {
    bool are_equal = true;
    FOR_EACH_ITEM (item)
        are_equal &= totals[item] == totals[0];
    // A wave whose lanes take both ways pays for both.
    uint equal_lanes = (uint)popcount(coop_lane_ballot(are_equal));
    if (!are_equal | (4 * equal_lanes < WAVE_SIZE)) {
        FOR_EACH_ITEM (item)
            window_add(&state->bins, totals[item], amounts[item]);
        return;
    }
    if (totals[0] != state->latest) {
        window_add(&state->bins, state->latest, state->pending);
        state->latest = totals[0];
        state->pending = total_identity();
    }
    FOR_EACH_ITEM (item)
        state->pending = total_combine(state->pending, amounts[item]);
}

COOP__INLINE keys_chunk load_keys(const key_list *list, ulong first) {
#if WIDTH == 1
    return keys_load_chunk(&list->keys, first);
#else
    keys_chunk chunk;
    FOR_EACH_ITEM (item)
        chunk.items[item] = *keys_at(&list->keys, (first + item) / WIDTH);
    return chunk;
#endif
}

COOP__INLINE void bins_of_chunk(const key_list *list, keys_chunk keys, uint *bins) {
    bin_guess guesses[CHUNK_ITEMS];
    bool has_doubts = false;
    FOR_EACH_ITEM (item) {
        guesses[item] = guess_bin(list, keys.items[item]);
        bins[item] = guesses[item].low;
        has_doubts |= guesses[item].low != guesses[item].high;
    }
    if (has_doubts) {
        FOR_EACH_ITEM (item)
            bins[item] = settle_bin(list, keys.items[item], guesses[item]);
    }
}

COOP__INLINE void take_tile(filler *state, const key_list *list, const x_view *x, ulong tile) {
    ulong size = list->size * WIDTH;
    tile_share share = share_of(size, tile);
    if (!share.is_whole) {
        for (ulong index = tile * TILE_ITEMS + get_local_id(0); index < size; index += GROUP_SIZE) {
            uint bin = bin_of(list, *keys_at(&list->keys, index / WIDTH));
            window_add(&state->bins, total_for(state, list, index, bin),
                       amount_of(*x_at(x, index)));
        }
        return;
    }
    keys_chunk keys[TILE_ROWS];
    x_chunk values[TILE_ROWS];
    FOR_EACH_ROW (row) {
        keys[row] = load_keys(list, share.first + STEP_TO(row, 0));
        if (HAS_VALUES)
            values[row] = x_load_chunk(x, share.first + STEP_TO(row, 0));
    }
    FOR_EACH_ROW (row) {
        uint totals[CHUNK_ITEMS];
        amount amounts[CHUNK_ITEMS];
        bins_of_chunk(list, keys[row], totals);
        FOR_EACH_ITEM (item) {
            totals[item] = total_for(state, list, share.first + STEP_TO(row, item), totals[item]);
            amounts[item] = amount_of(values[row].items[item]);
        }
        take_chunk(state, totals, amounts);
    }
}

TILE_KERNEL fill_bins(KEY_PARAMETERS, VIEW_PARAMETERS(x), global total_value *totals,
                      uint windows) {
    COOP_LOCAL window_scratch scratch;
    const key_list list = KEY_LIST;
    const x_view values = VIEW_OF(x);
    if (!HAS_WINDOWS)
        windows = 1;
    uint first = (uint)get_group_id(0) % windows * SLOTS, count = bin_count * WIDTH - first;
    filler state = {
        window_open(&scratch, totals + first, windows > 1 ? min(count, (uint)SLOTS) : count), first,
        0, UINT_MAX, 0};
    ulong tiles = tile_count(list.size * WIDTH);
    ulong span = get_group_id(0) / windows, spans = get_num_groups(0) / windows;
    uint held = 0;
    for (ulong tile = tiles * span / spans; tile < tiles * (span + 1) / spans; tile++) {
#if IS_ORDERED // the window of the tile's middle key has most of them
        ulong middle = tile * TILE_ITEMS + tile_length(list.size, tile) / 2;
        uint wanted = bin_of(&list, *keys_at(&list.keys, middle)) / SLOTS * SLOTS;
        if (wanted != held)
            window_move(&state.bins, held = wanted);
#endif
        take_tile(&state, &list, &values, tile);
    }
    extra_barrier();
    window_add(&state.bins, state.latest, state.pending);
    window_flush(&state.bins);
    if (list.size && state.highest >= bin_count)
        note_bad_key(&list);
}

TILE_KERNEL clear_totals(global total_value *totals, ulong count, global coop__length *dirty) {
    if (get_global_id(0) == 0)
        zero_faults(dirty);
    FOR_EACH_INDEX (index, count)
        totals[index] = total_identity();
}
