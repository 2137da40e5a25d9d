// Part of hash.h: a table as the calls see it, and its counts.

// All but the pointers and the shape are known when the kernel is built.
typedef struct {
    global uint *words;
    global coop__hash_state *state;
    const coop__hash_shape *shape;
    uint key_bytes, value_bytes;
    bool is_const; // as the caller has declared it
} coop__table;

COOP__INLINE coop__table coop__table_of(const global void *slots, global coop__hash_state *state,
                                        const coop__hash_shape *shape, uint key_bytes,
                                        uint value_bytes, bool is_const) {
    coop__table table = {(global uint *)slots, state, shape, key_bytes, value_bytes, is_const};
    return table;
}

// Whether nothing writes to its slots during this launch.
COOP__INLINE bool coop__is_constant(const coop__table *table) {
    return table->is_const && !table->shape->is_written;
}

COOP__INLINE uint coop__key_words(const coop__table *table) {
    return (table->key_bytes + 3) / 4;
}

COOP__INLINE uint coop__words_in_slot(const coop__table *table) {
    return COOP__SLOT_BYTES(table->key_bytes, table->value_bytes) / 4;
}

COOP__INLINE global uint *coop__slot_at(const coop__table *table, uint slot) {
    return table->words + (ulong)slot * coop__words_in_slot(table);
}

COOP__INLINE uint coop__value_start(const coop__table *table) {
    return COOP__VALUE_OFFSET(table->key_bytes, table->value_bytes) / 4;
}

COOP__INLINE uint coop__value_words(const coop__table *table) {
    return (table->value_bytes + 3) / 4;
}

COOP__INLINE global void *coop__value_at(const coop__table *table, uint slot) {
    return coop__slot_at(table, slot) + coop__value_start(table);
}

COOP__INLINE global uint *coop__number_at(const coop__table *table, uint slot) {
    return coop__slot_at(table, table->shape->slots + COOP__HASH_SPARE_SLOTS) + slot;
}

COOP__INLINE uint coop__next_slot(const coop__table *table, uint slot) {
    return slot + 1 == table->shape->slots ? 0 : slot + 1;
}

// ---- Counts

COOP__INLINE global coop__hash_stripe *coop__hash_own_stripe(const coop__table *table) {
    return &table->state->stripes[coop__own_stripe(COOP__HASH_STRIPES)];
}

COOP__INLINE void coop__hash_note_use(const coop__table *table, uint use) {
    global uint *uses = &coop__hash_own_stripe(table)->uses;
    if (!(coop_atomic_load(uses) & use))
        atomic_or(uses, use);
}

// Whether the table has failed, now that a search has taken so many steps.
COOP__CALLED bool coop__hash_has_failed(global coop__hash_state *state, uint capacity, uint steps) {
    if (coop_atomic_load(&state->has_failed))
        return true;
    if (steps >= COOP__HASH_LONG_SEARCH)
        atomic_max(&state->longest_search, steps);
    ulong keys = state->status.length.total;
#pragma unroll 1
    for (uint stripe = 0; stripe < COOP__HASH_STRIPES; stripe++)
        keys += coop_atomic_load(&state->stripes[stripe].added);
    bool has_failed = keys > capacity || steps >= COOP__HASH_LONGEST_SEARCH;
    if (has_failed)
        coop_atomic_store(&state->has_failed, 1);
    return has_failed;
}

// Only a table that has failed cuts a search short.
COOP__INLINE bool coop__hash_gives_up(const coop__table *table, uint steps) {
    return steps % 64 == 0 && coop__hash_has_failed(table->state, table->shape->capacity, steps);
}

// What all that is computed from the table inherits. Read it between launches.
static inline coop__error_state coop__hash_failure(global const coop__hash_state *state) {
    global const coop__status *status = &state->status;
    uint faults = status->inherited.faults;
    ulong needed = status->length.error.faults ? status->length.total : status->inherited.needed;
    if (status->faults || status->length.error.faults)
        faults |= COOP__ERROR_INHERITED;
    coop__error_state failure = {status->faults ? 0 : needed, faults, 0};
    return failure;
}
