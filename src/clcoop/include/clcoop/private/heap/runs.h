// Part of heap.h: runs of pages, which are taken from the first page up.

#define COOP__CURSOR_TRIES 4
#define COOP__MOST_MISSES 16 // searches that find nothing, while others keep freeing shorter runs
#define COOP__LENGTH_BITS 14 // of `no_run`

// The bits of a word that stand for pages from `first` below `end`.
static inline uint coop__pages_in_word(uint word, uint first, uint end) {
    return coop__low_bits(min(16u, end - 16 * word)) & ~coop__low_bits(sub_sat(first, 16 * word));
}

COOP__INLINE void coop__release_pages(coop__heap heap, uint first, uint end) {
    for (uint word = first / 16; 16 * word < end; word++)
        atomic_and(coop__page_bits(heap, word),
                   ~(coop__pages_in_word(word, first, end) * COOP__BOTH_HALVES));
    coop__hand_over(); // whoever sees this release counted must find the pages
    atomic_inc(&heap.state->releases);
    coop_atomic_store(&heap.state->no_run, 0); // or it would hold again when the count has wrapped
}

COOP__INLINE bool coop__take_in_word(coop__heap heap, uint word, uint pages) {
    global uint *bits = coop__page_bits(heap, word);
    for (uint expected = 0; !(expected & pages * COOP__BOTH_HALVES);) {
        uint seen = coop_atomic_cas(bits, expected, expected | pages);
        if (seen == expected)
            return true;
        expected = seen; // someone else has taken or released a page of this word
    }
    return false;
}

// All or nothing. Rivals go through the words in one order, so one of them succeeds.
COOP__INLINE bool coop__take_pages(coop__heap heap, uint first, uint end) {
    for (uint word = first / 16; 16 * word < end; word++)
        if (!coop__take_in_word(heap, word, coop__pages_in_word(word, first, end))) {
            if (16 * word > first)
                coop__release_pages(heap, first, 16 * word);
            return false;
        }
    atomic_add(&heap.state->taken_pages, end - first);
    return true;
}

// The first of `length` free pages in a row, from page `from` on. Unless `may_split`, a stretch
// of free pages that reaches back to `from` is passed over.
COOP__INLINE uint coop__find_run(coop__heap heap, uint from, uint length, bool may_split) {
    int first = may_split ? from : -1; // of the free pages just before `page`
    for (uint page = from; page < COOP__PAGES(heap);) {
        uint word_end = (page | 15) + 1, vacant = coop__free_pages(heap, page / 16) >> page % 16;
        while (page < word_end) {
            uint stretch = coop__lowest_bit(~vacant);
            page += stretch;
            if (first >= 0 && page - first >= length)
                return first;
            if (page < word_end) {
                vacant >>= stretch;
                uint taken = vacant ? coop__lowest_bit(vacant) : word_end - page;
                vacant >>= taken;
                first = page += taken;
            }
        }
    }
    return COOP__NONE;
}

// A crowd shares out a stretch of free pages through the cursor, without gaps or collisions.
COOP__INLINE uint coop__run_by_cursor(coop__heap heap, uint length) {
    global uint *cursor = &heap.state->run_cursor;
    for (uint tries = 0; tries < COOP__CURSOR_TRIES; tries++) {
        uint from = coop_atomic_load(cursor), first = coop__find_run(heap, from, length, true);
        if (first == COOP__NONE)
            break;
        if (first > from)
            atomic_max(cursor, first);
        first = atomic_add(cursor, length);
        if (first <= COOP__PAGES(heap) - length && coop__take_pages(heap, first, first + length))
            return first;
    }
    return COOP__NONE;
}

// The first page of a new run. It tries again only if someone else has taken or released pages.
COOP__INLINE uint coop__claim_run(coop__heap heap, uint length, uint seed) {
    global coop__heap_state *state = heap.state;
    for (uint tries = 0, misses = 0; tries < 4 * COOP__MOST_PAGES && misses < COOP__MOST_MISSES;
         tries++) {
        uint releases = coop_atomic_load(&state->releases);
        uint epoch = releases << COOP__LENGTH_BITS;
        uint too_long = coop_atomic_load(&state->no_run) - epoch;
        if (length > coop__pages_left(heap) || (too_long != 0 && too_long <= length))
            break;
        coop__hand_over(); // the search sees all that those releases gave back
        uint first = tries == 0 ? coop__run_by_cursor(heap, length) : COOP__NONE;
        if (first != COOP__NONE)
            return first;

        seed = coop__scramble(seed); // rivals start at different places
        first = coop__find_run(heap, seed % COOP__PAGES(heap), length, false);
        if (first == COOP__NONE)
            first = coop__find_run(heap, 0, length, true);
        misses += first == COOP__NONE;
        if (first == COOP__NONE) // the next turn ends on this, unless pages have come back
            coop_atomic_store(&state->no_run, epoch + length);
        else if (coop__take_pages(heap, first, first + length))
            return first;
    }
    return COOP__NONE;
}

COOP__INLINE void coop__release_run(coop__heap heap, uint first, uint length) {
    atomic_sub(&heap.state->taken_pages, length);
    coop__hand_over(); // the run's contents and its owner's word are settled before anyone takes it
    coop__release_pages(heap, first, first + length);
    atomic_min(&heap.state->run_cursor, first);
}
