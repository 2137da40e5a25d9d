// Part of heap.h: how a GPU finds a free slot. Each work-item tries at random, so that few meet.
// Churn is bound by instructions, so the first tries are kept short.

#define COOP__QUICK_TRIES 5
#define COOP__FIRST_REACH 512 // the slots that a later try looks at. Each doubles that
#define COOP__MOST_DOUBLINGS 4

// The page is COOP__NONE if none is left.
COOP__INLINE coop__slot_place coop__take_fresh(coop__heap heap, uint size_class) {
    coop__slot_place place = coop__draw_ticket(heap, size_class);
    if (place.page == COOP__NONE ||
        !coop__set_together(coop__live_word(heap, place.page, place.slot / 32),
                            1u << place.slot % 32))
        place.slot = COOP__NONE;
    return place;
}

// Tries for one of the 128 slots from `first` on. Taking it acquires its last owner's accesses.
COOP__INLINE uint coop__try_slots(coop__heap heap, uint page, uint first, uint slots, uint random) {
    global uint *words = coop__live_word(heap, page, first / 32);
    uint4 vacant = ~coop__atomic_load4(words);
    if (slots - first < 128)
        vacant &= (uint4)(coop__slot_bits(slots - first, 0), coop__slot_bits(slots - first, 1),
                          coop__slot_bits(slots - first, 2), coop__slot_bits(slots - first, 3));
    bool is_high = random >> 31 ? (vacant.s2 | vacant.s3) != 0 : (vacant.s0 | vacant.s1) == 0;
    uint2 pair = is_high ? vacant.hi : vacant.lo;
    bool is_odd = random >> 30 & 1 ? pair.s1 != 0 : pair.s0 == 0;
    uint word = 2 * is_high + is_odd, turn = random >> 25;
    for (uint bits = is_odd ? pair.s1 : pair.s0; bits != 0;) { // it repeats if others were quicker
        uint place = (31 - clz(rotate(bits, turn)) - turn) % 32;
        uint earlier = coop__set_bits(words + word, 1u << place);
        if (!(earlier >> place & 1))
            return first + 32 * word + place;
        bits &= ~earlier;
    }
    return COOP__NONE;
}

// A step of a linear congruential generator, whose high bits are the good ones.
static inline uint coop__next_random(uint *random) {
    return *random = *random * 1664525 + 1013904223;
}

// What serves most calls. It leaves in `marked` the class's count, as it last was.
COOP__INLINE coop__slot_place coop__take_quickly(coop__heap heap, uint size_class,
                                                 coop__caller caller, int *marked) {
    global coop__size_class *record = &heap.state->classes[size_class];
    coop__slot_place place = {COOP__NONE, COOP__NONE};
    *marked = coop__marked(record);
    if (*marked <= 0 || coop__are_too_few(heap, *marked, caller))
        return place;
    uint4 counts = coop__atomic_load4(record->upper_counts);
    uint slots = coop__slab_slots(heap, size_class);
    // The count tells a work-item's calls apart, as far as anything has changed between them.
    uint random = coop__scramble((uint)caller.work_item + (*marked << 20)), owner = 0;
#pragma unroll 1
    for (uint tries = 0; tries < COOP__QUICK_TRIES && place.slot == COOP__NONE; tries++) {
        uint rank = mul_hi(coop__next_random(&random), (uint)*marked);
        place.page = coop__marked_page(record, counts, rank);
        if (place.page == COOP__NONE)
            break;
        owner = coop_atomic_load(coop__owner_word(heap, place.page));
        uint first = mul_hi(coop__next_random(&random), slots) & ~127u;
        place.slot = coop__try_slots(heap, place.page, first, slots, coop__next_random(&random));
    }
    if (place.slot != COOP__NONE)
        coop__soil(heap, place.page, owner);
    return place;
}

// It has no slab of its own.
#define coop__take_from_own(heap, size_class) ((coop__slot_place){COOP__NONE, COOP__NONE})

// Taking a mark back hides its slab for a while, so that is only for slabs that seem to be full.
COOP__INLINE coop__slot_place coop__take_marked(coop__heap heap, uint size_class, uint marked,
                                                coop__caller caller, uint tries) {
    global coop__size_class *record = &heap.state->classes[size_class];
    uint random = coop__scramble(coop__scramble((uint)caller.work_item) + tries + (marked << 8));
    uint4 counts = coop__atomic_load4(record->upper_counts);
    coop__slot_place place = {coop__marked_page(record, counts, mul_hi(random, marked)),
                              COOP__NONE};
    if (place.page == COOP__NONE)
        return place;
    uint slots = coop__slab_slots(heap, size_class);
    uint first = mul_hi(coop__next_random(&random), slots) & ~127u;
    uint reach = min(slots, (uint)COOP__FIRST_REACH << min(tries, (uint)COOP__MOST_DOUBLINGS));
    bool may_unmark = reach == slots || tries >= COOP__MOST_DOUBLINGS;
    for (int left = reach; first != COOP__NONE; left -= 128) {
        place.slot = coop__try_slots(heap, place.page, first, slots, coop__next_random(&random));
        first = first + 128 < slots ? first + 128 : 0;
        if (place.slot != COOP__NONE || left <= 128)
            first = COOP__NONE;
        if (place.slot == COOP__NONE && may_unmark && 0 < left && left <= 128 &&
            coop__is_first_peer(coop__peers_at(coop__owner_word(heap, place.page))))
            first = coop__unmark_if_full(heap, size_class, place.page);
    }
    if (place.slot != COOP__NONE)
        coop__soil(heap, place.page, coop_atomic_load(coop__owner_word(heap, place.page)));
    return place;
}
