// Part of hash.h: keys as words, whose bits are equal just if the keys are, and their hashes.

typedef struct {
    uint words[COOP__HASH_KEY_WORDS];
} coop__key;

// The bound is a plain number, so that the loop is unrolled and the key stays in registers.
#define COOP__FOR_KEY_WORDS(table, word)                                                           \
    _Pragma("unroll") for (uint word = 0; word < COOP__HASH_KEY_WORDS;                             \
                           word++) if (word < coop__key_words(table))

// The same bits for both zeros, and for all NaNs.
COOP__INLINE ulong coop__canonical_float(ulong bits, uint bytes) {
    ulong infinity = bytes == 2 ? 0x7c00 : bytes == 4 ? 0x7f800000 : 0x7ff0000000000000;
    ulong magnitude = bits & ((1ul << (8 * bytes - 1)) - 1);
    return magnitude == 0 ? 0 : magnitude > infinity ? infinity | infinity >> 1 : bits;
}

// For the floats of that size that begin at the bytes of `starts`, wherever those are.
COOP__CALLED void coop__canonical_bytes(volatile uchar *key, ulong starts, uint bytes) {
    while (starts) {
        uint start = 63 - (uint)clz(starts);
        ulong bits = 0;
        for (uint byte = 0; byte < bytes; byte++)
            bits |= (ulong)key[start + byte] << 8 * (COOP__LOW_HALF ? bytes - 1 - byte : byte);
        bits = coop__canonical_float(bits, bytes);
        for (uint byte = 0; byte < bytes; byte++)
            key[start + byte] = (uchar)(bits >> 8 * (COOP__LOW_HALF ? bytes - 1 - byte : byte));
        starts ^= 1ul << start;
    }
}

// From a key's words, without their padding. They are `volatile`, since a compiler that saw the
// undefined fourth lane of a float3 could take the whole hash for undefined.
COOP__INLINE void coop__read_irregular(const coop__table *table, volatile uint *given,
                                       coop__key *key) {
    const coop__hash_shape *shape = table->shape;
    if (shape->halves | ((shape->floats | shape->doubles) & ~0x1111111111111111ul)) {
        coop__canonical_bytes((volatile uchar *)given, shape->halves, 2);
        coop__canonical_bytes((volatile uchar *)given, shape->floats, 4);
        coop__canonical_bytes((volatile uchar *)given, shape->doubles, 8);
    }
    COOP__FOR_KEY_WORDS (table, word)
        key->words[word] = given[word] & shape->key_masks[word];
}

// The floats that begin a word.
COOP__INLINE void coop__canonical_words(const coop__table *table, coop__key *key) {
    const coop__hash_shape *shape = table->shape;
    if (!(shape->floats | shape->doubles))
        return;
    COOP__FOR_KEY_WORDS (table, word) {
        uint *own = &key->words[word], *next = &key->words[(word + 1) % COOP__HASH_KEY_WORDS];
        if (shape->floats >> 4 * word & 1)
            *own = (uint)coop__canonical_float(*own, 4);
        if (word + 1 < coop__key_words(table) && shape->doubles >> 4 * word & 1) {
            uint2 halves = as_uint2(coop__canonical_float(as_ulong((uint2)(*own, *next)), 8));
            *own = halves.x;
            *next = halves.y;
        }
    }
}

// Exactly one of `regular` and `irregular` has been set, as the shape says.
COOP__INLINE coop__key coop__key_from(const coop__table *table, const uint *regular,
                                      volatile uint *irregular) {
    coop__key key = {{0}};
    if (table->shape->is_irregular) {
        coop__read_irregular(table, irregular, &key);
    } else {
        COOP__FOR_KEY_WORDS (table, word)
            key.words[word] = regular[word];
    }
    coop__canonical_words(table, &key);
    return key;
}

COOP__INLINE bool coop__is_irregular(const coop__table *table) {
    return table->shape->is_irregular;
}

// The comma drops an address space, and any const.
#define COOP__TYPE_OF(item) __typeof__((void)0, item)

// Declares `key` from the variable `given`. Only an irregular key passes through private memory.
#define COOP__DECLARE_KEY(table, key, given)                                                       \
    union {                                                                                        \
        uint coop__words[sizeof(given) <= 4 * COOP__HASH_KEY_WORDS ? ((int)sizeof(given) + 3) / 4  \
                                                                   : -1];                          \
        COOP__TYPE_OF(given) coop__item;                                                           \
    } coop__regular = {{0}}, coop__irregular;                                                      \
    if (coop__is_irregular(table))                                                                 \
        coop__irregular.coop__item = given;                                                        \
    else                                                                                           \
        coop__regular.coop__item = given;                                                          \
    const coop__key key =                                                                          \
        coop__key_from(table, coop__regular.coop__words, coop__irregular.coop__words)

// ---- Hashes

// Each bit of the result depends on all, so patterns of keys do not show in it. It can be undone.
// TheIronBorn found the constants for Chris Wellons's hash prospector.
COOP__INLINE uint coop__mix(uint bits) {
    bits = (bits ^ bits >> 16) * 0x21f0aaadu;
    bits = (bits ^ bits >> 15) * 0xf35a2d97u;
    return bits ^ bits >> 15;
}

COOP__INLINE uint coop__hash_of(const coop__table *table, const coop__key *key) {
    uint hash = table->shape->seed;
    COOP__FOR_KEY_WORDS (table, word)
        hash = coop__mix(hash ^ key->words[word]);
    return hash;
}

// Where a key's search begins. These are in the order of the hashes.
COOP__INLINE uint coop__home_of(const coop__table *table, const coop__key *key) {
    return mul_hi(coop__hash_of(table, key), table->shape->slots);
}

// The key of a slot that has one, between launches.
COOP__INLINE coop__key coop__key_in(const coop__table *table, uint slot) {
    coop__key key = {{0}};
    COOP__FOR_KEY_WORDS (table, word)
        key.words[word] = coop__slot_at(table, slot)[word] ^ COOP__SALT(slot);
    return key;
}

// Whether one of its words would look like a mark in that slot.
COOP__INLINE bool coop__is_barred(const coop__table *table, const coop__key *key, uint slot) {
    uint least = UINT_MAX;
    COOP__FOR_KEY_WORDS (table, word)
        least = min(least, key->words[word] ^ COOP__SALT(slot));
    return least <= COOP__TOMBSTONE;
}
