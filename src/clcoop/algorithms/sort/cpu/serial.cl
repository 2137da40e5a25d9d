// The CPU's sort. A core sorts a segment by itself, in its cache. One long segment is first shared
// out among buckets of about equal size, which are then segments.
//
// A segment takes radix passes over only as many of its highest bits as tell most items apart, and
// an insertion sort for the rest. If that takes too long, it gets passes over all of its bits.
#include "generated.h"
#include "../job.cl"
#include "../bounds.cl"

#define INSERTED_ITEMS 24 // shorter segments need no pass
#define SPARE_BITS 4      // beyond those that count the items, so one in 16 has a tie to break
#define MOVES_PER_ITEM 4  // after which an insertion sort gives up

#define FOR_EACH_IN_TURN(index, start, end)                                                        \
    _Pragma("clang loop vectorize(disable) unroll_count(4)") for (ulong index = start;             \
                                                                  index < end; index++)

COOP__INLINE void move_item(const columns *from, ulong index, const columns *to, ulong target) {
    *keys_at(&to->keys, target) = *keys_at(&from->keys, index);
    if (HAS_VALUES)
        *values_at(&to->values, target) = *values_at(&from->values, index);
}

// A segment's keys, counted from the lowest. Floats of one sign are in the order of their bits, or
// in its reverse, which is quicker to work out.
typedef struct {
    bool is_by_bits; // a constant
    sort_key flip, lowest;
} segment_order;

COOP__INLINE sort_key key_by(segment_order order, KEY_WORD item) {
    return ((order.is_by_bits ? item : key_of(item)) ^ order.flip) - order.lowest;
}

// A pass takes `bits` bits at `shift`, and counts as many above those for the next.
COOP__INLINE void radix_pass(segment_order order, columns from, columns to, ulong start, ulong end,
                             uint shift, uint bits, ulong *targets, ulong *next_counts,
                             bool is_last) {
    uint mask = (1u << bits) - 1;
    for (ulong digit = 0, target = start; digit <= mask; digit++) {
        targets[digit] = target;
        target += next_counts[digit];
        next_counts[digit] = 0;
    }
    FOR_EACH_IN_TURN (index, start, end) {
        KEY_WORD item = *keys_at(&from.keys, index);
        sort_key digits = key_by(order, item) >> shift;
        ulong target = targets[digits & mask]++;
        if (!is_last)
            next_counts[digits >> bits & mask]++;
        *keys_at(&to.keys, target) = item;
        if (HAS_VALUES)
            *values_at(&to.values, target) = *values_at(&from.values, index);
    }
}

// Sorts by the keys' bits from `shift` up to `end_bit`.
COOP__INLINE void radix_sort(const sort_job *job, segment_order order, ulong start, ulong end,
                             uint shift, uint end_bit, uint most_bits) {
    ulong targets[1 << DIGIT_BITS], counts[1 << DIGIT_BITS];
    uint passes = (end_bit - shift + most_bits - 1) / most_bits;
    if (passes == 0)
        return;
    uint bits = (end_bit - shift + passes - 1) / passes, mask = (1u << bits) - 1;
    for (uint digit = 0; digit <= mask; digit++)
        counts[digit] = 0;
    FOR_EACH_IN_TURN (index, start, end)
        counts[key_by(order, *keys_at(&job->sorted.keys, index)) >> shift & mask]++;
    columns from = job->sorted, to = job->spare;
    bool ends_in_spare = true;
    for (; shift + bits < end_bit; shift += bits, ends_in_spare = !ends_in_spare) {
        radix_pass(order, from, to, start, end, shift, bits, targets, counts, false);
        columns written = to;
        to = from;
        from = written;
    }
    radix_pass(order, from, to, start, end, shift, bits, targets, counts, true);
    for (ulong index = start; index < end && ends_in_spare; index++)
        move_item(&job->spare, index, &job->sorted, index);
}

// Returns false if it gives up, with equal keys still in their first order.
COOP__INLINE bool insertion_sort(const columns *items, segment_order order, ulong start, ulong end,
                                 long most_moves) {
    sort_key highest = 0;
    for (ulong next = start; next < end; next++) {
        KEY_WORD item = *keys_at(&items->keys, next);
        sort_key key = key_by(order, item);
        if (key >= highest) {
            highest = key;
            continue;
        }
        VALUE_WORD value = HAS_VALUES ? *values_at(&items->values, next) : 0;
        ulong hole = next;
        for (; hole > start && key_by(order, *keys_at(&items->keys, hole - 1)) > key; hole--)
            move_item(items, hole - 1, items, hole);
        *keys_at(&items->keys, hole) = item;
        if (HAS_VALUES)
            *values_at(&items->values, hole) = value;
        if ((most_moves -= next - hole) < 0)
            return false;
    }
    return true;
}

