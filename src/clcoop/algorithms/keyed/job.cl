// Keys, and the bin of each: the key itself or, with HAS_EDGES, the interval that it lies in.
#include <clcoop/private/tiles/tiles.h>

#define COOP__VIEW_NAME keys
#include <clcoop/private/tiles/view.h>

// A key's bin is from `low` to `high`. If it has none, both are the number of bins or more.
typedef struct {
    uint low, high;
} bin_guess;

#if HAS_EDGES
#include "edges.cl"
#else
typedef uint edge_guide;
typedef uint edge_value;
#endif

typedef struct {
    keys_view keys;
    ulong size; // the number of keys
    uint bins;
    edge_guide guide;
    global const edge_value *edges;
    global coop__length *errors; // null if keys without a bin are only left out
} key_list;

#define KEY_PARAMETERS                                                                             \
    VIEW_PARAMETERS(keys), global const coop__length *length, ulong most, uint bin_count,          \
        edge_guide guide, global const edge_value *edges, global coop__length *errors
#define KEY_LIST {VIEW_OF(keys), size_of(length, most), bin_count, guide, edges, errors}

COOP__INLINE bin_guess guess_bin(const key_list *list, keys_stored key) {
#if HAS_EDGES
    return guess_interval(&list->guide, EDGE_VALUE_OF(key), list->bins);
#else
    uint bin = sizeof(key) > 4 ? (uint)min((ulong)key, (ulong)UINT_MAX) : (uint)key;
    bin_guess guess = {bin, bin};
    return guess;
#endif
}

COOP__INLINE uint settle_bin(const key_list *list, keys_stored key, bin_guess guess) {
#if HAS_EDGES
    return search_edges(list->edges, EDGE_VALUE_OF(key), guess);
#else
    return guess.low;
#endif
}

COOP__INLINE uint bin_of(const key_list *list, keys_stored key) {
    return settle_bin(list, key, guess_bin(list, key));
}

// For kernels that do not know where. list_bins then finds the first.
COOP__INLINE void note_bad_key(const key_list *list) {
    if (list->errors)
        atomic_or(&list->errors->error.faults, COOP__ERROR_BAD_KEY);
}
