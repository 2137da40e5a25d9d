// Appends the view `x` of an array's or a list's words to a list, which may be the same one.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>

#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>

#define LENGTH_PARAMETERS                                                                          \
    global const coop__length *length, ulong most, global coop__length *out_length, ulong capacity

#define COPY_PARAMETERS                                                                            \
    LENGTH_PARAMETERS, VIEW_PARAMETERS(x), global x_stored *out, ulong item_words

// None if the list has failed, or lacks the room.
COOP__INLINE ulong items_to_copy(LENGTH_PARAMETERS) {
    ulong count = size_of(length, most);
    return out_length->error.faults || out_length->total + count > capacity ? 0 : count;
}

// A full list keeps counting, as it does for pushes.
COOP__INLINE void count_items(LENGTH_PARAMETERS) {
    out_length->total = add_sat(out_length->total, size_of(length, most));
    if (out_length->total > capacity)
        out_length->error.faults |= COOP__ERROR_FULL;
}

// It leaves the list's length alone, since all groups read that.
SCALAR_KERNEL copy_to_end(COPY_PARAMETERS) {
    const x_view words = VIEW_OF(x);
    ulong first = out_length->total * item_words;
    FOR_EACH_INDEX (word, items_to_copy(length, most, out_length, capacity) * item_words)
        out[first + word] = *x_at(&words, word);
}

// For one work-item, afterwards.
kernel void add_to_length(LENGTH_PARAMETERS) {
    count_items(length, most, out_length, capacity);
}

// Both of those, for a few items.
SCALAR_KERNEL append_in_one_group(COPY_PARAMETERS) {
    const x_view words = VIEW_OF(x);
    ulong first = out_length->total * item_words;
    ulong count = items_to_copy(length, most, out_length, capacity) * item_words;
    for (ulong word = get_local_id(0); word < count; word += GROUP_SIZE)
        out[first + word] = *x_at(&words, word);
#if GROUP_SIZE > 1
    barrier(CLK_GLOBAL_MEM_FENCE); // all have read the old length
#endif
    if (get_local_id(0) == 0)
        count_items(length, most, out_length, capacity);
}
