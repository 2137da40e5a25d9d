#include "generated.h"
#include "job.cl"

// Writes each key's bin, or `bin_count` if it has none, and reports the first such key. Without
// `bins` it only does the latter, once another launch has found that there is one. `errors` then
// stands for the number of keys: later kernels find none there if one is bad.
SCALAR_KERNEL list_bins(KEY_PARAMETERS, global uint *bins) {
    const key_list list = KEY_LIST;
    if (errors && get_global_id(0) == 0)
        errors->total = list.size;
    if (!bins && !(errors->error.faults & COOP__ERROR_BAD_KEY))
        return;
    ulong first_bad = ULONG_MAX;
    tile_span span = own_span(list.size);
    ulong end = min(span.end_tile * TILE_ITEMS, list.size);
#pragma unroll 4
    for (ulong index = span.first_tile * TILE_ITEMS + get_local_id(0); index < end;
         index += GROUP_SIZE) {
        uint bin = bin_of(&list, *keys_at(&list.keys, index));
        if (bins)
            bins[index] = min(bin, bin_count);
        first_bad = min(first_bad, bin < bin_count ? ULONG_MAX : index);
    }
    if (!errors || first_bad == ULONG_MAX)
        return;
    if (bins) // or else others are still reading the faults
        note_bad_key(&list);
    name_culprit(errors, first_bad);
}
