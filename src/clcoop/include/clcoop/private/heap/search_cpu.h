// Part of heap.h: how a CPU finds a free slot. Cores that share a word take turns at its cache
// line, so each thread stays with one slab of each class until that is full.

// A cursor holds a slab's page, above the number of its slots that the thread has still to look
// at. That slab is dirty already, since the finish kernel clears the cursors.
#define COOP__CURSOR_SHIFT 19
#define COOP__SPREAD 4

COOP__INLINE global uint *coop__thread_cursor(coop__heap heap, uint size_class) {
    return &heap.state->thread_cursors[coop__thread_number(heap.state->thread_keys)][size_class];
}

// Tries for the highest free slot below `end`, within one word, and lowers `end`. Taking it
// acquires its last owner's accesses.
COOP__INLINE uint coop__try_below(coop__heap heap, global uint *cursor, uint page, uint *end) {
    uint word = (*end - 1) / 32;
    global uint *live = coop__live_word(heap, page, word);
    uint vacant = ~coop_atomic_load(live) & UINT_MAX >> (32 * word + 32 - *end);
    *end = 32 * word;
    if (vacant == 0)
        return COOP__NONE;
    uint place = 31 - clz(vacant), bit = 1u << place;
    *end += 32 - clz(vacant ^ bit);
    if (coop__set_bits(live, bit) & bit)
        return COOP__NONE;
    coop_atomic_store(cursor, page << COOP__CURSOR_SHIFT | *end);
    return 32 * word + place;
}

COOP__INLINE coop__slot_place coop__take_below(coop__heap heap, global uint *cursor, uint page,
                                               uint end) {
    coop__slot_place place = {page, COOP__NONE};
    while (end > 0 && place.slot == COOP__NONE)
        place.slot = coop__try_below(heap, cursor, page, &end);
    return place;
}

// What serves most calls.
COOP__INLINE coop__slot_place coop__take_quickly(coop__heap heap, uint size_class,
                                                 coop__caller caller, int *marked) {
    (void)caller, (void)marked;
    global uint *cursor = coop__thread_cursor(heap, size_class);
    uint seen = coop_atomic_load(cursor), page = seen >> COOP__CURSOR_SHIFT;
    uint end = seen % (1u << COOP__CURSOR_SHIFT);
    return (coop__slot_place){page, end ? coop__try_below(heap, cursor, page, &end) : COOP__NONE};
}

// A slab that turns out to be full loses its mark.
COOP__INLINE coop__slot_place coop__take_or_unmark(coop__heap heap, uint size_class, uint page) {
    global uint *cursor = coop__thread_cursor(heap, size_class);
    coop__slot_place place = {page, COOP__NONE};
    uint owner = coop_atomic_load(coop__owner_word(heap, page));
    if (coop__is_slab_of(owner, size_class)) {
        coop__soil(heap, page, owner);
        place = coop__take_below(heap, cursor, page, coop__slab_slots(heap, size_class));
        if (place.slot == COOP__NONE)
            coop__unmark_if_full(heap, size_class, page);
    }
    if (place.slot == COOP__NONE)
        coop_atomic_store(cursor, 0);
    return place;
}

// From the thread's slab. Among few marked slabs it then looks once more from the top, so that a
// full one loses its mark. Among many the mark stays, since a free would soon have to set it again.
COOP__INLINE coop__slot_place coop__take_from_own(coop__heap heap, uint size_class) {
    global uint *cursor = coop__thread_cursor(heap, size_class);
    uint seen = coop_atomic_load(cursor), page = seen >> COOP__CURSOR_SHIFT;
    coop__slot_place place =
        coop__take_below(heap, cursor, page, seen % (1u << COOP__CURSOR_SHIFT));
    if (place.slot == COOP__NONE && seen != 0 &&
        coop__marked(&heap.state->classes[size_class]) <= 2 * (int)COOP__CORES(heap))
        place = coop__take_or_unmark(heap, size_class, page);
    return place;
}

// The slab's other tickets are passed over, once its mark offers their slots to everyone. The page
// is COOP__NONE if none is left.
COOP__INLINE coop__slot_place coop__take_fresh(coop__heap heap, uint size_class) {
    coop__slot_place ticket = coop__draw_ticket(heap, size_class);
    uint page = ticket.page;
    if (page == COOP__NONE)
        return (coop__slot_place){COOP__NONE, COOP__NONE};
    coop__mark(heap, size_class, page);
    coop__hand_over(); // whoever finds those tickets gone must find the mark
    uint slabs = COOP__SLAB_SERIAL(coop_atomic_load(coop__owner_word(heap, page)));
    atomic_max(&heap.state->classes[size_class].tickets,
               slabs * coop__slab_slots(heap, size_class));
    if (ticket.slot != 0) // it is another thread's, and two that shared it would share the next too
        return (coop__slot_place){page, COOP__NONE};
    return coop__take_or_unmark(heap, size_class, page);
}

// Threads work on different stretches of a launch. So slabs are shared out by the work-item's
// place in it, and a later free is then likely to find its slab in the same core's cache.
COOP__INLINE coop__slot_place coop__take_marked(coop__heap heap, uint size_class, uint marked,
                                                coop__caller caller, uint tries) {
    uint spread = (marked / (COOP__SPREAD * COOP__CORES(heap)) + 1) * (tries + 1);
    uint rank = (uint)(marked * (float)caller.work_item / caller.work_items) +
                mul_hi(coop__scramble((uint)caller.work_item + (tries << 24)), spread);
    global coop__size_class *record = &heap.state->classes[size_class];
    uint page = coop__marked_page(record, coop__atomic_load4(record->upper_counts), rank % marked);
    if (page == COOP__NONE)
        return (coop__slot_place){COOP__NONE, COOP__NONE};
    return coop__take_or_unmark(heap, size_class, page);
}
