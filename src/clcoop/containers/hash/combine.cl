// Combines the values of equal keys on a GPU, by atomics on a scratch table of totals. Each group
// takes a `span` of the items. The keys that it meets first get a slot in local memory, which is a
// bin of bins.h, so that frequent keys do not queue at one global atomic.
//
// Unless the POLICY combines, a key's total is its least index, or the complement of its greatest.
#include "generated.h"
#include "job.cl"
#include "../../algorithms/keyed/totals.cl"

#define COOP_BINS_NAME cached
#define COOP_BINS_TYPE TOTAL_TYPE
#define COOP_BINS_SLOTS BIN_SLOTS
#if IS_SUM
#define update_total COOP__JOIN(coop__add_global_, TOTAL_TYPE)
#else
#define COOP_BINS_OP total_combine
#define COOP_BINS_IDENTITY total_identity()
#define update_total cached__in_global
#endif
#include <clcoop/bins.h>

#define MOST_STEPS 8
#define NO_SLOT UINT_MAX

COOP__INLINE total_value amount_at(const x_view *x, ulong index) {
#if POLICY == COMBINES
    return (total_value)op_read(*x_at(x, index));
#else
    return (total_value)(POLICY == REPLACES ? ~index : index);
#endif
}

// Whether the slot holds the key or can be made to. Its words are claimed as in probing.h.
COOP__INLINE bool claim_local(const coop__table *table, COOP_LOCAL uint *held, uint slot,
                              const coop__key *key) {
    bool is_same = true;
    COOP__FOR_KEY_WORDS (table, word) {
        if (is_same) {
            volatile local uint *place = held + word * LOCAL_KEYS + slot;
            uint wanted = key->words[word] ^ table->shape->seed;
            uint seen = COOP__READ_local_uint(place);
            if (seen == COOP__EMPTY)
                seen = atomic_cmpxchg(place, COOP__EMPTY, wanted);
            is_same = seen == COOP__EMPTY || seen == wanted;
        }
    }
    return is_same;
}

// A key that would have an empty word gets none. The whole wave must call this: its votes keep the
// lanes together.
COOP__INLINE uint local_slot_for(const coop__table *table, COOP_LOCAL uint *held,
                                 const coop__key *key, bool is_looking, uint most_steps) {
    uint hash = coop__hash_of(table, key), found = NO_SLOT;
    COOP__FOR_KEY_WORDS (table, word)
        is_looking &= key->words[word] != table->shape->seed;
#pragma unroll 1
    for (uint step = 0; coop_lane_any(is_looking) && step < most_steps; step++) {
        uint slot = (hash + step * (hash >> 16 | 1)) % LOCAL_KEYS;
        if (is_looking && claim_local(table, held, slot, key))
            found = slot, is_looking = false;
    }
    return found;
}

COOP__INLINE void add_to_table(const coop__table *table, const coop__key *key, total_value amount) {
    uint slot = coop__hash_insert(table, key, 0).slot;
    if (slot < table->shape->slots)
        update_total((global total_value *)coop__value_at(table, slot), amount);
}

typedef struct {
    COOP_LOCAL uint *held;
    cached_bins bins;
    uint most_steps;
    uint first_slot;     // that this work-item has met, which is likely to be a frequent key's
    total_value pending; // that slot's amount so far, which spares it their atomics
} cache;

// False if the key has no slot. The whole wave must call this.
COOP__INLINE bool add_to_cache(const coop__table *table, cache *own, const coop__key *key,
                               total_value amount, bool exists) {
    uint slot = local_slot_for(table, own->held, key, exists, own->most_steps);
    own->first_slot = own->first_slot == NO_SLOT ? slot : own->first_slot;
    if (slot == own->first_slot && slot != NO_SLOT)
        own->pending = total_combine(own->pending, amount);
    else
        cached_add(&own->bins, slot, amount);
    return slot != NO_SLOT;
}

// This work-item's items among those from `first` below `end`. It loads all before it uses any.
COOP__INLINE void take_tile(const coop__table *table, const keys_view *keys, const x_view *x,
                            cache *own, ulong first, ulong end) {
    given_key given[TILE_ROWS];
    total_value amounts[TILE_ROWS];
    first += get_local_id(0);
    FOR_EACH_ROW (row) {
        ulong index = min(first + row * GROUP_SIZE, end - 1);
        given[row] = *(global const given_key *)keys_at(keys, index);
        amounts[row] = amount_at(x, index);
    }
    uint missed_rows = 0;
    FOR_EACH_ROW (row) {
        const coop__key key = key_of(table, given[row]);
        bool exists = first + row * GROUP_SIZE < end;
        missed_rows |= (uint)(!add_to_cache(table, own, &key, amounts[row], exists) && exists)
                       << row;
    }
    // Where most keys get no slot, the frequent ones came early, and have the first that they try.
    uint missing_lanes = (uint)popcount(coop_lane_ballot(2 * popcount(missed_rows) > TILE_ROWS));
    own->most_steps = 2 * missing_lanes > WAVE_SIZE ? 1 : MOST_STEPS;
    for (; coop_lane_any(missed_rows); missed_rows &= missed_rows - 1) {
        ulong index = first + coop__lowest_bit(missed_rows) * GROUP_SIZE;
        if (missed_rows) {
            coop__key key = key_at(table, keys, index);
            add_to_table(table, &key, amount_at(x, index));
        }
    }
}

// `all_totals` has LOCAL_KEYS for each group.
TILE_KERNEL combine(TABLE_PARAMETERS(own), KEY_PARAMETERS, VIEW_PARAMETERS(x), ulong span,
                    global total_value *all_totals) {
    COOP_LOCAL uint held[(KEY_BYTES + 3) / 4 * LOCAL_KEYS];
    COOP_LOCAL cached_scratch scratch;
    const coop__table table = TABLE_OF(own, sizeof(total_value), false);
    const keys_view key_view = VIEW_OF(keys);
    const x_view values = VIEW_OF(x);
    ulong first = get_group_id(0) * span, end = min(first + span, size_of(length, most));
    if (first >= end)
        return;
    global total_value *totals = all_totals + get_group_id(0) * LOCAL_KEYS;
    for (uint slot = (uint)get_local_id(0); slot < LOCAL_KEYS; slot += GROUP_SIZE) {
        totals[slot] = total_identity();
        COOP__FOR_KEY_WORDS (&table, word)
            held[word * LOCAL_KEYS + slot] = COOP__EMPTY;
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); // both are empty before they are used
    cache own = {held, cached_open(&scratch, totals, LOCAL_KEYS), MOST_STEPS, NO_SLOT,
                 total_identity()};
    for (; first < end; first += TILE_ITEMS)
        take_tile(&table, &key_view, &values, &own, first, end);
    extra_barrier();
    cached_add(&own.bins, own.first_slot, own.pending);
    cached_flush(&own.bins);
    barrier(CLK_GLOBAL_MEM_FENCE); // the totals are complete
    for (uint slot = (uint)get_local_id(0); slot < LOCAL_KEYS; slot += GROUP_SIZE) {
        coop__key key = {{0}};
        COOP__FOR_KEY_WORDS (&table, word)
            key.words[word] = held[word * LOCAL_KEYS + slot] ^ own_shape.seed;
        if (held[slot] != COOP__EMPTY)
            add_to_table(&table, &key, totals[slot]);
    }
}
