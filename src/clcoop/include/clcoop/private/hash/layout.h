// The memory of a hash set or map, for kernels and hosts alike. An all-zero state is an empty one.
//
// A slot holds a key's words and then its value. Spare slots follow the others, and the first takes
// the values of keys that found no room. A numbered set then has a word for each slot's number.

#define COOP__HASH_KEY_WORDS 16
#define COOP__HASH_STRIPES 64
#define COOP__HASH_MOST_KEYS 0x80000000u
#define COOP__HASH_SPARE_SLOTS 4
#define COOP__HASH_SPAN 256 // the slots from one anchor of finish.h to the next

// Chance makes hardly any search long, and none too long. But each time that a key is erased and
// added again, its tombstones reach further. The first length has them purged after the launch.
#define COOP__HASH_LONG_SEARCH 256
#define COOP__HASH_LONGEST_SEARCH 2048

// Any bits are a key, so no key is set aside to mark a free slot. Instead a slot holds each word of
// its key combined with a salt of its own, and these two marks bar a key from only a few slots.
#define COOP__EMPTY 0u
#define COOP__TOMBSTONE 1u
#define COOP__SALT(slot) ((uint)(slot) * 0x9e3779b1u + 0x7f4a7c15u)

// The sizes of a table, of its slots and of their parts. A value's alignment is told from its size.
// No slot has 12 bytes, so that one load can read it.
#define COOP__SLOTS_FOR(capacity) (2 * (capacity) - (capacity) / 16 + 64)
#define COOP__ROUND_UP(bytes, unit) (((bytes) + (unit) - 1) / (unit) * (unit))
#define COOP__VALUE_UNIT(value_bytes)                                                              \
    ((value_bytes) % 8 || !(value_bytes) ? 4 : ((value_bytes) | 128) & -((value_bytes) | 128))
#define COOP__VALUE_OFFSET(key_bytes, value_bytes)                                                 \
    COOP__ROUND_UP(key_bytes, COOP__VALUE_UNIT(value_bytes))
#define COOP__FILLED_BYTES(key_bytes, value_bytes)                                                 \
    COOP__ROUND_UP(COOP__VALUE_OFFSET(key_bytes, value_bytes) + (value_bytes), 4)
#define COOP__SLOT_BYTES(key_bytes, value_bytes)                                                   \
    (COOP__FILLED_BYTES(key_bytes, value_bytes) +                                                  \
     4 * (COOP__FILLED_BYTES(key_bytes, value_bytes) == 12))

// Faults, as bit numbers.
#define COOP__HASH_MIXED_VALUES 0
#define COOP__HASH_MIXED_NUMBERS 1
#define COOP__HASH_NOT_NUMBERED 2
#define COOP__HASH_ERASED_NUMBER 3
#define COOP__HASH_PILED_UP 4

// The two uses of values, or of numbers, that may not share a launch.
#define COOP__HASH_STORES 1u
#define COOP__HASH_READS 2u

// What the running launch has done, in the groups that use this stripe.
typedef struct {
    coop__counter refused; // inserts that gave up on an overflowing table
    uint added, erased;
    uint uses;
    uint padding[27];
} coop__hash_stripe;

typedef struct {
    coop__status status; // its length counts the keys

    ulong refused_earlier; // by the scratch table that the running call has filled first
    uint tombstones;
    uint must_purge;
    uint has_failed;     // so searches may be cut short. It spares adding up the stripes again
    uint longest_search; // since the last purge, if it was long
    uint padding[26];

    uint next_number;
    uint number_padding[31];

    coop__hash_stripe stripes[COOP__HASH_STRIPES];
} coop__hash_state; // followed by a word for each anchor

// A launch's constants. A kernel cannot tell a key's fields from its type, so they come here.
typedef struct {
    ulong halves, floats, doubles;        // a bit for each byte at which such a field begins
    uint key_masks[COOP__HASH_KEY_WORDS]; // the bits that are no padding
    uint is_irregular; // the key has padding, halves, or floats that do not begin a word
    uint slots, capacity, seed;
    uint is_numbered;
    uint is_written; // a user's kernel can write it, though a helper may take it as const
} coop__hash_shape;
