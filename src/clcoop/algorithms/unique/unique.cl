// The kernels of unique, which finds the runs of equal items once they are sorted.
#include "../runs/runs.cl"

// A result that was not asked for is null.
#define RESULT_LIST(type, name) global type *name, global coop__length *name##_length

COOP__INLINE void set_length(global coop__length *length, ulong total) {
    if (length)
        length->total = total;
}

// It copies the distinct items only if they are words. The item at each of `places` gets that one
// of `numbers` as its inverse.
kernel void describe_runs(global const coop__length *length, ulong most,
                          global const coop__length *run_count, global const KEY_WORD *sorted,
                          global const op_value *starts, global const op_value *order,
                          global const op_value *places, global const op_value *numbers,
                          global long *inverse, RESULT_LIST(KEY_WORD, distinct),
                          RESULT_LIST(long, first_indices), RESULT_LIST(long, counts)) {
    ulong first = get_group_id(0) * (ulong)get_local_size(0) + get_local_id(0);
    ulong runs = run_count->total;
    if (first == 0) {
        set_length(distinct_length, runs);
        set_length(first_indices_length, runs);
        set_length(counts_length, runs);
    }
    for (ulong own = first; own < runs; own += get_num_groups(0) * (ulong)get_local_size(0)) {
#if KEY_BYTES
        distinct[own] = sorted[starts[own]];
#endif
        if (first_indices)
            first_indices[own] = order[starts[own]];
        if (counts)
            counts[own] = starts[own + 1] - starts[own];
    }
    // There is a work-item for each, so that all the groups under way share few windows.
    if (inverse && first < size_of(length, most))
        inverse[places[first]] = numbers[first];
}
