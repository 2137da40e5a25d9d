// The kernel that must follow each launch on a heap.
//
// It counts the slabs that the launch has touched, frees those without a live slot, and marks the
// others that have free ones. Without fences, it first completes the launch's frees. Launch it with
// any number of groups of COOP__FINISH_GROUP. They need nothing from one another.
#include <clcoop/heap.h>

#define COOP_GROUP_NAME coop__census
#define COOP_GROUP_TYPE uint
#define COOP_GROUP_OP(a, b) ((a) + (b))
#define COOP_GROUP_IDENTITY 0u
#include <clcoop/group.h>

COOP__INLINE uint coop__count_live(local coop__census_scratch *scratch, coop__heap heap, uint page,
                                   uint slots) {
    uint count = 0;
    for (uint word = get_local_id(0); 32 * word < slots; word += COOP__FINISH_GROUP) {
        uint live = *coop__live_word(heap, page, word), freed = *coop__freed_word(heap, page, word);
        if (freed) {
            *coop__live_word(heap, page, word) = live & ~freed;
            *coop__freed_word(heap, page, word) = 0;
        }
        if (live & ~coop__slot_bits(slots, word) || freed & ~live)
            coop__report(&heap.state->status, COOP__DAMAGED, 0);
        count += popcount(live & ~freed);
    }
#if COOP__FINISH_GROUP > 1
    count = coop__census_reduce(scratch, count);
    barrier(CLK_GLOBAL_MEM_FENCE); // all have read the owner before the leader changes it
#endif
    return count;
}

COOP__INLINE void coop__release_slab(coop__heap heap, uint page) {
    global coop__heap_state *state = heap.state;
    atomic_and(coop__page_bits(heap, page / 16), ~(COOP__BOTH_HALVES << page % 16));
    atomic_dec(&state->taken_pages);
    atomic_min(&state->slab_cursor, coop__from_the_end(heap, page));
    atomic_min(&state->run_cursor, page);
    coop_atomic_store(&state->no_run, 0);
}

// For the leader: a slab now has `live` of its `slots`.
COOP__INLINE void coop__settle_count(coop__heap heap, uint page, uint size_class, uint live,
                                     uint slots) {
    global coop__size_class *record = &heap.state->classes[size_class];
    uint earlier = heap.state->live_slots[page];
    heap.state->live_slots[page] = live;
    atomic_add(&record->live, live - earlier);
    if ((live > 0) != (earlier > 0))
        atomic_add(&record->slabs, live > 0 ? 1 : -1);
    bool has_free_slots = 0 < live && live < slots;
    if (has_free_slots != coop__is_marked(record, page)) {
        atomic_xor(&record->marks[page / 32], 1u << page % 32);
        coop__count_mark(record, page, has_free_slots ? 1 : -1);
        atomic_add(&record->marked, has_free_slots ? 1 : -1);
    }
    if (live == 0)
        coop__release_slab(heap, page);
}

COOP__INLINE void coop__finish_page(local coop__census_scratch *scratch, coop__heap heap, uint page,
                                    uint owner) {
    uint size_class = COOP__SLAB_CLASS(owner);
    uint slots = owner & COOP__IS_SLAB ? coop__slab_slots(heap, size_class) : 0;
    uint live = coop__count_live(scratch, heap, page, slots);
    if (!coop_is_leader())
        return;
    // A slab whose count changes stays dirty, so that the next launch only reads its owner.
    uint is_busy = live != heap.state->live_slots[page] ? COOP__IS_DIRTY : 0;
    uint next_owner = live ? COOP__IS_SLAB | is_busy | size_class : 0;
    if (next_owner != owner)
        *coop__owner_word(heap, page) = next_owner;
    if (owner & COOP__IS_SLAB)
        coop__settle_count(heap, page, size_class, live, slots);
    else
        coop__release_run(heap, page, COOP__RUN_PAGES(owner));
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
        record->tickets = record->slack = 0;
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
    for (uint thread = group; thread < COOP__THREADS; thread += groups)
        for (uint size_class = get_local_id(0);
             size_class < COOP__CLASSES && state->thread_keys[thread];
             size_class += COOP__FINISH_GROUP)
            state->thread_cursors[thread][size_class] = 0;
    if (group == groups - 1)
        coop__rewind_cursors(heap);
    for (uint page = group; page < COOP__PAGES(heap); page += groups) {
        uint owner = *coop__owner_word(heap, page);
        if (owner & COOP__IS_DIRTY)
            coop__finish_page(&scratch, heap, page, owner);
    }
}
