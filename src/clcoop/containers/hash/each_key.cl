// Does one ACTION for each key, in the order of the keys. A group takes `span` of them.
//
// A CPU's core works in batches: it first asks its cache for all their slots. To fill a map, each
// core reads all keys and takes those whose hashes are its own. Equal keys then meet in order.
#include "generated.h"
#include "put.cl"

#define CONTAINS 0
#define FIND 1   // `x` has the one default value, and is aligned as `out` is
#define NUMBER 2 // in a numbered set
#define ERASE 3
#define INSERT 4
#define PLACE 5 // inserts into a set, and gives each key's slot

#define BATCH 64

typedef struct {
    coop__table table;
    keys_view keys;
    x_view x;
    global char *out;
} key_job;

COOP__INLINE void find(const key_job *job, ulong index, const coop__key *key) {
    global x_stored *out = (global x_stored *)(job->out + index * VALUE_BYTES);
    short_value held;
    coop__probe probe = coop__hash_find(&job->table, key, held.words);
    if (!probe.has_key)
        copy_value(out, x_at(&job->x, 0));
    else if (!coop__head_is_all(&job->table))
        copy_value(out, coop__value_at(&job->table, probe.slot));
    else
        for (uint part = 0; part < SHORT_PARTS; part++)
            out[part] = held.parts[part];
}

// Whether the number of keys has changed.
COOP__INLINE bool act(const key_job *job, ulong index, const coop__key *key) {
    const coop__table *table = &job->table;
#if ACTION == CONTAINS
    job->out[index] = coop__hash_contains(table, key);
#elif ACTION == FIND
    find(job, index, key);
#elif ACTION == NUMBER
    ((global long *)job->out)[index] = coop__set_number(table, key);
#elif ACTION == ERASE
    return coop__hash_bury(table, key);
#else
    coop__probe probe = put_item(table, key, coop__home_of(table, key), x_at(&job->x, index));
    if (ACTION == PLACE)
        ((global uint *)job->out)[index] = probe.slot;
    if (!VALUE_BYTES && probe.is_new && table->shape->is_numbered)
        coop__take_number(table, probe.slot);
    return probe.is_new;
#endif
    return false;
}

COOP__INLINE void count(const coop__table *table, uint changes) {
    global coop__hash_stripe *stripe = coop__hash_own_stripe(table);
    add_to_count(ACTION == ERASE ? &stripe->erased : &stripe->added, changes);
}

#if GROUP_SIZE == 1
COOP__INLINE void take_batch(const key_job *job, ulong first, uint size, uint owner, uint owners) {
    const coop__table *table = &job->table;
    coop__key keys[BATCH];
    uint homes[BATCH], places[BATCH], taken = 0, changes = 0;
    for (uint place = 0; place < size; place++) {
        coop__key key = key_at(table, &job->keys, first + place);
        COOP__FOR_KEY_WORDS (table, word)
            keys[taken].words[word] = key.words[word];
        uint hash = coop__hash_of(table, &key);
        homes[taken] = mul_hi(hash, table->shape->slots);
        places[taken] = place;
        taken += mul_hi(hash, owners) == owner;
    }
    for (uint pick = 0; pick < taken; pick++)
        coop__prefetch_for_core(coop__slot_at(table, homes[pick]));
    for (uint pick = 0; pick < taken; pick++)
        changes += act(job, first + places[pick], &keys[pick]);
    count(table, changes);
}
#endif

// A change has its inputs' `errors`. A look-up's are `dirty`, or else zeroed, and get the table's.
COOP__INLINE void pass_errors(const coop__table *table, global coop__length *errors,
                              global coop__length *dirty) {
#if ACTION < ERASE
    zero_faults(dirty);
    errors->error = coop__hash_failure(table->state);
    errors->culprit = table->state->status.length.culprit;
#elif ACTION != PLACE
    inherit_errors(table, errors);
#endif
}

SCALAR_KERNEL for_each_key(TABLE_PARAMETERS(own), KEY_PARAMETERS, VIEW_PARAMETERS(x),
                           global char *out, ulong span, uint owners, global coop__length *errors,
                           global coop__length *dirty) {
    const key_job job = {TABLE_OF(own, VALUE_BYTES, ACTION < ERASE), VIEW_OF(keys), VIEW_OF(x),
                         out};
    if (get_global_id(0) == 0)
        pass_errors(&job.table, errors, dirty);
#if GROUP_SIZE == 1
    ulong first = get_group_id(0) / owners * span, end = min(first + span, size_of(length, most));
    for (; first < end; first += BATCH)
        take_batch(&job, first, (uint)min(end - first, (ulong)BATCH), get_group_id(0) % owners,
                   owners);
#else
    if (get_global_id(0) < size_of(length, most)) {
        coop__key key = key_at(&job.table, &job.keys, get_global_id(0));
        count(&job.table, act(&job, get_global_id(0), &key));
    }
#endif
}
