// Puts keys that are nearly in the order of their hashes, so that neighbours share cache lines.
// Each key comes once, from one of two sources:
//
//     IS_SORTED   `keys` are what `encode` has made of them, sorted. Of equal ones, one is taken
//     otherwise   the slots of another table with the same seed
//
// A key's value is the item of `x` at its place, or at the index that `indices` has there.
#include "generated.h"
#include "put.cl"

#define COOP__VIEW_NAME indices
#include <clcoop/private/tiles/view.h>

#if IS_SORTED
// A key of up to two words can be told from the hashes of all its words and of the first.
#if KEY_BYTES <= 4
typedef uint code;
#define IGNORED_BITS 0
#else
typedef ulong code;
#define IGNORED_BITS (64 - SORTED_BITS)
#endif

SCALAR_KERNEL encode(coop__hash_shape shape, KEY_PARAMETERS, global code *codes) {
    const coop__table table = coop__table_of(0, 0, &shape, KEY_BYTES, 0, true);
    const keys_view view = VIEW_OF(keys);
    FOR_EACH_INDEX (index, size_of(length, most)) {
        coop__key key = key_at(&table, &view, index);
        uint hash = coop__hash_of(&table, &key);
        codes[index] =
            KEY_BYTES <= 4 ? hash : (code)upsample(hash, coop__mix(shape.seed ^ key.words[0]));
    }
}

// Undoes coop__mix, by the inverses of its factors.
COOP__INLINE uint unmix(uint bits) {
    bits = (bits ^ bits >> 15 ^ bits >> 30) * 0x17132227u;
    bits = (bits ^ bits >> 15 ^ bits >> 30) * 0x333c4925u;
    return bits ^ bits >> 16;
}

COOP__INLINE coop__key decode(const coop__table *table, ulong bits) {
    coop__key key = {{unmix((uint)bits) ^ table->shape->seed}};
    if (KEY_BYTES > 4)
        key.words[1] = unmix((uint)(bits >> 32)) ^ (uint)bits;
    return key;
}

// Whether it is the first of its key, or the last if that REPLACES. The sort is stable, and only
// codes with the same sorted bits can lie between two equal ones.
COOP__INLINE bool is_taken(global const code *codes, ulong size, ulong place) {
    code own = codes[place];
    for (;;) {
        place += POLICY == REPLACES ? 1 : -1;
        if (place >= size || (codes[place] ^ own) >> IGNORED_BITS)
            return true;
        if (codes[place] == own)
            return false;
    }
}

// Lanes with new keys would all try the same few empty slots. So each starts after those that the
// lanes below it will try, which are then sure to be filled. The whole wave must call this.
COOP__INLINE uint first_to_try(uint empty_slot, bool is_new, uint slots) {
    coop_lane_mask new_lanes = coop_lane_ballot(is_new);
    coop_lane_mask lower = new_lanes & (((coop_lane_mask)1 << coop_lane_id()) - 1);
    uint previous = lower ? 8 * (uint)sizeof(lower) - 1 - (uint)clz(lower) : coop_lane_id();
    bool is_in_order = coop_lane_shuffle(empty_slot, previous) <= empty_slot || !is_new;
    uint rank = coop_lane_rank(new_lanes), base = is_new ? empty_slot + COOP_MAX_LANES - rank : 0;
    for (uint distance = 1; distance < COOP_MAX_LANES; distance *= 2)
        base = max(base, coop__lane_shuffle_up(base, distance));
    uint slot = base + rank - COOP_MAX_LANES;
    return coop_lane_all(is_in_order) && is_new ? (slot < slots ? slot : slot - slots) : empty_slot;
}
#else
// For one work-item. A table that grows passes on all its state, and any other the keys it refused.
COOP__INLINE void take_over(const coop__table *table, global const coop__hash_state *from) {
    global coop__status *status = &table->state->status;
    if (IS_GROWTH) {
        status->faults = from->status.faults;
        status->inherited = from->status.inherited;
        status->length.culprit = from->status.length.culprit;
        table->state->next_number = from->next_number;
        if (from->status.length.error.faults)
            status->length = from->status.length;
    }
    for (uint stripe = 0; stripe < COOP__HASH_STRIPES; stripe++)
        table->state->refused_earlier += from->stripes[stripe].refused.count;
}
#endif

// Groups take their tiles in a scattered order. If the keys are too many, no part of the table then
// fills up long before its count shows that.
SCALAR_KERNEL merge_keys(TABLE_PARAMETERS(own), TABLE_PARAMETERS(other), VIEW_PARAMETERS(x),
                         VIEW_PARAMETERS(indices), global const coop__length *length, ulong most,
                         ulong tile_step, global const coop__length *errors) {
    const coop__table table = TABLE_OF(own, VALUE_BYTES, false);
    const coop__table source = TABLE_OF(other, OTHER_VALUE_BYTES, true);
    const x_view values = VIEW_OF(x);
    const indices_view picks = VIEW_OF(indices);
    ulong size = IS_GROWTH && other_state->status.length.error.faults ? 0 : size_of(length, most);
    if (get_global_id(0) == 0) {
        inherit_errors(&table, errors);
#if !IS_SORTED
        take_over(&table, other_state);
#endif
    }
    ulong first = get_group_id(0) * tile_step % get_num_groups(0) * TILE_ITEMS;
    uint added = 0;
    for (uint row = 0; row < TILE_ITEMS && first + row < size; row += GROUP_SIZE) {
        ulong place = min(first + row + get_local_id(0), size - 1);
        bool has_key = place == first + row + get_local_id(0);
#if IS_SORTED
        has_key &= is_taken((global const code *)other_slots, size, place);
        const coop__key key = decode(&table, ((global const code *)other_slots)[place]);
        coop__probe probe = {0};
        if (has_key)
            probe = coop__hash_find(&table, &key, 0);
        uint slot = first_to_try(probe.slot, has_key && !probe.has_key, own_shape.slots);
#else
        has_key &= *coop__slot_at(&source, (uint)place) > COOP__TOMBSTONE;
        const coop__key key = coop__key_in(&source, (uint)place);
        uint slot = coop__home_of(&table, &key);
#endif
        if (has_key) {
            ulong index = HAS_INDICES ? *indices_at(&picks, place) : place;
            if (HAS_INDICES & !IS_SORTED & (POLICY == REPLACES)) // see combine.cl
                index = (indices_stored)~index;
            coop__probe done = put_item(&table, &key, slot, x_at(&values, index));
            added += done.is_new;
            if (!VALUE_BYTES && done.is_new && own_shape.is_numbered && IS_GROWTH)
                *coop__number_at(&table, done.slot) = *coop__number_at(&source, (uint)place);
            else if (!VALUE_BYTES && done.is_new && own_shape.is_numbered)
                coop__take_number(&table, done.slot);
        }
    }
    add_to_count(&coop__hash_own_stripe(&table)->added, added);
}
