// Part of heap.h: how a CPU finds a free slot. Cores that share a word take turns at its cache
// line, so each thread stays with one slab of each class until that is full.

// A cursor holds a page, counted from 1, above one of its words. It is only a hint.
#define COOP__CURSOR_SHIFT 16

COOP__INLINE global uint *coop__thread_cursor(coop__heap heap, uint size_class) {
    return &heap.state->thread_cursors[coop__thread_number(heap.state->thread_keys)][size_class];
}

// The slab's next free slot, from `word` on and around. Taking it acquires its last owner's
// accesses.
COOP__INLINE uint coop__take_from_slab(coop__heap heap, global uint *cursor, uint page, uint word,
                                       uint owner) {
    uint bytes = coop__class_bytes(COOP__SLAB_CLASS(owner));
    uint slots = (1u << COOP__PAGE_SHIFT(heap)) / bytes;
    for (uint seen = 0; seen < slots; seen += 32, word++) {
        word = 32 * word < slots ? word : 0;
        global uint *live = coop__live_word(heap, page, word);
        for (uint vacant; (vacant = ~coop_atomic_load(live) & coop__slot_bits(slots, word));) {
            uint place = coop__lowest_bit(vacant), bit = 1u << place;
            if (coop__set_bits(live, bit) & bit)
                continue;
            coop_atomic_store(cursor, (page + 1) << COOP__CURSOR_SHIFT | word);
            coop__soil(heap, page, owner);
            return 32 * word + place;
        }
    }
    return COOP__NONE;
}

// A slab that turns out to be full loses its mark.
COOP__INLINE coop__slot_place coop__take_or_unmark(coop__heap heap, global uint *cursor,
                                                   uint size_class, uint page, uint word) {
    coop__slot_place place = {page, COOP__NONE};
    uint owner = coop_atomic_load(coop__owner_word(heap, page));
    if (coop__is_slab_of(owner, size_class)) {
        place.slot = coop__take_from_slab(heap, cursor, page, word, owner);
        if (place.slot == COOP__NONE)
            coop__unmark_if_full(heap, size_class, page);
    }
    if (place.slot == COOP__NONE)
        coop_atomic_store(cursor, 0);
    return place;
}

COOP__INLINE coop__slot_place coop__take_nearby(coop__heap heap, uint size_class) {
    global uint *cursor = coop__thread_cursor(heap, size_class);
    uint seen = coop_atomic_load(cursor);
    if (seen == 0)
        return (coop__slot_place){COOP__NONE, COOP__NONE};
    return coop__take_or_unmark(heap, cursor, size_class, (seen >> COOP__CURSOR_SHIFT) - 1,
                                seen & coop__low_bits(COOP__CURSOR_SHIFT));
}

// The slab's other tickets are passed over, once its mark offers their slots to everyone. The page
// is COOP__NONE if none is left.
COOP__INLINE coop__slot_place coop__take_fresh(coop__heap heap, uint size_class) {
    uint page = coop__draw_ticket(heap, size_class).page;
    if (page == COOP__NONE)
        return (coop__slot_place){COOP__NONE, COOP__NONE};
    coop__mark(heap, size_class, page);
    coop__hand_over(); // whoever finds those tickets gone must find the mark
    uint slabs = COOP__SLAB_SERIAL(coop_atomic_load(coop__owner_word(heap, page)));
    atomic_max(&heap.state->classes[size_class].tickets,
               slabs * coop__slab_slots(heap, size_class));
    return coop__take_or_unmark(heap, coop__thread_cursor(heap, size_class), size_class, page, 0);
}

// Threads work on different stretches of a launch. So slabs are shared out by the work-item's
// place in it, and a later free is then likely to find its slab in the same core's cache.
COOP__INLINE coop__slot_place coop__take_marked(coop__heap heap, uint size_class, uint marked,
                                                coop__caller caller, uint misses) {
    uint rank = (uint)(marked * (float)caller.work_item / caller.work_items) + misses;
    uint page = coop__marked_page(&heap.state->classes[size_class], rank % marked);
    if (page == COOP__NONE)
        return (coop__slot_place){COOP__NONE, COOP__NONE};
    return coop__take_or_unmark(heap, coop__thread_cursor(heap, size_class), size_class, page, 0);
}
