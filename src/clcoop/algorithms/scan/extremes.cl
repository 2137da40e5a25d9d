// The operator of argmin and argmax, on items that are read as their bits. A value is an item's key
// and then the complement of its index, so the greatest is the first extreme. Nothing is 0.
#include <clcoop/private/group/keys.h>

// Each takes and gives a `word` of any width, or a vector of them. A NaN beats all others.
#define ITEM_SIGN(word) ((word)1 << (8 * sizeof(x_stored) - 1))
#if ITEM_IS_FLOAT
#define WORD_SHIFT(word) (8 * (sizeof(word) - sizeof(x_stored)))
#define ITEM_KEY(word, bits)                                                                       \
    COOP__FLOAT_KEY((((bits) ^ (FINDS_MOST ? 0 : ITEM_SIGN(word))) << (word)WORD_SHIFT(word)),     \
                    ITEM_SIGN(word) << WORD_SHIFT(word), (word)ITEM_INFINITY << WORD_SHIFT(word))
#else
#define RISING(word, bits)                                                                         \
    (ITEM_IS_BOOL ? min(bits, (word)1) : (bits) ^ ITEM_IS_SIGNED * ITEM_SIGN(word))
#define ITEM_KEY(word, bits) (RISING(word, bits) ^ (FINDS_MOST ? 0 : ~(word)0))
#endif

#if IS_PACKED // 32 bits hold both a key and an index
#define KEY_WORD uint
typedef ulong op_value;

#define op_combine max

#define OP_STORE(to, value) (to) = (value) ? (long)~(uint)(value) : -1

COOP__INLINE op_value read_at(x_stored item, ulong index) {
    return upsample(ITEM_KEY(uint, (uint)item), ~(uint)index);
}

#else
#define KEY_WORD ulong
typedef ulong2 op_value;
#define OP_STORE(to, value) (to) = ~(value).y

COOP__INLINE op_value op_combine(op_value a, op_value b) {
    return (b.x > a.x) | ((b.x == a.x) & (b.y > a.y)) ? b : a;
}

COOP__INLINE op_value read_at(x_stored item, ulong index) {
    return (op_value)(ITEM_KEY(ulong, (ulong)item), ~index);
}
#endif

#define op_identity() ((op_value)0)

// Whether an item is more extreme than an earlier one, which is quicker to tell than their values.
COOP__INLINE bool beats(x_stored item, x_stored earlier) {
#if ITEM_IS_FLOAT && ITEM_INFINITY == 0x7f800000 && COOP__NVIDIA // others may flush subnormals
    float one = as_float(item), other = as_float(earlier);
    return !(FINDS_MOST ? one <= other : one >= other) & (other == other);
#else
    return ITEM_KEY(KEY_WORD, (KEY_WORD)item) > ITEM_KEY(KEY_WORD, (KEY_WORD)earlier);
#endif
}

#if FINDS_BY_VECTORS

typedef COOP__JOIN(KEY_WORD, 16) key_vector;

#define SEARCHED_ITEMS 256u

COOP__INLINE key_vector keys_from(global const x_stored *first) {
    key_vector bits = COOP__JOIN(convert_, COOP__JOIN(KEY_WORD, 16))(vload16(0, first));
    return ITEM_KEY(KEY_WORD, bits);
}

// A CPU finds the best key first, and then looks for its index only in the block that has it.
COOP__INLINE op_value extreme_between(global const x_stored *items, ulong index, ulong end) {
    op_value extreme = op_identity();
    if (index + 16 <= end) {
        ulong found = index;
        key_vector best = 0;
        while (index + 16 <= end) {
            ulong block = index;
            key_vector keys = best;
            for (; index + 16 <= min(end, block + SEARCHED_ITEMS); index += 16)
                keys = max(keys, keys_from(items + index));
            if (!any(keys > best))
                continue;
            keys = max(keys, keys.s89abcdef01234567);
            keys = max(keys, keys.s45670123cdef89ab);
            keys = max(keys, keys.s23016745ab89efcd);
            best = max(keys.s0, keys.s1);
            found = block;
        }
        while (found + 16 < index && !any(keys_from(items + found) == best))
            found += 16;
        const key_vector lanes = (key_vector)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        key_vector places = keys_from(items + found) == best ? lanes : 15;
        places.lo = min(places.lo, places.hi);
        places.s0123 = min(places.s0123, places.s4567);
        found += min(min(places.s0, places.s1), min(places.s2, places.s3));
        extreme = read_at(items[found], found);
    }
    for (; index < end; index++)
        extreme = op_combine(extreme, read_at(items[index], index));
    return extreme;
}

#define COOP__PASS_RANGE_TOTAL(job, first, end) extreme_between(x_at(&(job)->x, 0), first, end)
#endif
