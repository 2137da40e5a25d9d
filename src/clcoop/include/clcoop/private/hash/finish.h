// The kernels that a host runs on a table. COOP__FINISH_KEY_BYTES and COOP__FINISH_VALUE_BYTES are
// its sizes, and `blank` is four empty slots, each with zeros and the initial value.
#include <clcoop/hash.h>

#define COOP__TABLE_PARAMETERS                                                                     \
    global uint *slots, global coop__hash_state *state, coop__hash_shape shape,                    \
        global const uint *blank
#define COOP__OWN_TABLE                                                                            \
    coop__table_of(slots, state, &shape, COOP__FINISH_KEY_BYTES, COOP__FINISH_VALUE_BYTES, false)

// Each group takes an equal part of the slots, in vectors. Four slots are `period` of those.
COOP__SERIAL_KERNEL kernel void coop__hash_clear(COOP__TABLE_PARAMETERS) {
    const coop__table table = COOP__OWN_TABLE;
    for (uint word = (uint)get_global_id(0); word < sizeof *state / 4;
         word += (uint)get_global_size(0))
        ((global uint *)state)[word] = 0;
    uint period = coop__words_in_slot(&table);
    ulong vectors = (ulong)(shape.slots / 4 + 1) * period, part = vectors / get_num_groups(0) + 1;
    ulong first = get_group_id(0) * part, end = min(first + part, vectors);
    for (ulong vector = first + get_local_id(0); vector < end; vector += get_local_size(0))
        ((global uint4 *)slots)[vector] = ((global const uint4 *)blank)[vector % period];
}

// Follows each launch, as one work-item, ahead of the finish kernels of its other structures. It
// counts the keys, and passes any failure on to the launch's `errors`, unless those are null.
kernel void coop__hash_finish(global coop__hash_state *state, coop__hash_shape shape,
                              global coop__status *errors) {
    ulong refused = state->refused_earlier, added = 0, erased = 0;
    uint uses = 0;
#pragma unroll 16
    for (uint number = 0; number < COOP__HASH_STRIPES; number++) {
        global const coop__hash_stripe *stripe = &state->stripes[number];
        refused += stripe->refused.count;
        added += stripe->added;
        erased += stripe->erased;
        uses |= stripe->uses;
    }
    for (uint number = 0; number < COOP__HASH_STRIPES; number++) {
        global coop__hash_stripe *stripe = &state->stripes[number];
        stripe->refused.count = stripe->added = stripe->erased = stripe->uses = 0;
    }

    state->refused_earlier = 0;

    // The slots that this launch has erased were of no use to its own inserts.
    global coop__length *length = &state->status.length;
    bool had_room = !length->error.faults && length->total + added <= shape.capacity;
    if (erased && had_room && state->longest_search >= COOP__HASH_LONGEST_SEARCH)
        state->status.faults |= 1u << COOP__HASH_PILED_UP;
    length->total += added + refused;
    if (refused || state->has_failed || length->total > shape.capacity)
        length->error.faults = COOP__ERROR_FULL;
    if (!length->error.faults) {
        length->total -= erased;
        state->tombstones += (uint)erased;
    }
    if (uses == (COOP__HASH_STORES | COOP__HASH_READS))
        state->status.faults |=
            1u << (shape.is_numbered ? COOP__HASH_MIXED_NUMBERS : COOP__HASH_MIXED_VALUES);
    coop__error_state failure = coop__hash_failure(state);
    if (errors && failure.faults) {
        errors->inherited.faults |= failure.faults;
        errors->inherited.needed = max(errors->inherited.needed, failure.needed);
    }
}

// ---- Purging tombstones, in place. The two kernels follow each launch that could erase, and
// return at once unless tombstones exceed a quarter of the capacity, or have made a search long. A
// search never passes an empty slot, so the keys between two that are empty beforehand, the
// anchors, are one work-item's own.

static inline uint coop__anchor_count(const coop__hash_shape *shape) {
    return (shape->slots - 1) / COOP__HASH_SPAN + 1;
}

// A span's anchor is its first empty slot, or UINT_MAX.
COOP__SERIAL_KERNEL kernel void coop__hash_find_anchors(COOP__TABLE_PARAMETERS) {
    const coop__table table = COOP__OWN_TABLE;
    uint allowed = state->longest_search ? 0 : shape.capacity / 4;
    bool must_purge = state->tombstones > allowed && !state->status.length.error.faults;
    if (get_global_id(0) == 0)
        state->must_purge = must_purge;
    for (uint span = (uint)get_global_id(0); must_purge && span < coop__anchor_count(&shape);
         span += (uint)get_global_size(0)) {
        uint slot = span * COOP__HASH_SPAN, end = min(slot + COOP__HASH_SPAN, shape.slots);
        while (slot < end && *coop__slot_at(&table, slot) != COOP__EMPTY)
            slot++;
        ((global uint *)(state + 1))[span] = slot < end ? slot : UINT_MAX;
    }
}

COOP__INLINE void coop__copy_slot(const coop__table *table, uint slot, global const uint *from) {
    for (uint word = 0; word < coop__words_in_slot(table); word++)
        coop__slot_at(table, slot)[word] = from[word];
}

// Moves a key to where an insert would put it, now that the slots before it have been purged.
COOP__INLINE void coop__move_back(const coop__table *table, uint slot, global const uint *blank) {
    const coop__key key = coop__key_in(table, slot);
    for (uint to = coop__home_of(table, &key); to != slot; to = coop__next_slot(table, to)) {
        global uint *words = coop__slot_at(table, to);
        if (*words != COOP__EMPTY)
            continue;
        if (coop__is_barred(table, &key, to)) {
            *words = COOP__TOMBSTONE;
            continue;
        }
        coop__copy_slot(table, to, coop__slot_at(table, slot));
        COOP__FOR_KEY_WORDS (table, word)
            words[word] = key.words[word] ^ COOP__SALT(to);
        coop__copy_slot(table, slot, blank);
        return;
    }
}

COOP__SERIAL_KERNEL kernel void coop__hash_purge(COOP__TABLE_PARAMETERS) {
    const coop__table table = COOP__OWN_TABLE;
    if (!state->must_purge)
        return;
    if (get_global_id(0) == 0)
        state->tombstones = state->longest_search = 0;
    global const uint *anchors = (global const uint *)(state + 1);
    uint spans = coop__anchor_count(&shape);
    for (uint span = (uint)get_global_id(0); span < spans; span += (uint)get_global_size(0)) {
        if (anchors[span] == UINT_MAX)
            continue;
        uint next = (span + 1) % spans;
        while (anchors[next] == UINT_MAX)
            next = (next + 1) % spans;
        for (uint slot = coop__next_slot(&table, anchors[span]); slot != anchors[next];
             slot = coop__next_slot(&table, slot)) {
            uint first_word = *coop__slot_at(&table, slot);
            if (first_word == COOP__TOMBSTONE)
                coop__copy_slot(&table, slot, blank);
            else if (first_word != COOP__EMPTY)
                coop__move_back(&table, slot, blank);
        }
    }
}
