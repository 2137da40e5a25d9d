// The kernels of unique, which finds the runs of equal items once they are sorted.
#include "../runs/runs.cl"

// Either result may be null.
SCALAR_KERNEL describe_runs(global const coop__length *run_count, global const op_value *starts,
                            global const op_value *order, global long *first_indices,
                            global long *counts) {
    FOR_EACH_INDEX (run, run_count->total) {
        if (first_indices)
            first_indices[run] = order[starts[run]];
        if (counts)
            counts[run] = starts[run + 1] - starts[run];
    }
}

kernel void scatter_numbers(global const coop__length *length, ulong most,
                            global const op_value *order, global const op_value *numbers,
                            global long *inverse) {
    // One each, so that all the groups under way share few windows.
    ulong index = get_group_id(0) * (ulong)get_local_size(0) + get_local_id(0);
    if (index < size_of(length, most))
        inverse[order[index]] = numbers[index];
}
