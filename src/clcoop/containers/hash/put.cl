// Puts a key and an item of `x` into a table. Only one work-item at a time may do so for a key.
#include "job.cl"

#if POLICY == COMBINES
COOP__INLINE void store_value(global slot_value *value, global const x_stored *item, bool is_new) {
    op_value total = op_read(*item);
    if (!is_new) {
        op_value earlier;
        OP_LOAD(earlier, *value);
        total = op_combine(earlier, total);
    }
    OP_STORE(*value, total);
}
#else
COOP__INLINE void store_value(global void *value, global const x_stored *item, bool is_new) {
    if (is_new || POLICY == REPLACES)
        copy_value(value, item);
}
#endif

// A value that can lie in a slot's head.
#define SHORT_PARTS (VALUE_BYTES <= 12 ? VALUE_BYTES / (uint)sizeof(x_stored) : 0)
typedef union {
    uint words[3];
    x_stored parts[SHORT_PARTS ? SHORT_PARTS : 1];
} short_value;

// The key's search goes on from `slot`. A new key is neither counted nor numbered.
COOP__INLINE coop__probe put_item(const coop__table *table, const coop__key *key, uint slot,
                                  global const x_stored *item) {
    short_value value = {{0}};
    bool is_short = (POLICY != COMBINES) & (SHORT_PARTS > 0);
    for (uint part = 0; is_short && part < SHORT_PARTS; part++)
        value.parts[part] = item[part];
    coop__probe probe = coop__hash_claim(table, key, slot, is_short ? value.words : 0);
    if (VALUE_BYTES && probe.has_key && !(is_short && probe.is_new))
        store_value(coop__value_at(table, probe.slot), item, probe.is_new);
    return probe;
}

COOP__INLINE void add_to_count(global uint *count, uint amount) {
    if (amount)
        atomic_add(count, amount);
}
