// malloc and free for kernels. The host side is clcoop.Heap.
//
//     kernel void grow(COOP_HEAP(heap), global coop_ref *rows, int length) {
//         int i = get_global_id(0);
//         coop_free(heap, rows[i]);
//         rows[i] = coop_malloc(heap, length * sizeof(int));
//         global int *row = coop_deref(heap, rows[i]);
//         if (row) row[length - 1] = i;
//     }
//
// Both are legal in divergent code, and neither waits for another work-item.
#ifndef COOP__HEAP_H
#define COOP__HEAP_H

#include <clcoop/private/blocks/state.h>
#include <clcoop/private/heap/layout.h>
#include <clcoop/private/heap/state.h>
#include <clcoop/private/heap/guards.h>
#include <clcoop/private/heap/pages.h>
#include <clcoop/private/heap/runs.h>
#include <clcoop/private/heap/slabs.h>
#include <clcoop/private/heap/spare.h>

#define COOP__HEAP_SHAPE(name) coop__HEAP__SHAPE__##name

// A heap as a parameter of a kernel or helper.
#define COOP_HEAP(name) coop__heap_shape COOP__HEAP_SHAPE(name), COOP__BLOCKS_PARAMETERS(name)

// Passes a heap on to a helper.
#define COOP_HEAP_ARG(name) COOP__HEAP_SHAPE(name), COOP__MEMORY(name), COOP__RANGE(name)

// A block of `bytes`, aligned to 16, or COOP_NULL. Its contents are undefined.
#define coop_malloc(name, bytes)                                                                   \
    coop__malloc(COOP_HEAP_ARG(name), (bytes), coop__global_id(), coop__route())

// Gives a block back. COOP_NULL is allowed.
#define coop_free(name, ref) coop__free(COOP_HEAP_ARG(name), (ref))

#define COOP__NO_BLOCK ULONG_MAX // as an offset
#define COOP__MOST_REFUSED_PAGES (1u << 26)

// Work-items that share a cache, or whose accesses coalesce, look for spare slots in one place.
static inline uint coop__route(void) {
    uint wave = COOP__CPU ? 0 : coop_local_id() / 32;
    return coop__scramble((uint)coop_group_id() * 32 + wave);
}

// Has the finish kernel count a slab's slots again.
COOP__INLINE void coop__soil(coop__heap heap, uint page, uint owner) {
    if (!(owner & COOP__IS_DIRTY) &&
        coop__is_first_peer(coop__peers_at(coop__owner_word(heap, page))))
        atomic_or(coop__owner_word(heap, page), COOP__IS_DIRTY);
}

// ---- Taking. These give an offset from the first page.

COOP__INLINE ulong coop__take_slot(coop__heap heap, uint size_class, uint route, uint seed) {
    global coop__size_class *record = &heap.state->classes[size_class];
    coop__slot_place place = {COOP__NONE, 0};
    // Spare slots come first, and again last, since some may have been freed meanwhile.
    bool is_spare = coop__reserve_spare(record);
    if (!is_spare)
        place = coop__take_fresh(heap, size_class);
    if (is_spare || (COOP_HAS_FENCE && place.page == COOP__NONE && coop__reserve_spare(record))) {
        place = coop__find_spare(heap, size_class, route, seed);
        coop__hand_over(); // the last owner's accesses come before the caller's
        if (place.page != COOP__NONE)
            coop__soil(heap, place.page, coop_atomic_load(coop__owner_word(heap, place.page)));
    }
    if (place.page == COOP__NONE) {
        coop__counter_together(&heap.state->refused[size_class].count, 1);
        return COOP__NO_BLOCK;
    }
    uint bit = 1u << place.slot % 32;
    if (coop__set_together(coop__live_word(heap, place.page, place.slot / 32), bit, false) & bit) {
        coop__blocks_report((global uchar *)heap.state, COOP__DAMAGED, 0);
        return COOP__NO_BLOCK;
    }
    return ((ulong)place.page << COOP__PAGE_SHIFT(heap)) +
           place.slot * coop__class_bytes(size_class);
}

COOP__INLINE ulong coop__take_run(coop__heap heap, uint length, uint seed) {
    uint first = length <= COOP__PAGES(heap) ? coop__claim_run(heap, length, seed) : COOP__NONE;
    if (first == COOP__NONE) {
        coop__counter_together(&heap.state->refused[COOP__CLASSES].count, length);
        return COOP__NO_BLOCK;
    }
    coop__hand_over(); // the last owner's accesses, to this word too, come before the caller's
    atomic_xchg(coop__owner_word(heap, first), COOP__IS_RUN | length);
    return (ulong)first << COOP__PAGE_SHIFT(heap);
}

