// The CPU's sort. A core sorts a segment by itself, in its cache. One long segment is first shared
// out among buckets of about equal size, which are then segments.
//
// A segment takes radix passes over only as many of its highest bits as tell most items apart, and
// an insertion sort for the rest. If that takes too long, it gets passes over all of its bits.
#include "generated.h"
#include "job.cl"
#include "bounds.cl"

#define INSERTED_ITEMS 24 // shorter segments need no pass
#define SPARE_BITS 4      // beyond those that count the items, so one in 16 has a tie to break
#define MOVES_PER_ITEM 4  // after which an insertion sort gives up

COOP__INLINE void move_item(const columns *from, ulong index, const columns *to, ulong target) {
    *keys_at(&to->keys, target) = *keys_at(&from->keys, index);
    if (HAS_VALUES)
        *values_at(&to->values, target) = *values_at(&from->values, index);
}

// One pass by the digit of `bits` bits at `shift`. Returns false, and moves nothing, if all share
// it.
COOP__INLINE bool radix_pass(const sort_job *job, columns from, columns to, ulong start, ulong end,
                             sort_key lowest, uint shift, uint bits) {
    ulong targets[1 << DIGIT_BITS];
    uint mask = (1u << bits) - 1;
#define DIGIT_AT(index) ((key_in(job, *keys_at(&from.keys, index)) - lowest) >> shift & mask)
    for (uint digit = 0; digit <= mask; digit++)
        targets[digit] = 0;
#pragma clang loop vectorize(disable) unroll_count(4)
    for (ulong index = start; index < end; index++)
        targets[DIGIT_AT(index)]++;
    if (targets[DIGIT_AT(start)] == end - start)
        return false;
    for (ulong digit = 0, target = start; digit <= mask; digit++) {
        ulong count = targets[digit];
        targets[digit] = target;
        target += count;
    }
#pragma clang loop vectorize(disable) unroll_count(4)
    for (ulong index = start; index < end; index++)
        move_item(&from, index, &to, targets[DIGIT_AT(index)]++);
    return true;
}

// Sorts by the keys' distances from the lowest, from `first_bit` up to `end_bit`.
COOP__INLINE void radix_sort(const sort_job *job, ulong start, ulong end, sort_key lowest,
                             uint first_bit, uint end_bit, uint most_bits) {
    bool is_in_spare = false;
    for (uint passes = (end_bit - first_bit + most_bits - 1) / most_bits; passes > 0; passes--) {
        uint bits = (end_bit - first_bit) / passes;
        columns from = job->sorted, to = job->spare;
        if (is_in_spare) {
            from = job->spare;
            to = job->sorted;
        }
        is_in_spare ^= radix_pass(job, from, to, start, end, lowest, first_bit, bits);
        first_bit += bits;
    }
    for (ulong index = start; index < end && is_in_spare; index++)
        move_item(&job->spare, index, &job->sorted, index);
}

// Returns false if it gives up, with equal keys still in their first order.
COOP__INLINE bool insertion_sort(const sort_job *job, ulong start, ulong end, long most_moves) {
    const columns *sorted = &job->sorted;
    sort_key highest = 0;
    for (ulong next = start; next < end; next++) {
        KEY_WORD item = *keys_at(&sorted->keys, next);
        sort_key key = key_in(job, item);
        if (key >= highest) {
            highest = key;
            continue;
        }
        VALUE_WORD value = HAS_VALUES ? *values_at(&sorted->values, next) : 0;
        ulong hole = next;
        for (; hole > start && key_in(job, *keys_at(&sorted->keys, hole - 1)) > key; hole--)
            move_item(sorted, hole - 1, sorted, hole);
        *keys_at(&sorted->keys, hole) = item;
        if (HAS_VALUES)
            *values_at(&sorted->values, hole) = value;
        if ((most_moves -= next - hole) < 0)
            return false;
    }
    return true;
}

// Copies a segment from the source, and returns its bounds, or none if it is in order.
COOP__INLINE key_bounds fetch_segment(const sort_job *job, ulong start, ulong end) {
    key_bounds bounds = widened(no_bounds(), key_in(job, *keys_at(&job->source.keys, start)));
    uint falls = 0;
    for (ulong index = start + 1; index < end; index++) {
        sort_key key = key_in(job, *keys_at(&job->source.keys, index));
        falls |= key < key_in(job, *keys_at(&job->source.keys, index - 1));
        bounds = widened(bounds, key);
    }
    for (ulong index = start; index < end; index++)
        *keys_at(&job->sorted.keys, index) = *keys_at(&job->source.keys, index);
    for (ulong index = start; index < end && HAS_VALUES; index++)
        *values_at(&job->sorted.values, index) = source_value(job, index, start);
    return falls ? bounds : no_bounds();
}

COOP__INLINE void sort_segment(const sort_job *job, ulong start, ulong end) {
    key_bounds bounds = fetch_segment(job, start, end);
    uint all_bits = bit_length(bounds.high - bounds.low), length_bits = bit_length(end - start - 1);
    uint most_bits = clamp(length_bits, 4u, (uint)DIGIT_BITS);
    uint passes = (length_bits + SPARE_BITS + most_bits - 1) / most_bits;
    bool is_short = end - start < INSERTED_ITEMS;
    uint first_bit = is_short ? all_bits : sub_sat(all_bits, passes * most_bits);
    long most_moves = is_short ? LONG_MAX : MOVES_PER_ITEM * (end - start);
    for (bool is_sorted = bounds.low > bounds.high; !is_sorted; first_bit = 0) {
        radix_sort(job, start, end, bounds.low, first_bit, all_bits, most_bits);
        is_sorted = first_bit == 0 || insertion_sort(job, start, end, most_moves);
    }
    for (ulong index = start; index < end && HAS_INDICES; index++) // each widens where it lies
        store_final_value(job, index, *values_at(&job->sorted.values, index));
}

// A group takes the segments that start in its window of the items.
SCALAR_KERNEL sort_segments(SORT_PARAMETERS, ulong window_items) {
    const sort_job job = SORT_JOB;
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
