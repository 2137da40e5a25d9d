// Appends the view `x` of an array's or a list's words to a list, which may be the same one.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>

#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>

#define LENGTH_PARAMETERS                                                                          \
    global const coop__length *length, ulong most, global coop__length *out_length, ulong capacity

// It leaves the list's length alone, since all groups read that.
SCALAR_KERNEL copy_to_end(LENGTH_PARAMETERS, VIEW_PARAMETERS(x), global x_stored *out,
                          ulong item_words) {
    const x_view words = VIEW_OF(x);
    ulong count = size_of(length, most), first = out_length->total;
    if (out_length->error.faults || first + count > capacity)
        return;
    global x_stored *end = out + first * item_words;
    FOR_EACH_INDEX (word, count * item_words)
        end[word] = *x_at(&words, word);
}

// For one work-item, afterwards. A full list keeps counting, as it does for pushes.
kernel void add_to_length(LENGTH_PARAMETERS) {
    out_length->total = add_sat(out_length->total, size_of(length, most));
    if (out_length->total > capacity)
        out_length->error.faults |= COOP__ERROR_FULL;
}
