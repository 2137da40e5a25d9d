// Part of heap.h: which pages are free.
//
// Each word of `page_bits` decides over 16 pages. Its low half marks those of runs, and its high
// half those of slabs. A run never takes a page with either bit. A slab's bit is set blindly, and
// means nothing beside a run's.

#define COOP__BOTH_HALVES 0x10001u

COOP__INLINE uint coop__page_words(coop__heap heap) {
    return (COOP__PAGES(heap) + 15) / 16;
}

// A bit for each free page of a word.
COOP__INLINE uint coop__free_pages(coop__heap heap, uint word) {
    uint bits = coop_atomic_load(coop__page_bits(heap, word));
    return ~(bits | bits >> 16) & coop__low_bits(min(16u, COOP__PAGES(heap) - 16 * word));
}

// Has the finish kernel count a slab's slots again.
COOP__INLINE void coop__soil(coop__heap heap, uint page, uint owner) {
    if (!(owner & COOP__IS_DIRTY) &&
        coop__is_first_peer(coop__peers_at(coop__owner_word(heap, page))))
        atomic_or(coop__owner_word(heap, page), COOP__IS_DIRTY);
}

// At least as many pages as are free.
COOP__INLINE uint coop__pages_left(coop__heap heap) {
    return COOP__PAGES(heap) - coop_atomic_load(&heap.state->taken_pages);
}

// What a heap keeps for those who have nowhere else to go: a share of it, and a page for each
// class.
#define COOP__SCARCE_SHARE 20
COOP__INLINE uint coop__reserved_pages(coop__heap heap) {
    return COOP__PAGES(heap) / COOP__SCARCE_SHARE + COOP__CLASSES;
}
