// For items that are more than a word: a part of their keys, which is then sorted with `order`.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>
#include "keys.cl"

#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME order
#include <clcoop/private/tiles/view.h>

// Takes 32 bits of one field from each item, in the order so far. That is within rows.
SCALAR_KERNEL extract_part(global const coop__length *length, ulong most, ulong row_length,
                           VIEW_PARAMETERS(x), VIEW_PARAMETERS(order), global uint *parts,
                           uint field, uint shift, uint is_first) {
    const x_view items = VIEW_OF(x);
    const order_view sources = VIEW_OF(order);
    FOR_EACH_INDEX (index, size_of(length, most)) {
        ulong place = row_length < most ? index % row_length : index;
        if (is_first)
            *order_at(&sources, index) = (order_stored)place;
        ulong source = index - place + *order_at(&sources, index);
        parts[index] =
            (uint)(field_of((global const char *)x_at(&items, source), field).key >> shift);
    }
}
