// Part of heap.h: the slots of slabs.
//
// A malloc first reserves one of its class's spare slots, and then finds it through a tree of
// summary bits: one summary over the class's pages, and one in each slab over its words. If there
// is none to reserve, it takes a ticket, which names a slot in a new slab.
#ifndef COOP__HEAP_SLOTS_H
#define COOP__HEAP_SLOTS_H

#include <clcoop/private/heap_pages.h>

// ---- Counting spare slots. A reservation that comes too late is not taken back, since that would
// hide a slot for a while. It leaves the count below zero, which the next offer mends.

COOP__INLINE bool coop__reserve_spare(global coop__size_class *size_class) {
    global uint *spare = (global uint *)&size_class->spare;
    return (int)coop_atomic_load(spare) > 0 && (int)coop__step_together(spare, -1) > 0;
}

COOP__INLINE void coop__count_spare(global coop__size_class *size_class, int slots) {
    while (slots > 0) { // it repeats only for reservations that were under way
        slots = clamp(-atomic_add(&size_class->spare, slots), 0, slots);
        if (slots > 0)
            atomic_max(&size_class->spare, 0);
    }
}

// ---- The tree. Level 0 is the words of spare bits. A position is a page and a word of it, and
// each level above uses five bits less of that. The summaries only guide a search: they may
// lag, so they need no fences.

typedef struct {
    uint size_class, slots;
    uint slab_levels, top_level;
} coop__tree;

static inline uint coop__levels_over(uint children) {
    return (children > 1) + (children > 32) + (children > 1024);
}

COOP__INLINE coop__tree coop__tree_of(coop__heap heap, uint size_class) {
    uint slots = coop__slab_slots(heap, size_class), levels = coop__levels_over((slots + 31) / 32);
    coop__tree tree = {size_class, slots, levels, levels + coop__levels_over(COOP__PAGES(heap))};
    return tree;
}

COOP__INLINE uint coop__position(coop__tree tree, uint page, uint word) {
    return page << 5 * tree.slab_levels | word;
}

COOP__INLINE global uint *coop__node(coop__heap heap, coop__tree tree, uint level, uint position) {
    uint page = position >> 5 * tree.slab_levels, word = position - coop__position(tree, page, 0);
    if (level == 0)
        return coop__spare_word(heap, page, word);
    if (level <= tree.slab_levels)
        return coop__page_area(heap, page) + coop__summary_start(level) + (word >> 5 * level);
    level -= tree.slab_levels;
    return heap.state->classes[tree.size_class].summary + coop__summary_start(level) +
           (page >> 5 * level);
}

// The bit that stands for a node of `level` in the node above.
static inline uint coop__bit_above(uint level, uint position) {
    return 1u << (position >> 5 * level) % 32;
}

// Tells the levels above that a node is no longer empty.
COOP__INLINE void coop__mark(coop__heap heap, coop__tree tree, uint level, uint position) {
    for (; level < tree.top_level; level++)
        if (atomic_or(coop__node(heap, tree, level + 1, position),
                      coop__bit_above(level, position)) != 0)
            break;
}

// Tells the levels above that a node is empty, and takes that back if it has filled meanwhile.
COOP__INLINE void coop__unmark(coop__heap heap, coop__tree tree, uint level, uint position) {
    for (; level < tree.top_level; level++) {
        uint bit = coop__bit_above(level, position);
        uint earlier = atomic_and(coop__node(heap, tree, level + 1, position), ~bit);
        if (!(earlier & bit))
            break;
        if (atomic_or(coop__node(heap, tree, level, position), 0u) != 0) {
            coop__mark(heap, tree, level, position);
            break;
        }
        if (earlier != bit)
            break;
    }
}

// Follows set bits down to a word of spare bits. `route` chooses among the pages and `seed` within
// one, five bits for each level.
COOP__INLINE uint coop__descend(coop__heap heap, coop__tree tree, uint route, uint seed) {
    uint position = 0;
    for (uint level = tree.top_level; level > 0; level--) {
        uint bits = coop_atomic_load(coop__node(heap, tree, level, position));
        if (bits == 0) {
            coop__unmark(heap, tree, level, position);
            return COOP__NONE;
        }
        uint start = (level > 1 ? route : seed) >> 5 * level % 30;
        position |= coop__bit_from(bits, start % 32) << 5 * (level - 1);
    }
    return position;
}

