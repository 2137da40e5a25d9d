// Part of hash.h: linear probing, with relaxed atomics alone.
//
// Within a launch each word of a slot is written once, and only the first may then become a
// tombstone. An insert claims the words in order. If one holds another key's word, it moves on, and
// the work-item that wrote that word goes on to the next. So each slot that is begun gets
// completed, nobody waits, and all inserts of one key end at one slot. Whoever writes its last word
// has added the key. No fence is needed, since no decision rests on the order of two different
// words.

typedef struct {
    uint slot;    // or, if a claim gave up, the spare one
    bool has_key; // now
    bool is_new;  // this call has added it
    bool gave_up; // so the table has failed
} coop__probe;

// How many of a slot's words one load reads: its head.
COOP__INLINE uint coop__head_words(const coop__table *table) {
    if (coop__words_in_slot(table) % 4 == 0 && (table->is_const || COOP__WIDE_LOADS))
        return 4;
    return COOP_HAS_ATOMIC64 && coop__words_in_slot(table) == 2 ? 2 : 1;
}

COOP__INLINE bool coop__head_is_all(const coop__table *table) {
    return coop__head_words(table) == coop__words_in_slot(table);
}

COOP__INLINE uint coop__read_word(const coop__table *table, global uint *word) {
    return coop__is_constant(table) ? *word : coop_atomic_load(word);
}

COOP__INLINE uint4 coop__read_head(const coop__table *table, global uint *words) {
    if (coop__head_words(table) == 4)
        return coop__is_constant(table) ? *(global uint4 *)words : coop__atomic_load4(words);
#if COOP_HAS_ATOMIC64
    global ulong *pair = (global ulong *)words;
    if (coop__head_words(table) == 2)
        return (uint4)(as_uint2(coop__is_constant(table) ? *pair : coop_atomic_load64(pair)), 0, 0);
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

// Without the key, the result has the slot at which the search ended. If a head is all of a slot,
// the key's value is copied to `value`, unless this is null.
COOP__INLINE coop__probe coop__hash_find(const coop__table *table, const coop__key *key,
                                         uint *value) {
    coop__probe probe = {coop__home_of(table, key), false, false, false};
    uint4 head;
    for (uint steps = 1;; steps++, probe.slot = coop__next_slot(table, probe.slot)) {
        head = coop__read_head(table, coop__slot_at(table, probe.slot));
        probe.has_key = coop__slot_holds(table, key, probe.slot, head);
        if (probe.has_key || head.x == COOP__EMPTY || coop__hash_gives_up(table, steps))
            break;
    }
    probe.gave_up = !probe.has_key && head.x != COOP__EMPTY;
#pragma unroll
    for (uint word = 0; word < 3; word++)
        if (value && coop__head_is_all(table) && word < coop__value_words(table))
            value[word] = coop__head_word(head, coop__value_start(table) + word);
    return probe;
}

// ---- Claiming

// Sets `has_key` if the slot holds the key or can be made to.
COOP__INLINE void coop__claim_words(const coop__table *table, const coop__key *key,
                                    const uint *value, uint4 head, coop__probe *probe) {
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
    for (uint word = 0; value && has_written && word < coop__value_words(table); word++)
        words[coop__value_start(table) + word] = value[word];
}

// On a GPU, a second write to a slot costs as much as the first. So where an atomic is as wide as
// the slot, that claims it whole. Atomics of all widths meet in one memory unit.
COOP__INLINE bool coop__claims_whole(const coop__table *table) {
    return coop__head_is_all(table) &&
           (coop__words_in_slot(table) == 2 || (coop__words_in_slot(table) == 4 && COOP__SWAP128));
}

// For a slot whose `head` was empty. If another has come first, that becomes what the slot holds.
COOP__INLINE bool coop__claim_whole(const coop__table *table, const coop__key *key, uint slot,
                                    const uint *value, uint4 *head) {
    uint words[4];
#pragma unroll
    for (uint word = 0; word < 4; word++) {
        uint place = word - coop__value_start(table);
        words[word] = word < coop__key_words(table) ? key->words[word] ^ COOP__SALT(slot)
                      : value && place < coop__value_words(table) ? value[place]
                                                                  : coop__head_word(*head, word);
    }
    uint4 expected = *head, wanted = (uint4)(words[0], words[1], words[2], words[3]);
#if COOP__SWAP128
    if (coop__words_in_slot(table) == 4)
        *head = coop__atomic_cas4(coop__slot_at(table, slot), expected, wanted);
#endif
#if COOP_HAS_ATOMIC64
    if (coop__words_in_slot(table) == 2)
        head->lo = as_uint2(coop_atomic_cas64((global ulong *)coop__slot_at(table, slot),
                                              as_ulong(expected.lo), as_ulong(wanted.lo)));
#endif
    return head->x == COOP__EMPTY && all(*head == expected);
}

// Finds the key or adds it, from `slot` on, and counts nothing. A new key gets the words of
// `value`, unless that is null.
COOP__INLINE coop__probe coop__hash_claim(const coop__table *table, const coop__key *key, uint slot,
                                          const uint *value) {
    coop__probe probe = {slot, false, false, false};
    for (uint steps = 1;; steps++, probe.slot = coop__next_slot(table, probe.slot)) {
        global uint *words = coop__slot_at(table, probe.slot);
        uint4 head = coop__read_head(table, words);
        if (head.x == COOP__EMPTY || head.x == (key->words[0] ^ COOP__SALT(probe.slot))) {
            if (coop__is_barred(table, key, probe.slot)) // no search may end here, short of the key
                coop_atomic_cas(words, COOP__EMPTY, COOP__TOMBSTONE);
            else if (coop__claims_whole(table) && head.x == COOP__EMPTY &&
                     coop__claim_whole(table, key, probe.slot, value, &head))
                probe.has_key = probe.is_new = true;
            else
                coop__claim_words(table, key, value, head, &probe);
        }
        if (probe.has_key || coop__hash_gives_up(table, steps))
            break;
    }
    probe.gave_up = !probe.has_key;
    if (probe.gave_up) {
        coop__counter_add(&coop__hash_own_stripe(table)->refused, 1);
        probe.slot = table->shape->slots;
    }
    return probe;
}
