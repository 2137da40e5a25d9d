// Fills bins on a CPU, without atomics. Each span of the keys has its own copy of the totals. Where
// those would take too much memory, several work-items read one span, and each keeps a range of
// bins.
//
// A total has PARTS parts. They take keys in turn, so that equal keys do not wait for each other,
// or with IS_COMPENSATED they are a sum and its rounding error. A count's parts are single bytes,
// so that many fit the cache. One that wraps around leaves its bin in a list of carries.
#include "generated.h"
#include "values.cl"

#define BLOCK_KEYS (HAS_EDGES ? 32u : 8u)
#define BIN_WORDS (WIDTH * PARTS)
#define NO_BIN UINT_MAX

COOP__INLINE void add_to(global total_part *parts, uint turn, total_value value) {
#if IS_COMPENSATED // Knuth's two-sum
    total_value earlier = parts[0], sum = earlier + value, added = sum - earlier;
    total_value error = (earlier - (sum - added)) + (value - added);
    parts[0] = sum;
    parts[1] += error == error ? error : 0;
#else
    parts[turn % PARTS] = total_combine(parts[turn % PARTS], value);
#endif
}

typedef struct {
    global total_part *totals;
    global uint *next_carry;
    x_view values;
    uint first, count; // its range of the bins
    uint spare; // the bin that takes all other keys, where a branch would often be mispredicted
    bool has_bad_key;
} bin_keeper;

// `repeats` is for counts: so many equal keys come together.
COOP__INLINE void take_key(bin_keeper *keeper, const key_list *list, ulong index, uint turn,
                           uint bin, uchar repeats) {
    if (HAS_RANGES | HAS_EDGES) {
        keeper->has_bad_key |= bin >= list->bins;
        bin = bin - keeper->first < keeper->count ? bin : keeper->spare;
    } else if (bin >= list->bins) {
        keeper->has_bad_key = true;
        return;
    }
#if HAS_VALUES
    for (uint item = 0; item < WIDTH; item++)
        add_to(keeper->totals + (bin * (ulong)WIDTH + item) * PARTS, turn,
               amount_of(*x_at(&keeper->values, index * WIDTH + item)));
#else
    uchar count = keeper->totals[bin * (ulong)PARTS + turn % PARTS] += repeats;
    if (!COOP__IS_LIKELY(count >= repeats) && bin < list->bins)
        *keeper->next_carry++ = bin;
#endif
}

COOP__INLINE bool are_equal(const uint *bins) {
    if (COOP__IS_LIKELY(bins[0] != bins[BLOCK_KEYS - 1]))
        return false;
    uint differences = 0;
#pragma unroll
    for (uint place = 1; place < BLOCK_KEYS - 1; place++)
        differences |= bins[place] ^ bins[0];
    return !differences;
}

COOP__INLINE void take_block(bin_keeper *keeper, const key_list *list, ulong first,
                             const uint *bins) {
    if ((!HAS_VALUES & (PARTS == 1)) && are_equal(bins)) { // each would wait for the last
        take_key(keeper, list, first, 0, bins[0], BLOCK_KEYS);
        return;
    }
#pragma unroll 8
    for (uint place = 0; place < BLOCK_KEYS; place++)
        take_key(keeper, list, first + place, place, bins[place], 1);
}

#if HAS_EDGES
#include "cpu_edges.cl"
#else
typedef uint cell_table;
#define make_table(list, room, cells) 0

// Some CPUs let no load pass a store whose address is unknown. So a block's keys are loaded first.
COOP__INLINE void find_bins(const key_list *list, const cell_table *table, ulong first,
                            uint *bins) {
#pragma unroll
    for (uint place = 0; place < BLOCK_KEYS; place++)
        bins[place] = bin_of(list, *keys_at(&list->keys, first + place));
}
#endif

// A copy has `copy_bins`: its own, and then SPARE_BINS for each of the `ranges`. A group's list of
// carries has `list_words`, and ends with NO_BIN.
SCALAR_KERNEL fill_bins(KEY_PARAMETERS, VIEW_PARAMETERS(x), global total_part *totals, uint ranges,
                        ulong copy_bins, global uint *carries, ulong list_words,
                        global uint *tables, uint cells) {
    const key_list list = KEY_LIST;

    ulong span = get_group_id(0) / ranges, spans = get_num_groups(0) / ranges;
    ulong number = get_group_id(0) % ranges;
    uint first_bin = (uint)(bin_count * number / ranges),
         end_bin = (uint)(bin_count * (number + 1) / ranges);
    totals += span * copy_bins * BIN_WORDS;
    bin_keeper keeper = {totals,
                         carries + get_group_id(0) * list_words,
                         VIEW_OF(x),
                         first_bin,
                         end_bin - first_bin,
                         bin_count + (uint)number * SPARE_BINS,
                         false};
    for (ulong word = first_bin * (ulong)BIN_WORDS; word < end_bin * (ulong)BIN_WORDS; word++)
        totals[word] = total_identity();
    for (uint word = 0; word < BIN_WORDS; word++)
        totals[keeper.spare * (ulong)BIN_WORDS + word] = total_identity();

    const cell_table table = make_table(&list, tables + get_group_id(0) * (cells + 1), cells);
    ulong index = list.size * span / spans, end = list.size * (span + 1) / spans;
    for (; index + BLOCK_KEYS <= end; index += BLOCK_KEYS) {
        uint bins[BLOCK_KEYS];
        find_bins(&list, &table, index, bins);
        take_block(&keeper, &list, index, bins);
    }
    for (; index < end; index++)
        take_key(&keeper, &list, index, 0, bin_of(&list, *keys_at(&list.keys, index)), 1);
    if (!HAS_VALUES)
        *keeper.next_carry = NO_BIN;
    if (keeper.has_bad_key)
        note_bad_key(&list);
}

#if !HAS_VALUES
// To follow write_totals.
SCALAR_KERNEL add_carries(global const uint *carries, uint lists, ulong list_words,
                          VIEW_PARAMETERS(out)) {
    const out_view counts = VIEW_OF(out);
    for (uint number = 0; number < lists; number++)
        for (global const uint *bin = carries + number * list_words; *bin != NO_BIN; bin++)
            *out_at(&counts, *bin) += UCHAR_MAX + 1;
}
#endif
