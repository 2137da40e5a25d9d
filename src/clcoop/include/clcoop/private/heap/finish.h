// The kernel that must follow each launch on a heap.
//
// It frees the slabs that have no live slot, and makes spare whatever else is not live: the rest of
// each new slab and, without fences, what the launch has freed. Launch it with any number of groups
// of COOP__FINISH_GROUP. They need nothing from one another.
#include <clcoop/heap.h>

#define COOP_GROUP_NAME coop__census
#define COOP_GROUP_TYPE uint2
#define COOP_GROUP_OP(a, b) ((a) + (b))
#define COOP_GROUP_IDENTITY ((uint2)(0))
#include <clcoop/group.h>

// How many of a slab's slots are live, and how many spare.
COOP__INLINE uint2 coop__count_slots(local coop__census_scratch *scratch, coop__heap heap,
                                     uint page, uint slots) {
    uint2 counts = 0;
    for (uint word = get_local_id(0); 32 * word < slots; word += COOP__FINISH_GROUP)
        counts += popcount(vload2(0, coop__live_word(heap, page, word)));
#if COOP__FINISH_GROUP > 1
    counts = coop__census_reduce(scratch, counts);
    barrier(CLK_GLOBAL_MEM_FENCE); // all have read the owner before the leader changes it
#endif
    return counts;
}

COOP__INLINE void coop__release_slab(coop__heap heap, uint size_class, uint page, uint spare) {
    global coop__heap_state *state = heap.state;
    uint words = (coop__slab_slots(heap, size_class) + 31) / 32;
    for (uint word = get_local_id(0); word < words; word += COOP__FINISH_GROUP)
        *coop__spare_word(heap, page, word) = 0;
    for (uint word = get_local_id(0); word < COOP__SUMMARY_WORDS + (words + 31) / 32;
         word += COOP__FINISH_GROUP)
        coop__page_area(heap, page)[word] = 0;
    if (coop_is_leader()) {
        // Searches mend the levels above this one.
        atomic_and(&state->classes[size_class].summary[coop__summary_start(1) + page / 32],
                   ~(1u << page % 32));
        atomic_sub(&state->classes[size_class].spare, (int)spare);
        atomic_and(coop__page_bits(heap, page / 16), ~(COOP__BOTH_HALVES << page % 16));
        atomic_dec(&state->taken_pages);
        atomic_min(&state->slab_cursor, coop__from_the_end(heap, page));
        atomic_min(&state->run_cursor, page);
        coop_atomic_store(&state->no_run, 0);
    }
}

COOP__INLINE void coop__offer_the_rest(coop__heap heap, uint size_class, uint page, uint count) {
    uint slots = coop__slab_slots(heap, size_class);
    for (uint word = get_local_id(0); 32 * word < slots; word += COOP__FINISH_GROUP) {
        uint known = *coop__live_word(heap, page, word) | *coop__spare_word(heap, page, word);
        uint rest = ~known & coop__low_bits(slots - 32 * word);
        if (rest && atomic_or(coop__spare_word(heap, page, word), rest) == 0)
            coop__mark_word(heap, size_class, page, word);
    }
    if (coop_is_leader())
        coop__count_spare(&heap.state->classes[size_class], count);
}

COOP__INLINE void coop__finish_page(local coop__census_scratch *scratch, coop__heap heap, uint page,
                                    uint owner) {
    uint size_class = COOP__SLAB_CLASS(owner);
    uint slots = owner & COOP__IS_SLAB ? coop__slab_slots(heap, size_class) : 0;
    uint2 counts = coop__count_slots(scratch, heap, page, slots);
    uint live = counts.x, spare = counts.y;
    if (coop_is_leader()) {
        *coop__owner_word(heap, page) = live ? COOP__IS_SLAB | size_class : 0;
        heap.state->live_slots[page] = live;
        if (owner & COOP__IS_RUN)
            coop__release_run(heap, page, COOP__RUN_PAGES(owner));
    }
    if (slots > 0 && live == 0)
        coop__release_slab(heap, size_class, page, spare);
    else if (live + spare < slots)
        coop__offer_the_rest(heap, size_class, page, slots - live - spare);
}

// Forgets a class's tickets, and the proposals that they led to.
COOP__INLINE void coop__finish_class(coop__heap heap, uint size_class) {
    global coop__size_class *record = &heap.state->classes[size_class];
    uint tickets = record->tickets;
    uint begun = tickets ? (tickets - 1) / coop__slab_slots(heap, size_class) + 1 : 0;
    uint slabs = min(2 * begun, COOP__PAGES(heap)); // with those prepared ahead
    for (uint serial = get_local_id(0); serial < slabs; serial += COOP__FINISH_GROUP)
        *coop__proposal(heap, size_class, serial) = 0;
#if COOP__FINISH_GROUP > 1
    barrier(CLK_GLOBAL_MEM_FENCE); // all have read the tickets
#endif
    if (coop_is_leader())
        record->tickets = 0;
}

// Has the next launch start its searches at the first free page from either end.
COOP__INLINE void coop__rewind_cursors(coop__heap heap) {
    uint first = COOP__PAGES(heap), from_the_end = COOP__PAGES(heap);
    for (uint word = get_local_id(0); word < coop__page_words(heap); word += COOP__FINISH_GROUP) {
        uint vacant = coop__free_pages(heap, word);
        if (vacant) {
            first = min(first, 16 * word + coop__lowest_bit(vacant));
            from_the_end = coop__from_the_end(heap, 16 * word + 31 - clz(vacant));
        }
    }
    atomic_min(&heap.state->run_cursor, first);
    atomic_min(&heap.state->slab_cursor, from_the_end);
    if (coop_is_leader())
        heap.state->new_slabs = 0;
}

kernel __attribute__((reqd_work_group_size(COOP__FINISH_GROUP, 1, 1))) void
coop__heap_finish(global coop__heap_state *state, coop__heap_shape shape,
                  global const coop__status *errors) {
    local coop__census_scratch scratch;
    coop__heap heap = {shape, state};
    uint group = get_group_id(0), groups = get_num_groups(0);
    for (uint size_class = group; size_class < COOP__CLASSES; size_class += groups)
        coop__finish_class(heap, size_class);
    if (get_global_id(0) == 0)
        coop__inherit(&state->status, errors);
    if (group == groups - 1)
        coop__rewind_cursors(heap);
    for (uint page = group; page < COOP__PAGES(heap); page += groups) {
        uint owner = *coop__owner_word(heap, page);
        if (owner & COOP__IS_DIRTY)
            coop__finish_page(&scratch, heap, page, owner);
    }
}