// A slot, counted through all positions, if the word at `position` has a spare one.
COOP__INLINE uint coop__take_from_word(coop__heap heap, coop__tree tree, uint position, uint seed) {
    global uint *word = coop__node(heap, tree, 0, position);
    uint taken = COOP__NONE, bits = coop_atomic_load(word);
    while (bits != 0 && taken == COOP__NONE) { // it repeats only if someone else got the bit
        uint choice = coop__bit_from(bits, seed % 32);
        bits = atomic_and(word, ~(1u << choice));
        taken = bits >> choice & 1 ? choice : COOP__NONE;
        bits &= ~(1u << choice);
        seed = coop__scramble(seed);
    }
    if (bits == 0)
        coop__unmark(heap, tree, 0, position);
    return taken;
}

// The position after `position` in a walk through all words of the class's slabs, a step at a time.
COOP__INLINE uint coop__walk_on(coop__heap heap, coop__tree tree, uint position, bool *is_own) {
    uint page = position >> 5 * tree.slab_levels, word = position - coop__position(tree, page, 0);
    if (*is_own && 32 * (word + 1) < tree.slots)
        return position + 1;
    page = (page + 1) % COOP__PAGES(heap);
    uint owner = coop_atomic_load(&heap.state->owners[page]);
    *is_own = owner & COOP__IS_SLAB && COOP__SLAB_CLASS(owner) == tree.size_class;
    return coop__position(tree, page, 0);
}

// A slot and its page.
typedef struct {
    uint page, slot;
} coop__slot_place;

#define COOP__MOST_SEARCHES (1u << 30) // far more than a walk through the largest heap takes

// The spare slot that a reservation stands for. Whenever the summaries lead nowhere, since someone
// is about to update them, the search takes a step of a walk that does without them.
COOP__INLINE coop__slot_place coop__find_spare(coop__heap heap, uint size_class, uint route,
                                               uint seed) {
    coop__tree tree = coop__tree_of(heap, size_class);
    coop__slot_place place = {COOP__NONE, 0};
    uint walk = coop__position(tree, seed % COOP__PAGES(heap), 0);
    bool is_own = false;
    for (uint searches = 0; searches < COOP__MOST_SEARCHES; searches++) {
        uint position = coop__descend(heap, tree, route, seed);
        if (position == COOP__NONE) {
            walk = coop__walk_on(heap, tree, walk, &is_own);
            position = is_own ? walk : COOP__NONE;
        }
        uint bit =
            position == COOP__NONE ? COOP__NONE : coop__take_from_word(heap, tree, position, seed);
        if (bit != COOP__NONE) {
            place.page = position >> 5 * tree.slab_levels;
            place.slot = 32 * (position - coop__position(tree, place.page, 0)) + bit;
            break;
        }
        route = seed = coop__scramble(seed);
    }
    return place;
}

// The next slot of the class's new slabs.
COOP__INLINE coop__slot_place coop__take_fresh(coop__heap heap, uint size_class) {
    global coop__size_class *record = &heap.state->classes[size_class];
    coop__slot_place place = {COOP__NONE, 0};
    if (coop_atomic_load(&record->is_out)) // so the tickets cannot wrap
        return place;
    uint ticket = coop__step_together(&record->tickets, 1),
         slots = coop__slab_slots(heap, size_class);
    uint serial = ticket / slots;
    place.slot = ticket % slots;
    if (serial < COOP__PAGES(heap)) {
        coop__peers peers = coop__peers_at(coop__proposals(heap, size_class) + serial);
        if (coop__is_first_peer(peers))
            place.page = coop__claim_slab(heap, size_class, serial);
        place.page = coop__from_first_peer(peers, place.page);
    }
    if (place.page == COOP__NONE)
        coop_atomic_store(&record->is_out, 1);
    return place;
}

// Makes slots of one word spare, but does not count them.
COOP__INLINE void coop__offer(coop__heap heap, uint size_class, uint page, uint word, uint bits) {
    if (atomic_or(coop__spare_word(heap, page, word), bits) == 0) {
        coop__tree tree = coop__tree_of(heap, size_class);
        coop__mark(heap, tree, 0, coop__position(tree, page, word));
    }
}

#endif
