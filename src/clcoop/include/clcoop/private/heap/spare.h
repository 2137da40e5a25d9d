// Part of heap.h: slots that can be used again.
//
// A malloc first reserves one of its class's spare slots, and then finds it through a tree of
// summary bits: one summary over the class's pages, and one in each slab over its words.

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

COOP__INLINE void coop__mark_word(coop__heap heap, uint size_class, uint page, uint word) {
    coop__tree tree = coop__tree_of(heap, size_class);
    coop__mark(heap, tree, 0, coop__position(tree, page, word));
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

// The number of a bit that this work-item has taken from a word, if `bits` held any that stayed.
COOP__INLINE uint coop__take_bit(global uint *word, uint *bits, uint seed) {
    uint taken = COOP__NONE;
    while (*bits != 0 && taken == COOP__NONE) { // it repeats only if someone else got the bit
        uint choice = coop__choose_bit(*bits, seed);
        uint earlier = atomic_and(word, ~(1u << choice));
        taken = earlier >> choice & 1 ? choice : COOP__NONE;
        *bits = earlier & ~(1u << choice);
        seed = coop__scramble(seed);
    }
    return taken;
}

// A child of a class's third level, by how many children that has. With even chances, one that
// covers only a few pages would draw a crowd to each slot that is freed there.
COOP__INLINE uint coop__choose_by_weight(global uint *root, uint bits, uint random) {
    uint choice = coop__lowest_bit(bits), total = 0;
    for (uint child = 0; child < COOP__MOST_PAGES / 1024; child++) {
        uint weight = popcount(coop_atomic_load(root + coop__summary_start(2) + child));
        total += weight;
        random = coop__scramble(random);
        choice = mul_hi(random, total) < weight ? child : choice;
    }
    return choice;
}

// The position after `position` in a walk through all words of the class's slabs, a step at a time.
COOP__INLINE uint coop__walk_on(coop__heap heap, coop__tree tree, uint position, bool *is_own) {
    uint page = position >> 5 * tree.slab_levels, word = position - coop__position(tree, page, 0);
    if (*is_own && 32 * (word + 1) < tree.slots)
        return position + 1;
    page = (page + 1) % COOP__PAGES(heap);
    uint owner = coop_atomic_load(coop__owner_word(heap, page));
    *is_own = owner & COOP__IS_SLAB && COOP__SLAB_CLASS(owner) == tree.size_class;
    return coop__position(tree, page, 0);
}

#define COOP__MOST_STEPS (1u << 30) // far more than a walk through the largest heap takes

// The spare slot that a reservation stands for. The search follows set bits down, and steps back
// from empty nodes. `route` makes the first choices, and `seed` the last
// and any later ones. Should the summaries lead nowhere, since someone is about to update them, it
// takes a step of a walk that does without them.
COOP__INLINE coop__slot_place coop__find_spare(coop__heap heap, uint size_class, uint route,
                                               uint seed) {
    coop__tree tree = coop__tree_of(heap, size_class);
    uint level = tree.top_level, position = 0, bit = COOP__NONE;
    uint walk = coop__position(tree, seed % COOP__PAGES(heap), 0);
    bool is_own = false;
    for (uint steps = 0; steps < COOP__MOST_STEPS && bit == COOP__NONE; steps++) {
        global uint *node = coop__node(heap, tree, level, position);
        uint bits = coop_atomic_load(node);
        if (level == 0)
            bit = coop__take_bit(node, &bits, seed);
        if (bits == 0) {
            if (coop__is_first_peer(coop__peers_at(node)))
                coop__unmark(heap, tree, level, position);
            route = seed = coop__scramble(seed);
            if (++level > tree.top_level) {
                position = walk = coop__walk_on(heap, tree, walk, &is_own);
                level = is_own ? 0 : tree.top_level;
            }
        } else if (level > 0) {
            uint random = coop__scramble((level > 1 ? route : seed) + level);
            uint child = level == tree.slab_levels + 3 ? coop__choose_by_weight(node, bits, random)
                                                       : coop__choose_bit(bits, random);
            level--;
            position = ((position >> 5 * level & ~31u) | child) << 5 * level;
        }
    }
    uint page = position >> 5 * tree.slab_levels;
    coop__slot_place place = {bit == COOP__NONE ? COOP__NONE : page,
                              32 * (position - coop__position(tree, page, 0)) + bit};
    return place;
}
