// Finds where each bin begins among sorted keys. The bins are cut into blocks of `block_bins`. One
// search finds the offset of a block's last bin, and each key finds that of its own. Either is
// also the offset of the empty bins just before it in the block, so no gap is long.
#include "generated.h"
#include "job.cl"

// It fills the bins from `last` down, for as long as they are in its block and above the key
// before `offset`.
COOP__INLINE void write_offsets(global const uint *sorted, ulong offset, uint last, uint block_bins,
                                global long *offsets) {
    uint first = max(offset ? sorted[offset - 1] + 1 : 0, last & ~(block_bins - 1));
    for (uint bin = first; bin <= last; bin++)
        offsets[bin] = offset;
}

COOP__INLINE ulong keys_below(global const uint *sorted, ulong size, uint bin) {
    ulong low = 0;
    for (ulong high = size; low < high;) {
        ulong middle = (low + high) / 2;
        if (sorted[middle] < bin)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

COOP__INLINE void report_bad_keys(const key_list *list) {
    ulong first_bad = ULONG_MAX;
    FOR_EACH_INDEX (index, list->size) {
        bool is_bad = bin_of(list, *keys_at(&list->keys, index)) >= list->bins;
        first_bad = min(first_bad, is_bad ? index : ULONG_MAX);
    }
    if (first_bad == ULONG_MAX)
        return;
    note_bad_key(list);
    name_culprit(list->errors, first_bad);
}

// `block_bins` is a power of two. Keys that have no bin are last in `sorted`. `errors` then stands
// for the number of keys: later kernels find none there if one is bad.
SCALAR_KERNEL find_offsets(KEY_PARAMETERS, global const uint *sorted, uint block_bins,
                           global long *offsets) {
    const key_list list = KEY_LIST;
    if (errors && get_global_id(0) == 0)
        errors->total = list.size;
    if (errors && list.size && sorted[list.size - 1] >= bin_count)
        report_bad_keys(&list);
    // Adjacent searches take the same way through the keys, so a group takes adjacent blocks.
    ulong blocks = bin_count / block_bins + 1;
    ulong share = max(blocks / get_num_groups(0) + 1, (ulong)GROUP_SIZE);
    ulong first = get_group_id(0) * share, end = min(first + share, blocks);
    for (ulong block = first + get_local_id(0); block < end; block += GROUP_SIZE) {
        uint last = min((uint)block * block_bins + block_bins - 1, bin_count);
        write_offsets(sorted, keys_below(sorted, list.size, last), last, block_bins, offsets);
    }
    FOR_EACH_INDEX (index, block_bins > 1 ? list.size : 0) {
        uint key = sorted[index], last = min(key | (block_bins - 1), bin_count);
        if (key < last && (index == 0 || sorted[index - 1] < key))
            write_offsets(sorted, index, key, block_bins, offsets);
    }
}
