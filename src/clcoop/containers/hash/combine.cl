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

// Claims a slot's words in order, as probing.h does. They are combined with the seed, and a key for
// which that gives an empty word goes without a slot.
COOP__INLINE uint local_slot_for(const coop__table *table, COOP_LOCAL uint *held,
                                 const coop__key *key) {
    uint hash = coop__hash_of(table, key), steps = MOST_STEPS;
    COOP__FOR_KEY_WORDS (table, word)
        steps = key->words[word] == table->shape->seed ? 0 : steps;
#pragma unroll 1
    for (uint step = 0; step < steps; step++) {
        uint slot = (hash + step) % LOCAL_KEYS;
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
        if (is_same)
            return slot;
    }
    return NO_SLOT;
}

COOP__INLINE void add_to_table(const coop__table *table, const coop__key *key, total_value amount) {
    uint slot = coop__hash_insert(table, key, 0).slot;
    if (slot < table->shape->slots)
        update_total((global total_value *)coop__value_at(table, slot), amount);
}

// This work-item's items among those from `first` below `end`. It loads them all before it uses
// any.
COOP__INLINE void take_tile(const coop__table *table, const keys_view *keys, const x_view *x,
                            COOP_LOCAL uint *held, cached_bins *bins, ulong first, ulong end) {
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
        COOP__DECLARE_KEY(table, key, given[row]);
        if (first + row * GROUP_SIZE < end &&
            !cached_add(bins, local_slot_for(table, held, &key), amounts[row]))
            missed_rows |= 1u << row;
    }
    for (; missed_rows; missed_rows &= missed_rows - 1) {
        ulong index = first + (31 - clz(missed_rows & -missed_rows)) * GROUP_SIZE;
        coop__key key = key_at(table, keys, index);
        add_to_table(table, &key, amount_at(x, index));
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
    cached_bins bins = cached_open(&scratch, totals, LOCAL_KEYS);
    for (; first < end; first += TILE_ITEMS)
        take_tile(&table, &key_view, &values, held, &bins, first, end);
    extra_barrier();
    cached_flush(&bins);
    barrier(CLK_GLOBAL_MEM_FENCE); // the totals are complete
    for (uint slot = (uint)get_local_id(0); slot < LOCAL_KEYS; slot += GROUP_SIZE) {
        coop__key key = {{0}};
        COOP__FOR_KEY_WORDS (&table, word)
            key.words[word] = held[word * LOCAL_KEYS + slot] ^ own_shape.seed;
        if (held[slot] != COOP__EMPTY)
            add_to_table(&table, &key, totals[slot]);
    }
}
