// What all kernels on whole arrays share: a table, a view of `keys`, and copies of values. Neither
// has a type here. A view is of its items' first words, which are as wide as their alignment
// allows.
#include <clcoop/private/tiles/tiles.h>
#include <clcoop/hash.h>

#define COOP__VIEW_NAME keys
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>

#define TABLE_PARAMETERS(name)                                                                     \
    global uint *name##_slots, global coop__hash_state *name##_state, coop__hash_shape name##_shape
#define TABLE_OF(name, value_bytes, is_const)                                                      \
    coop__table_of(name##_slots, name##_state, &name##_shape, KEY_BYTES, value_bytes, is_const)

// The POLICY: what a key that is there already does with another value.
#define KEEPS 0
#define REPLACES 1
#define COMBINES 2

#define KEY_PARAMETERS VIEW_PARAMETERS(keys), global const coop__length *length, ulong most

typedef struct {
    keys_stored words[KEY_BYTES / sizeof(keys_stored)];
} given_key;

typedef union {
    coop__key key;
    given_key given;
} key_bits;

COOP__INLINE coop__key key_of(const coop__table *table, given_key given) {
#if KEYS_ARE_BITS // without floats or padding
    key_bits bits = {{{0}}};
    bits.given = given;
    return bits.key;
#else
    COOP__DECLARE_KEY(table, key, given);
    return key;
#endif
}

COOP__INLINE coop__key key_at(const coop__table *table, const keys_view *keys, ulong index) {
    return key_of(table, *(global const given_key *)keys_at(keys, index));
}

// Between a slot and an item of `x`, either way.
COOP__INLINE void copy_value(global void *to, global const void *from) {
    for (uint word = 0; word < VALUE_BYTES / sizeof(x_stored); word++)
        ((global x_stored *)to)[word] = ((global const x_stored *)from)[word];
}

// For one work-item of the launch that changes the table: its inputs' errors become its own.
COOP__INLINE void inherit_errors(const coop__table *table, global const coop__length *errors) {
    global coop__status *status = &table->state->status;
    if (!errors->error.faults)
        return;
    status->inherited.faults |= errors->error.faults;
    status->inherited.needed = max(status->inherited.needed, errors->error.needed);
    status->length.culprit = errors->culprit;
}
