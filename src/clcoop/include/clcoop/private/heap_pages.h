// Part of heap.h: finding free pages, for runs from the first page up and for slabs from the last
// down.
//
// Each word of `page_bits` decides over 16 pages. Its low half marks those of runs, and its high
// half those of slabs. A run never takes a page with either bit. A slab's bit is set blindly, and
// means nothing beside a run's.
#ifndef COOP__HEAP_PAGES_H
#define COOP__HEAP_PAGES_H

#include <clcoop/private/heap_state.h>

#define COOP__BOTH_HALVES 0x10001u

COOP__INLINE uint coop__page_words(coop__heap heap) {
    return (COOP__PAGES(heap) + 15) / 16;
}

// A bit for each free page of a word.
COOP__INLINE uint coop__free_pages(coop__heap heap, uint word) {
    uint bits = coop_atomic_load(coop__page_bits(heap, word));
    return ~(bits | bits >> 16) & coop__low_bits(min(16u, COOP__PAGES(heap) - 16 * word));
}

// At least as many pages as are free.
COOP__INLINE uint coop__pages_left(coop__heap heap) {
    return COOP__PAGES(heap) - coop_atomic_load(&heap.state->taken_pages);
}

// ---- Runs

#define COOP__CURSOR_TRIES 4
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
    for (uint tries = 0; tries < 4 * COOP__MOST_PAGES; tries++) {
        uint releases = coop_atomic_load(&state->releases);
        uint verdict = releases << COOP__LENGTH_BITS;
        uint too_long = coop_atomic_load(&state->no_run) - verdict;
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
        if (first == COOP__NONE) // the next turn ends on this, unless pages have come back
            coop_atomic_store(&state->no_run, verdict + length);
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

// ---- New slabs
//
// Everyone with a ticket for a new slab needs the same page, and none may wait for another to find
// it. So each proposes a page, the first proposal stands, and all try to take that one. If it has
// gone elsewhere, they propose again. No page is ever held without being used. The holder of the
// slab's first ticket draws its proposal from a cursor, which is quickest and collides with nobody.

#define COOP__NO_PAGE_LEFT UINT_MAX // as a proposal; 0 is none yet, and the rest count pages from 1
#define COOP__SETTLED 0x80000000u   // beside a proposal that has come true

// The cursor counts pages from the last down. This turns its value into a page, and back.
COOP__INLINE uint coop__from_the_end(coop__heap heap, uint count) {
    return COOP__PAGES(heap) - 1 - count % COOP__PAGES(heap);
}

// A free page near the cursor. With each of their `tries`, rivals spread more widely.
COOP__INLINE uint coop__propose_nearby(coop__heap heap, uint tries, uint seed) {
    uint left = coop__pages_left(heap), words = coop__page_words(heap);
    uint cursor = coop_atomic_load(&heap.state->slab_cursor);
    uint spread = min(1u << min(2 * tries, 16u), left);
    uint word = coop__from_the_end(heap, cursor + mul_hi(seed, spread)) / 16;
    for (uint step = 0; left > 0 && step < words; step++, word = (word ? word : words) - 1) {
        uint vacant = coop__free_pages(heap, word);
        if (vacant) {
            uint rank = popcount(vacant) - 1 - seed % min(spread, popcount(vacant));
            uint page = 16 * word + coop__ranked_bit(vacant, rank);
            if (step > 1 && tries <= 1) // the cursor hops over what is taken
                atomic_max(&heap.state->slab_cursor, coop__from_the_end(heap, page) + 1);
            return page + 1;
        }
    }
    return COOP__NO_PAGE_LEFT;
}

// Whether `page` is, or now becomes, the slab of `owner`.
COOP__INLINE bool coop__settle_slab(coop__heap heap, uint page, uint owner, global uint *standing) {
    global coop__heap_state *state = heap.state;
    uint seen = coop_atomic_load(coop__owner_word(heap, page)), bit = 1u << page % 16;
    if (seen != 0) // a load is far cheaper than the atomics below
        return seen == owner;
    if (atomic_or(coop__page_bits(heap, page / 16), bit << 16) & bit)
        return false;
    coop__hand_over(); // a run that was freed here comes before all who learn of the new owner
    seen = coop_atomic_cas(coop__owner_word(heap, page), 0, owner);
    if (seen == 0) {
        coop_atomic_cas(standing, page + 1, (page + 1) | COOP__SETTLED);
        atomic_inc(&state->taken_pages);
    }
    return seen == 0 || seen == owner;
}

// Makes the first proposal, from the cursor, and returns the one that stands.
COOP__INLINE uint coop__propose_next(coop__heap heap, global uint *standing) {
    uint own = coop__from_the_end(heap, atomic_inc(&heap.state->slab_cursor)) + 1;
    uint seen = coop_atomic_cas(standing, 0, own);
    return seen == 0 ? own : seen;
}

// Proposes pages until one has come true. `proposal` is the one that stood when last read.
COOP__INLINE uint coop__agree_on_page(coop__heap heap, global uint *standing, uint proposal,
                                      uint owner) {
    for (uint tries = 0; tries < 4 * COOP__MOST_PAGES && proposal != COOP__NO_PAGE_LEFT; tries++) {
        if (proposal & COOP__SETTLED ||
            (proposal != 0 && coop__settle_slab(heap, proposal - 1, owner, standing)))
            return (proposal & ~COOP__SETTLED) - 1;
        uint own = coop__propose_nearby(heap, tries, coop__scramble(owner + (proposal << 16)));
        uint seen = coop_atomic_load(standing); // someone has usually been quicker
        if (seen == proposal)
            seen = coop_atomic_cas(standing, proposal, own);
        proposal = seen == proposal ? own : seen;
    }
    return COOP__NONE;
}

// `serial` counts a class's new slabs from 0 in each launch.
static inline uint coop__new_owner(uint size_class, uint serial) {
    return COOP__IS_SLAB | COOP__IS_DIRTY | (serial + 1) << COOP__SERIAL_SHIFT | size_class;
}

// A new slab's page. A run may have been freed there, so both ways acquire what its taker had.
COOP__INLINE uint coop__claim_slab(coop__heap heap, uint size_class, uint serial, bool is_first) {
    global uint *standing = coop__proposal(heap, size_class, serial);
#if COOP_HAS_FENCE
    uint proposal = coop_atomic_load_acquire(standing);
#else
    uint proposal = coop_atomic_load(standing);
#endif
    if (proposal & COOP__SETTLED)
        return proposal == COOP__NO_PAGE_LEFT ? COOP__NONE : proposal - COOP__SETTLED - 1;
    if (is_first && proposal == 0)
        proposal = coop__propose_next(heap, standing);
    uint page = coop__agree_on_page(heap, standing, proposal, coop__new_owner(size_class, serial));
    coop__hand_over();
    return page;
}

// Tries once to find a page for a slab that nobody has needed yet.
COOP__INLINE void coop__prepare_slab(coop__heap heap, uint size_class, uint serial) {
    global uint *standing = coop__proposal(heap, size_class, serial);
    uint proposal =
        coop_atomic_load(standing) == 0 ? coop__propose_next(heap, standing) : COOP__SETTLED;
    if (!(proposal & COOP__SETTLED))
        coop__settle_slab(heap, proposal - 1, coop__new_owner(size_class, serial), standing);
}

#endif
