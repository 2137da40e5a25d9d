// An item's fields as keys: unsigned integers in the fields' own order. keys.py generates
//
//     FOR_EACH_FIELDS(DO)   DO(kind, word, offset, count) for each run of like fields, in order
//     FIELD_COUNT           of all the fields
//     FIELD_ALIGNMENT       of each one's address
//     KEY_BYTES             of an item whose fields make one key, or else 0
#include <clcoop/private/group/keys.h>

enum field_kind { UNSIGNED_FIELD, SIGNED_FIELD, FLOAT_FIELD, COMPLEX_FIELD };

COOP__INLINE ulong float_key(uint bytes, ulong bits) {
    return bytes == 8   ? coop__double_key(bits)
           : bytes == 4 ? coop__float_key((uint)bits)
                        : coop__half_key((uint)bits);
}

#define NAN_KEY(bytes) float_key(bytes, ULONG_MAX >> (64 - 8 * (bytes)))

// As in NumPy, complex numbers with a NaN come last: first those with it in the imaginary part,
// then in the real part, then in both. Each of the first two classes is in the order of its other
// part.
COOP__INLINE ulong complex_key(uint bytes, ulong real_bits, ulong imaginary_bits, bool is_first) {
    ulong real = float_key(bytes, real_bits), imaginary = float_key(bytes, imaginary_bits);
    ulong nan_key = NAN_KEY(bytes);
    if (real == nan_key)
        return is_first ? nan_key + 1 + (imaginary == nan_key) : imaginary;
    if (imaginary == nan_key)
        return is_first ? nan_key : real;
    return is_first ? real : imaginary;
}

// Of words[index], in a run of that kind.
#define KEY_IN_RUN(kind, words, index)                                                             \
    (kind == UNSIGNED_FIELD ? (ulong)(words)[index]                                                \
     : kind == SIGNED_FIELD ? (words)[index] ^ 1UL << (8 * sizeof(*(words)) - 1)                   \
     : kind == FLOAT_FIELD                                                                         \
         ? float_key(sizeof(*(words)), (words)[index])                                             \
         : complex_key(sizeof(*(words)), (words)[(index) / 2 * 2],                                 \
                       (words)[(index) / 2 * 2 + (kind == COMPLEX_FIELD)], (index) % 2 == 0))

typedef struct {
    ulong key;
    bool is_nan; // for a complex number, only its first field says so
} field;

COOP__INLINE field field_of(global const char *item, uint index) {
    field found = {0, false};
#define TRY_RUN(kind, word, offset, count)                                                         \
    if (index < count) {                                                                           \
        typedef word stored __attribute__((aligned(FIELD_ALIGNMENT)));                             \
        global const stored *words = (global const stored *)(item + offset);                       \
        found.key = KEY_IN_RUN(kind, words, index);                                                \
        found.is_nan = kind >= FLOAT_FIELD && found.key >= NAN_KEY(sizeof(word));                  \
        return found;                                                                              \
    }                                                                                              \
    index -= count;
    FOR_EACH_FIELDS(TRY_RUN)
    return found;
}

// Below 0 if the first comes first, and 0 if they are equal.
COOP__INLINE int compare_items(global const char *first, global const char *second) {
    for (uint index = 0; index < FIELD_COUNT; index++) {
        ulong one = field_of(first, index).key, other = field_of(second, index).key;
        if (one != other)
            return one < other ? -1 : 1;
    }
    return 0;
}

#if KEY_BYTES

#if KEY_BYTES == 8
typedef ulong sort_key;
#else
typedef uint sort_key;
#endif

#define KEY_BITS (8 * KEY_BYTES)
#define LAST_KEY ((sort_key)(ULONG_MAX >> (64 - KEY_BITS)))

// The keys of all its fields side by side, the first highest.
COOP__INLINE sort_key key_of(KEY_WORD item) {
    ulong key = 0;
#define APPEND_RUN(kind, word, offset, count)                                                      \
    {                                                                                              \
        union {                                                                                    \
            KEY_WORD whole;                                                                        \
            word words[KEY_BYTES / sizeof(word)];                                                  \
        } parts = {item};                                                                          \
        _Pragma("unroll") for (uint index = 0; index < count; index++) key =                       \
            key << 4 * sizeof(word) << 4 * sizeof(word) |                                          \
            KEY_IN_RUN(kind, parts.words + offset / sizeof(word), index);                          \
    }
    FOR_EACH_FIELDS(APPEND_RUN)
    return (sort_key)key >> IGNORED_BITS;
}

// The float that has a key, or for integers their bits.
#define SIGN_KEY ((sort_key)1 << (KEY_BITS - 1))
COOP__INLINE KEY_WORD item_of(sort_key key) {
    if (IS_FLOAT)
        return (KEY_WORD)(key >= SIGN_KEY ? key - SIGN_KEY : SIGN_KEY | (SIGN_KEY - key));
    return (KEY_WORD)(IS_SIGNED ? key ^ SIGN_KEY : key);
}

#endif
