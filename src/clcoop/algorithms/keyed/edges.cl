// Part of job.cl: the interval of a histogram that a value lies in. edges.py has made each edge the
// least value of its bin, in the values' own type, so comparisons are exact. It has also measured
// how far a linear guess can be off. With even edges, that leaves few values in any doubt.

typedef EDGE_VALUE edge_value;

typedef struct {
    union {
        edge_value value;
        ulong room;
    } lowest, highest; // of all bins
    float scale, low_bias, high_bias;
    uint last_bin; // that any value can reach
} edge_guide;

#if KEYS_ARE_HALF
#define EDGE_VALUE_OF coop__from_half
#else
#define EDGE_VALUE_OF(key) ((edge_value)(key))
#endif

// These take one value or, if `lanes` is a number, so many.
#define AS_DISTANCE(lanes) COOP__JOIN(COOP__JOIN(convert_, EDGE_DISTANCE), lanes)
#define DISTANCE(larger, smaller, lanes)                                                           \
    convert_float##lanes(AS_DISTANCE(lanes)(larger) - AS_DISTANCE(lanes)(smaller))
#define IS_INSIDE(guide, given, lanes)                                                             \
    convert_int##lanes((given >= (guide)->lowest.value) & (given <= (guide)->highest.value))

// The comparisons also turn a NaN, which infinite edges give, into the widest guess.
#define DEFINE_GUESS(name, result, lanes)                                                          \
    COOP__INLINE result name(const edge_guide *guide, COOP__JOIN(EDGE_VALUE, lanes) given,         \
                             uint bins) {                                                          \
        COOP__JOIN(EDGE_VALUE, lanes) lowest = guide->lowest.value;                                \
        float##lanes place = guide->scale * DISTANCE(given, lowest, lanes);                        \
        float##lanes low = place + guide->low_bias, high = place + guide->high_bias;               \
        uint##lanes first = as_uint##lanes(convert_int##lanes(low > 0 ? low : 0));                 \
        uint##lanes last = as_uint##lanes(convert_int##lanes(high < 0x1p30f ? high : 0x1p30f));    \
        int##lanes is_inside = IS_INSIDE(guide, given, lanes);                                     \
        result guess = {is_inside ? first : bins,                                                  \
                        is_inside ? min(last, (uint##lanes)guide->last_bin) : bins};               \
        return guess;                                                                              \
    }

DEFINE_GUESS(guess_interval, bin_guess, )

COOP__INLINE uint search_edges(global const edge_value *edges, edge_value value, bin_guess guess) {
    uint low = guess.low, high = guess.high;
    while (low < high) {
        uint middle = (low + high + 1) / 2;
        bool is_reached = edges[middle] <= value;
        low = is_reached ? middle : low;
        high = is_reached ? high : middle - 1;
    }
    return low;
}
