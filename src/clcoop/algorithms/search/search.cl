// The kernel of searchsorted. If IS_MIXED, both sides are numbers of different types, and generated
// code gives `common_type`, and X_NUMBER and VALUES_NUMBER to read one.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>
#include "../sort/keys.cl"

#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME values
#include <clcoop/private/tiles/view.h>

// Of a whole number from -2^63 to 2^64, which only a float can reach, modulo 2^64.
#define IS_BEYOND_ULONG(number) ((COOP__LIKE(number, 1) / 2 > 0) & ((number) >= 0x1p64f))
#define LOW_BITS(number)                                                                           \
    ((number) < 0 ? (ulong)(long)(number) : (ulong)(IS_BEYOND_ULONG(number) ? 0 : (number)))

COOP__INLINE int compare(global const x_stored *item, global const values_stored *value) {
#if IS_MIXED
    common_type first = X_NUMBER(*item), second = VALUES_NUMBER(*value);
    if (HAS_INTEGER & (first == second)) { // the common type may have rounded it
        long difference = LOW_BITS(X_NUMBER(*item)) - LOW_BITS(VALUES_NUMBER(*value));
        return (difference > 0) - (difference < 0);
    }
    bool is_first_nan = !(first <= INFINITY), is_second_nan = !(second <= INFINITY);
    return is_first_nan || is_second_nan ? is_first_nan - is_second_nan
                                         : (first > second) - (first < second);
#else
    return compare_items((global const char *)item, (global const char *)value);
#endif
}

// An item comes before a value if it compares below `limit`.
SCALAR_KERNEL search(VIEW_PARAMETERS(x), global const coop__length *length, ulong most,
                     VIEW_PARAMETERS(values), global const coop__length *value_count,
                     ulong most_values, global long *out, int limit) {
    const x_view items = VIEW_OF(x);
    const values_view wanted = VIEW_OF(values);
    const ulong size = size_of(length, most);
    FOR_EACH_INDEX (index, size_of(value_count, most_values)) {
        global const values_stored *value = values_at(&wanted, index);
        ulong before = 0;
        for (ulong left = size; left > 0; left /= 2) // all searches take the same steps
            if (compare(x_at(&items, before + (left - 1) / 2), value) < limit)
                before += (left + 1) / 2;
        out[index] = before;
    }
}
