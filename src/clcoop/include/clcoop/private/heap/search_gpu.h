// Part of heap.h: how a GPU finds a free slot. Each work-item tries at random, so that few meet.

#ifndef COOP__MISSES_TO_UNMARK
#define COOP__MISSES_TO_UNMARK 2
#endif

COOP__INLINE coop__slot_place coop__take_nearby(coop__heap heap, uint size_class) {
    (void)heap, (void)size_class;
    return (coop__slot_place){COOP__NONE, COOP__NONE};
}

// The page is COOP__NONE if none is left.
COOP__INLINE coop__slot_place coop__take_fresh(coop__heap heap, uint size_class) {
    coop__slot_place place = coop__draw_ticket(heap, size_class);
    if (place.page == COOP__NONE ||
        !coop__set_together(coop__live_word(heap, place.page, place.slot / 32),
                            1u << place.slot % 32))
        place.slot = COOP__NONE;
    return place;
}

// One of the 128 slots from `word` on. Taking it acquires its last owner's accesses.
COOP__INLINE uint coop__take_from_four(coop__heap heap, uint page, uint word, uint slots,
                                       uint random) {
    uint4 vacant = ~coop__atomic_load4(coop__live_word(heap, page, word)) &
                   (uint4)(coop__slot_bits(slots, word), coop__slot_bits(slots, word + 1),
                           coop__slot_bits(slots, word + 2), coop__slot_bits(slots, word + 3));
    uint taken = COOP__NONE;
    for (uint count; taken == COOP__NONE && (count = coop__popcount4(vacant)) > 0;) {
        random = coop__scramble(random);
        uint choice = coop__ranked_bit4(vacant, mul_hi(random, count)), bit = 1u << choice % 32;
        uint earlier = coop__set_bits(coop__live_word(heap, page, word + choice / 32), bit);
        taken = earlier & bit ? COOP__NONE : 32 * word + choice;
        vacant &= ~(earlier & as_uint4((uint4)(0, 1, 2, 3) == choice / 32));
    }
    return taken;
}

COOP__INLINE coop__slot_place coop__take_marked(coop__heap heap, uint size_class, uint marked,
                                                coop__caller caller, uint misses) {
    // The count tells apart a work-item's calls, as far as anything has changed between them.
    uint random = coop__scramble(coop__scramble((uint)caller.work_item) + misses + (marked << 8));
    coop__slot_place place = {
        coop__marked_page(&heap.state->classes[size_class], mul_hi(random, marked)), COOP__NONE};
    if (place.page == COOP__NONE)
        return place;
    uint owner = coop_atomic_load(coop__owner_word(heap, place.page));
    uint slots = coop__slab_slots(heap, size_class);
    uint word = mul_hi(coop__scramble(random), slots) / 32;
    for (bool is_first = true; word != COOP__NONE; is_first = false) {
        place.slot = coop__take_from_four(heap, place.page, word & ~3u, slots, ~random);
        word = COOP__NONE;
        if (is_first && place.slot == COOP__NONE && misses >= COOP__MISSES_TO_UNMARK &&
            coop__is_first_peer(coop__peers_at(coop__owner_word(heap, place.page))))
            word = coop__unmark_if_full(heap, size_class, place.page);
    }
    if (place.slot != COOP__NONE)
        coop__soil(heap, place.page, owner);
    return place;
}