COOP__CALLED coop_ref coop__malloc(coop__heap_shape shape, global uchar *memory,
                                   coop__block_range range, ulong bytes, ulong work_item,
                                   uint route) {
    coop__heap heap = {shape, (global coop__heap_state *)memory};
    uint shift = COOP__PAGE_SHIFT(heap), seed = coop__scramble((uint)work_item);
    ulong offset, room = COOP__DEBUG_KERNEL(heap) ? coop__guarded_bytes(bytes) : bytes;
    if (room <= 1u << (shift - 1)) {
        uint size_class = coop__class_of((uint)room);
        offset = coop__take_slot(heap, size_class, route, seed);
        room = coop__class_bytes(size_class);
    } else {
        ulong length = min(((room - 1) >> shift) + 1, (ulong)COOP__MOST_REFUSED_PAGES);
        offset = coop__take_run(heap, (uint)length, seed);
        room = length << shift;
    }
    if (offset == COOP__NO_BLOCK)
        return COOP_NULL;
    if (COOP__DEBUG_KERNEL(heap))
        coop__write_guards(memory + COOP__FIRST_OFFSET(range) + offset, room, bytes,
                           COOP__DEBUG_KERNEL(heap), work_item);
    return COOP__FIRST_REF(range) + offset;
}

// ---- Giving back. One atomic ends a block's life, so only one of two frees can pass. Without
// fences, the finish kernel does the rest.

// The block's size, or 0 if there was no live block at this place.
COOP__INLINE ulong coop__end_life(coop__heap heap, uint owner, uint page, uint within) {
    if (owner & COOP__IS_SLAB) {
        uint bytes = coop__class_bytes(COOP__SLAB_CLASS(owner));
        uint slot = within / bytes, bit = 1u << slot % 32;
        if (within % bytes || !coop__clear_together(coop__live_word(heap, page, slot / 32), bit))
            return 0;
        coop__soil(heap, page, owner);
        return bytes;
    }
    uint freed = COOP_HAS_FENCE ? 0 : owner | COOP__IS_DIRTY;
    if (owner == 0 || owner & COOP__IS_DIRTY || within != 0 ||
        coop_atomic_cas(coop__owner_word(heap, page), owner, freed) != owner)
        return 0;
    return (ulong)COOP__RUN_PAGES(owner) << COOP__PAGE_SHIFT(heap);
}

COOP__INLINE void coop__release_slot(coop__heap heap, uint size_class, uint page, uint slot) {
    // The caller's accesses, and the end of the slot's life, must come before any reuse.
    if (coop__set_together(coop__spare_word(heap, page, slot / 32), 1u << slot % 32, true) == 0)
        coop__mark_word(heap, size_class, page, slot / 32);
    global coop__size_class *record = &heap.state->classes[size_class];
    coop__peers peers = coop__peers_at(record);
    if (coop__is_first_peer(peers))
        coop__count_spare(record, popcount(peers.same));
    coop__from_first_peer(peers, 0); // so that each peer's next malloc finds the slot counted
}

COOP__CALLED void coop__free(coop__heap_shape shape, global uchar *memory, coop__block_range range,
                             coop_ref ref) {
    coop__heap heap = {shape, (global coop__heap_state *)memory};
    ulong offset = ref - COOP__FIRST_REF(range);
    if (offset >= COOP__BLOCK_BYTES(range)) {
        if (ref != COOP_NULL)
            coop__blocks_report(memory, COOP__FOREIGN_REF, ref);
        return;
    }
    uint page = (uint)(offset >> COOP__PAGE_SHIFT(heap));
    uint within = (uint)offset & coop__low_bits(COOP__PAGE_SHIFT(heap));
    uint owner = coop_atomic_load(coop__owner_word(heap, page));
    ulong room = coop__end_life(heap, owner, page, within);
    if (room == 0) {
        coop__blocks_report(memory, COOP__NOT_LIVE, ref);
        return;
    }
    global uchar *start = memory + COOP__FIRST_OFFSET(range) + offset;
    if (COOP__DEBUG_KERNEL(heap) && !coop__guards_are_whole(start, room))
        coop__blocks_report(memory, COOP__OVERRUN, ref);
    if (COOP_HAS_FENCE && owner & COOP__IS_SLAB)
        coop__release_slot(heap, COOP__SLAB_CLASS(owner), page, within / (uint)room);
    else if (COOP_HAS_FENCE)
        coop__release_run(heap, page, COOP__RUN_PAGES(owner));
}

#endif
