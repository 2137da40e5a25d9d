// Fills bins on a CPU, without atomics. Each span of the keys has its own copy of the totals. Where
// those would take too much memory, several work-items read one span, and each keeps a range of
// bins.
//
// A total has PARTS parts. They take keys in turn, so that equal keys do not wait for each other,
// or with IS_COMPENSATED they are a sum and its rounding error.
#include "generated.h"
#include "values.cl"

#define BLOCK_KEYS (HAS_EDGES ? 32u : 8u)
#define BIN_WORDS (WIDTH * PARTS)

COOP__INLINE void add_to(global total_value *parts, uint turn, total_value value) {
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
    global total_value *totals;
    x_view values;
    uint first, count; // its range of the bins
    uint spare; // the bin that takes all other keys, where a branch would often be mispredicted
} bin_keeper;

COOP__INLINE void take_key(const bin_keeper *keeper, const key_list *list, ulong index, uint turn,
                           uint bin, bool *is_bad) {
    if (HAS_RANGES | HAS_EDGES) {
        *is_bad |= bin >= list->bins;
        bin = bin - keeper->first < keeper->count ? bin : keeper->spare;
    } else if (bin >= list->bins) {
        *is_bad = true;
        return;
    }
    for (uint item = 0; item < WIDTH; item++)
        add_to(keeper->totals + (bin * (ulong)WIDTH + item) * PARTS, turn,
               amount_of(*x_at(&keeper->values, index * WIDTH + item)));
}

#if HAS_EDGES
typedef struct {
    uint8 low, high;
} bin_guesses;

DEFINE_GUESS(guess_intervals, bin_guesses, 8)

// The searches of a block take their steps together, so that none waits for its own last.
COOP__INLINE void find_bins(const key_list *list, ulong first, uint *bins) {
    edge_value values[BLOCK_KEYS];
    uint highs[BLOCK_KEYS];
    uint8 doubts = 0;
#pragma unroll
    for (uint place = 0; place < BLOCK_KEYS; place++)
        values[place] = EDGE_VALUE_OF(*keys_at(&list->keys, first + place));
#pragma unroll
    for (uint part = 0; part < BLOCK_KEYS / 8; part++) {
        bin_guesses guesses = guess_intervals(&list->guide, vload8(part, values), list->bins);
        vstore8(guesses.low, part, bins);
        vstore8(guesses.high, part, highs);
        doubts |= guesses.high - guesses.low;
    }
    uint4 halves = doubts.lo | doubts.hi;
    for (uint step = 0x80000000UL >> clz(halves.x | halves.y | halves.z | halves.w); step;
         step /= 2) {
#pragma unroll 8
        for (uint place = 0; place < BLOCK_KEYS; place++) {
            uint next = min(bins[place] + step, highs[place]);
            bool is_reached = list->edges[min(next, list->guide.last_bin)] <= values[place];
            bins[place] += (next - bins[place]) * is_reached;
        }
    }
}
#else
// Some CPUs let no load pass a store whose address is unknown. So a block's keys are loaded first.
COOP__INLINE void find_bins(const key_list *list, ulong first, uint *bins) {
#pragma unroll
    for (uint place = 0; place < BLOCK_KEYS; place++)
        bins[place] = bin_of(list, *keys_at(&list->keys, first + place));
}
#endif

// A copy has `copy_bins`: its own, and then SPARE_BINS for each of the `ranges`.
SCALAR_KERNEL fill_bins(KEY_PARAMETERS, VIEW_PARAMETERS(x), global total_value *totals, uint ranges,
                        ulong copy_bins) {
    const key_list list = KEY_LIST;

    ulong span = get_group_id(0) / ranges, spans = get_num_groups(0) / ranges;
    ulong number = get_group_id(0) % ranges;
    uint first_bin = (uint)(bin_count * number / ranges),
         end_bin = (uint)(bin_count * (number + 1) / ranges);
    totals += span * copy_bins * BIN_WORDS;
    const bin_keeper keeper = {totals, VIEW_OF(x), first_bin, end_bin - first_bin,
                               bin_count + (uint)number * SPARE_BINS};
    for (ulong word = first_bin * (ulong)BIN_WORDS; word < end_bin * (ulong)BIN_WORDS; word++)
        totals[word] = total_identity();
    for (uint word = 0; word < BIN_WORDS; word++)
        totals[keeper.spare * (ulong)BIN_WORDS + word] = total_identity();

    bool is_bad = false;
    ulong index = list.size * span / spans, end = list.size * (span + 1) / spans;
    for (; index + BLOCK_KEYS <= end; index += BLOCK_KEYS) {
        uint bins[BLOCK_KEYS];
        find_bins(&list, index, bins);
#pragma unroll 8
        for (uint place = 0; place < BLOCK_KEYS; place++)
            take_key(&keeper, &list, index + place, place, bins[place], &is_bad);
    }
    for (; index < end; index++)
        take_key(&keeper, &list, index, 0, bin_of(&list, *keys_at(&list.keys, index)), &is_bad);
    if (is_bad)
        note_bad_key(&list);
}
