// The kernels of quantile. Each fraction has two queries: for the ranks below and above it.
#include "generated.h"
#include "radix_select.cl"

// A fraction as a double, and for devices without those, in units of 2^-63.
typedef struct {
    ulong words[MOST_FRACTIONS][2];
} fraction_list;

typedef struct {
    ulong rank;
    weight_type weight, rest; // of the next rank, and of this one
} position;

COOP__INLINE position position_of(const fraction_list *fractions, uint number, ulong length) {
    ulong last = sub_sat(length, 1UL);
#if HAS_DOUBLE
    double exact = last * as_double(fractions->words[number][0]), above = exact - floor(exact);
    position found = {(ulong)exact, (weight_type)above, (weight_type)(1 - above)};
#else
    ulong units = fractions->words[number][1], above = 2 * last * units;
    position found = {mul_hi(2 * last, units), above * 0x1p-64f, 1 - above * 0x1p-64f};
#endif
    return found;
}

COOP__INLINE ulong rank_of(const fraction_list *fractions, uint query, ulong length) {
    return min(position_of(fractions, query / 2, length).rank + query % 2, sub_sat(length, 1UL));
}

SCALAR_KERNEL begin(SELECTION_PARAMETERS, fraction_list fractions) {
    const selection job = SELECTION;
    begin_query(&job, rank_of(&fractions, get_group_id(0) % queries, job.row_length));
}

COOP__INLINE number_type number_of(sort_key key) {
    union {
        KEY_WORD bits;
        NUMBER_STORED number;
    } item = {item_of(key)};
    return READ_NUMBER(item.number);
}

// In NumPy's own steps. The keys of integers give their difference exactly.
COOP__INLINE result_type between(sort_key low, sort_key high, position place) {
#if TAKES_ITEMS
    return number_of(low);
#else
    result_type difference =
        IS_FLOAT ? (result_type)(number_of(high) - number_of(low)) : high - low;
    return place.weight < 0.5f ? number_of(low) + difference * place.weight
                               : number_of(high) - difference * place.rest;
#endif
}

// For each fraction of each row. If `is_sorted`, the rows are in order, and nothing has been
// selected.
SCALAR_KERNEL interpolate(SELECTION_PARAMETERS, fraction_list fractions, uint is_sorted,
                          global RESULT_STORED *out, ulong first_result) {
    const selection job = SELECTION;
    FOR_EACH_INDEX (index, job.row_length ? queries / 2 * rows : 0) {
        ulong row = index % rows;
        uint number = index / rows;
        sort_key keys[2];
        for (uint side = 0, query = 2 * number; side < 2; side++, query++)
            keys[side] = is_sorted ? key_at(&job, row, rank_of(&fractions, query, job.row_length))
                                   : states[query_slot(&job, PASSES, row, query)].prefix;
        if (IS_FLOAT && (is_sorted ? key_at(&job, row, job.row_length - 1) == NAN_KEY(KEY_BYTES)
                                   : has_nan[row]))
            keys[0] = keys[1] = LAST_KEY; // a quiet NaN's
        out[first_result + index] = WRITE_RESULT(
            between(keys[0], keys[1], position_of(&fractions, number, job.row_length)));
    }
}