// For keys of `all_bits` bits.
COOP__INLINE void sort_by(const sort_job *job, segment_order order, ulong start, ulong end,
                          uint all_bits) {
    uint length_bits = bit_length(end - start - 1);
    uint most_bits = clamp(length_bits, 4u, (uint)DIGIT_BITS);
    uint passes = (length_bits + SPARE_BITS + most_bits - 1) / most_bits;
    bool is_short = end - start < INSERTED_ITEMS;
    uint first_bit = is_short ? all_bits : sub_sat(all_bits, passes * most_bits);
    long most_moves = is_short ? LONG_MAX : MOVES_PER_ITEM * (end - start);
    for (bool is_sorted = false; !is_sorted; first_bit = 0) {
        radix_sort(job, order, start, end, first_bit, all_bits, most_bits);
        is_sorted = first_bit == 0 || insertion_sort(&job->sorted, order, start, end, most_moves);
    }
}

COOP__INLINE bool is_in_order(const sort_job *job, ulong start, ulong end) {
    for (ulong index = start + 1; index < end; index++)
        if (key_in(job, *keys_at(&job->sorted.keys, index)) <
            key_in(job, *keys_at(&job->sorted.keys, index - 1)))
            return false;
    return true;
}

COOP__INLINE key_bounds bounds_by(const sort_job *job, segment_order order, ulong start,
                                  ulong end) {
    key_bounds bounds = no_bounds();
    FOR_EACH_IN_TURN (index, start, end)
        bounds = widened(bounds, key_by(order, *keys_at(&job->sorted.keys, index)));
    return bounds;
}

// Returns false, and does nothing, unless they are floats of one sign and none is a NaN.
COOP__INLINE bool sort_by_bits(const sort_job *job, ulong start, ulong end) {
#if IS_FLOAT
    segment_order order = {true, 0, 0};
    key_bounds bounds = bounds_by(job, order, start, end);
    if ((bounds.low ^ bounds.high) >= SIGN_KEY || key_of(bounds.high) == NAN_KEY(KEY_BYTES))
        return false;
    order.flip = key_flip(job) ^ (bounds.low >= SIGN_KEY ? LAST_KEY : 0);
    order.lowest = min(bounds.low ^ order.flip, bounds.high ^ order.flip);
    sort_by(job, order, start, end, bit_length(bounds.high - bounds.low));
#endif
    return IS_FLOAT;
}

COOP__INLINE void sort_segment(const sort_job *job, ulong start, ulong end) {
    for (ulong index = start; index < end; index++)
        *keys_at(&job->sorted.keys, index) = *keys_at(&job->source.keys, index);
    for (ulong index = start; index < end && HAS_VALUES; index++)
        *values_at(&job->sorted.values, index) = source_value(job, index, start);
    if (!is_in_order(job, start, end) && !sort_by_bits(job, start, end)) {
        segment_order order = {false, key_flip(job), 0};
        key_bounds bounds = bounds_by(job, order, start, end);
        order.lowest = bounds.low;
        sort_by(job, order, start, end, bit_length(bounds.high - bounds.low));
    }
    for (ulong index = start; index < end && HAS_INDICES; index++) // each widens where it lies
        store_final_value(job, index, *values_at(&job->sorted.values, index));
}

// A group takes the segments that start in its window of the items.
SCALAR_KERNEL sort_segments(SORT_PARAMETERS, ulong window_items) {
    sort_job job = SORT_JOB;
    if (SHARES_OUT) { // which has left the items there, with their indices
        job.source = job.spare;
        job.flags &= ~SOURCE_IS_UNNUMBERED;
    }
    ulong first = get_group_id(0) * window_items,
          end = min(first + window_items, job.segments.size);
    if (first >= end)
        return;
    for (ulong segment = first_segment_from(&job.segments, first);; segment++) {
        ulong start = segment_start(&job.segments, segment);
        if (start >= end)
            return;
        if (segment_start(&job.segments, segment + 1) > start)
            sort_segment(&job, start, segment_start(&job.segments, segment + 1));
    }
}

#if SHARES_OUT
#include "buckets.cl"
#endif
