// Part of hash.h: linear probing, with relaxed atomics alone.
//
// Within a launch each word of a slot is written once, and only the first may then become a
// tombstone. An insert claims the words in order. If one holds another key's word, it moves on, and
// the work-item that wrote that word goes on to the next. So each slot that is begun gets
// completed, nobody waits, and all inserts of one key end at one slot. Whoever writes its last word
// has added the key. No fence is needed, since no decision rests on the order of two different
// words.

typedef struct {
    uint slot;       // or, if a claim gave up, the spare one
    bool has_key;    // now
    bool is_new;     // this call has added it
    bool has_value;  // it was written together with the key
    uint first_word; // of the value, if the slot's head has that
} coop__probe;

// Slots of two words are read and claimed whole: on a GPU, a second access to a slot costs as much
// as the first. Their atomics of 32 and of 64 bits meet in the same memory unit.
COOP__INLINE bool coop__is_pair(const coop__table *table) {
    return COOP_HAS_ATOMIC64 && coop__slot_words(table) == 2;
}

// How many of a slot's words one load reads.
COOP__INLINE uint coop__head_words(const coop__table *table) {
    bool is_wide = coop__slot_words(table) % 4 == 0 && (table->is_constant || COOP__WIDE_LOADS);
    return is_wide ? 4 : coop__is_pair(table) ? 2 : 1;
}

COOP__INLINE uint coop__read_word(const coop__table *table, global uint *word) {
    return table->is_constant ? *word : coop_atomic_load(word);
}

COOP__INLINE uint4 coop__read_head(const coop__table *table, global uint *words) {
    if (coop__head_words(table) == 4)
        return table->is_constant ? *(global uint4 *)words : coop__atomic_load4(words);
#if COOP_HAS_ATOMIC64
    global ulong *pair = (global ulong *)words;
    if (coop__is_pair(table))
        return (uint4)(as_uint2(table->is_constant ? *pair : coop_atomic_load64(pair)), 0, 0);
#endif
    return (uint4)(coop__read_word(table, words), 0, 0, 0);
}

COOP__INLINE uint coop__head_word(uint4 head, uint word) {
    return word == 0 ? head.x : word == 1 ? head.y : word == 2 ? head.z : head.w;
}

// ---- Finding

COOP__INLINE bool coop__slot_holds(const coop__table *table, const coop__key *key, uint slot,
                                   uint4 head) {
    bool is_same = true;
    COOP__FOR_KEY_WORDS (table, word) {
        if (is_same) {
            uint seen = word < coop__head_words(table)
                            ? coop__head_word(head, word)
                            : coop__read_word(table, coop__slot_at(table, slot) + word);
            is_same = seen > COOP__TOMBSTONE && seen == (key->words[word] ^ COOP__SALT(slot));
        }
    }
    return is_same;
}

// Without the key, the result has the slot at which the search ended.
COOP__INLINE coop__probe coop__hash_find(const coop__table *table, const coop__key *key) {
    coop__probe probe = {coop__home_of(table, key), false, false, false, 0};
    for (uint steps = 1;; steps++, probe.slot = coop__next_slot(table, probe.slot)) {
        uint4 head = coop__read_head(table, coop__slot_at(table, probe.slot));
        probe.has_key = coop__slot_holds(table, key, probe.slot, head);
        probe.first_word = coop__head_word(head, coop__key_words(table));
        if (probe.has_key || head.x == COOP__EMPTY || coop__hash_gives_up(table, steps))
            return probe;
    }
}

// Whether a find's `first_word` is the whole value.
COOP__INLINE bool coop__head_has_value(const coop__table *table) {
    return table->value_bytes <= 4 && coop__key_words(table) < coop__head_words(table);
}

// ---- Claiming

// Sets `has_key` if the slot holds the key or can be made to.
COOP__INLINE void coop__claim_words(const coop__table *table, const coop__key *key, uint4 head,
                                    coop__probe *probe) {
    global uint *words = coop__slot_at(table, probe->slot);
    bool is_same = true, has_written = false;
    COOP__FOR_KEY_WORDS (table, word) {
        if (is_same) {
            uint wanted = key->words[word] ^ COOP__SALT(probe->slot);
            uint seen = word < coop__head_words(table) ? coop__head_word(head, word)
                        : has_written                  ? COOP__EMPTY
                                                       : coop_atomic_load(words + word);
            if (seen == COOP__EMPTY)
                seen = coop_atomic_cas(words + word, COOP__EMPTY, wanted);
            has_written = seen == COOP__EMPTY;
            is_same = has_written || seen == wanted;
        }
    }
    probe->has_key = is_same;
    probe->is_new = has_written;
}

// The same for an empty pair, whose value is written with its key.
COOP__INLINE void coop__claim_pair(const coop__table *table, const coop__key *key, uint4 head,
                                   coop__probe *probe) {
#if COOP_HAS_ATOMIC64
    uint2 wanted = (uint2)(key->words[0] ^ COOP__SALT(probe->slot), probe->first_word);
    global ulong *pair = (global ulong *)coop__slot_at(table, probe->slot);
    uint seen = as_uint2(coop_atomic_cas64(pair, as_ulong(head.xy), as_ulong(wanted))).x;
    probe->has_value = probe->is_new = seen == COOP__EMPTY;
    probe->has_key = probe->is_new || seen == wanted.x;
#endif
}

// Finds the key or adds it, from `slot` on, and counts nothing. A new key may get `value`, unless
// that is null: the first word of one, if it has no more.
COOP__INLINE coop__probe coop__hash_claim(const coop__table *table, const coop__key *key, uint slot,
                                          const uint *value) {
    coop__probe probe = {slot, false, false, false, value ? *value : 0};
    for (uint steps = 1;; steps++, probe.slot = coop__next_slot(table, probe.slot)) {
        global uint *words = coop__slot_at(table, probe.slot);
        uint4 head = coop__read_head(table, words);
        bool is_empty = head.x == COOP__EMPTY;
        if (is_empty || head.x == (key->words[0] ^ COOP__SALT(probe.slot))) {
            if (coop__is_barred(table, key, probe.slot)) // no search may end here, short of the key
                coop_atomic_cas(words, COOP__EMPTY, COOP__TOMBSTONE);
            else if (value && is_empty && coop__is_pair(table))
                coop__claim_pair(table, key, head, &probe);
            else
                coop__claim_words(table, key, head, &probe);
        }
        if (probe.has_key || coop__hash_gives_up(table, steps))
            break;
    }
    if (!probe.has_key) {
        coop__counter_add(&coop__hash_own_stripe(table)->refused, 1);
        probe.slot = table->shape->slots;
    }
    return probe;
}
