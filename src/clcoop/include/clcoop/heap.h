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
// Both are legal in divergent code, and neither takes a lock.
#ifndef COOP__HEAP_H
#define COOP__HEAP_H

#include <clcoop/private/blocks/state.h>
#include <clcoop/private/heap/layout.h>
#include <clcoop/private/heap/state.h>
#include <clcoop/private/heap/guards.h>
#include <clcoop/private/heap/pages.h>
#include <clcoop/private/heap/runs.h>
#include <clcoop/private/heap/slabs.h>
#include <clcoop/private/heap/marks.h>
#include <clcoop/private/heap/slack.h>
#if COOP__CPU
#include <clcoop/private/heap/search_cpu.h>
#else
#include <clcoop/private/heap/search_gpu.h>
#endif

#define COOP__HEAP_SHAPE(name) coop__HEAP__SHAPE__##name

// A heap as a parameter of a kernel or helper.
#define COOP_HEAP(name) coop__heap_shape COOP__HEAP_SHAPE(name), COOP__BLOCKS_PARAMETERS(name)

// Passes a heap on to a helper.
#define COOP_HEAP_ARG(name) COOP__HEAP_SHAPE(name), COOP__MEMORY(name), COOP__RANGE(name)

// A block of `bytes`, aligned to 16, or COOP_NULL. Its contents are undefined.
#define coop_malloc(name, bytes) coop__malloc(COOP_HEAP_ARG(name), (bytes))

// Gives a block back. COOP_NULL is allowed.
#define coop_free(name, ref) coop__free(COOP_HEAP_ARG(name), (ref))

#define COOP__NO_BLOCK ULONG_MAX // as an offset
#define COOP__MOST_REFUSED_PAGES (1u << 26)
#define COOP__MOST_TRIES (1u << 24)

// ---- Taking. What serves most calls is short and has no loop on a CPU, so it is inlined there
// too.

COOP__INLINE ulong coop__slot_offset(coop__heap heap, uint size_class, coop__slot_place place) {
    return ((ulong)place.page << COOP__PAGE_SHIFT(heap)) +
           place.slot * coop__class_bytes(size_class);
}

// An offset from the first page. `marked` is the class's count, or below 0 if it has not been read.
// It tries again only if others took what it had found, or a mark is being taken back.
COOP__INLINE ulong coop__take_slot(coop__heap heap, uint size_class, coop__caller caller,
                                   int marked) {
    global coop__size_class *record = &heap.state->classes[size_class];
    coop__slot_place place = coop__take_from_own(heap, size_class);
    bool has_pages = true;
    for (uint tries = 0, misses = 0; place.slot == COOP__NONE && tries < COOP__MOST_TRIES;
         tries++) {
        if (tries > 0 || marked < 0)
            marked = coop__marked(record);
        // A thread that is changing a mark may have lost its core for a while.
        bool is_held_up = COOP__CPU ? tries - misses > COOP__PATIENCE : false;
        if (has_pages && (marked <= 0 || is_held_up ||
                          coop__prefers_fresh(heap, size_class, marked, caller, misses))) {
            place = coop__take_fresh(heap, size_class);
            has_pages = place.page != COOP__NONE;
        } else if (marked > 0) {
            place = coop__take_marked(heap, size_class, marked, caller, tries);
            if (place.page == COOP__NONE)
                coop__yield();
            else
                misses++;
        } else {
            break;
        }
    }
    if (place.slot != COOP__NONE)
        return coop__slot_offset(heap, size_class, place);
    coop__counter_together(&heap.state->refused[size_class].count, 1);
    return COOP__NO_BLOCK;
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

COOP__CALLED coop_ref coop__malloc_slowly(coop__heap heap, coop__block_range range, ulong bytes,
                                          coop__caller caller, int marked) {
    uint shift = COOP__PAGE_SHIFT(heap);
    ulong offset, room = COOP__DEBUG_KERNEL(heap) ? coop__guarded_bytes(bytes) : bytes;
    if (room <= 1u << (shift - 1)) {
        uint size_class = coop__class_of((uint)room);
        offset = coop__take_slot(heap, size_class, caller, marked);
        room = coop__class_bytes(size_class);
    } else {
        ulong length = min(((room - 1) >> shift) + 1, (ulong)COOP__MOST_REFUSED_PAGES);
        offset = coop__take_run(heap, (uint)length, coop__scramble((uint)caller.work_item));
        room = length << shift;
    }
    if (offset == COOP__NO_BLOCK)
        return COOP_NULL;
    if (COOP__DEBUG_KERNEL(heap))
        coop__write_guards((global uchar *)heap.state + COOP__FIRST_OFFSET(range) + offset, room,
                           bytes, COOP__DEBUG_KERNEL(heap), caller.work_item);
    return COOP__FIRST_REF(range) + offset;
}

COOP__INLINE coop_ref coop__malloc(coop__heap_shape shape, global uchar *memory,
                                   coop__block_range range, ulong bytes) {
    coop__heap heap = {shape, (global coop__heap_state *)memory};
    coop__caller caller = {coop__global_id(), coop__global_size()};
    int marked = -1;
    if (!COOP__DEBUG_KERNEL(heap) && bytes <= 1u << (COOP__PAGE_SHIFT(heap) - 1)) {
        uint size_class = coop__class_of((uint)bytes);
        coop__slot_place place = coop__take_quickly(heap, size_class, caller, &marked);
        if (place.slot != COOP__NONE)
            return COOP__FIRST_REF(range) + coop__slot_offset(heap, size_class, place);
    }
    return coop__malloc_slowly(heap, range, bytes, caller, marked);
}

// ---- Giving back. One atomic ends a block's life, so only one of two frees can pass. Without
// fences, the finish kernel does the rest. These two are false if no live block starts there.

COOP__INLINE bool coop__give_slot(coop__heap heap, uint owner, uint page, uint within) {
    uint size_class = COOP__SLAB_CLASS(owner), bytes = coop__class_bytes(size_class);
    uint slot = coop__whole_quotient(within, bytes), bit = 1u << slot % 32;
    global uint *word = coop__live_word(heap, page, slot / 32);
    if (within != slot * bytes)
        return false;
#if COOP_HAS_FENCE
    // This releases the caller's accesses to the next owner, and acquires for the mark's sake.
    if (!coop__clear_together(word, bit))
        return false;
    coop__mark_together(heap, size_class, page);
#else
    if (!(coop_atomic_load(word) & bit) ||
        !coop__set_together(coop__freed_word(heap, page, slot / 32), bit))
        return false;
#endif
    coop__soil(heap, page, owner);
    return true;
}

COOP__CALLED bool coop__give_run(coop__heap heap, uint owner, uint page, uint within) {
    uint freed = COOP_HAS_FENCE ? 0 : owner | COOP__IS_DIRTY;
    if (owner == 0 || owner & COOP__IS_DIRTY || within != 0 ||
        coop_atomic_cas(coop__owner_word(heap, page), owner, freed) != owner)
        return false;
    if (COOP_HAS_FENCE)
        coop__release_run(heap, page, COOP__RUN_PAGES(owner));
    return true;
}

COOP__INLINE void coop__free(coop__heap_shape shape, global uchar *memory, coop__block_range range,
                             coop_ref ref) {
    coop__heap heap = {shape, (global coop__heap_state *)memory};
    ulong offset = ref - COOP__FIRST_REF(range);
    if (offset >= COOP__BLOCK_BYTES(range)) {
        if (ref != COOP_NULL)
            coop__blocks_report(memory, COOP__FOREIGN_REF, ref);
        return;
    }
    uint page = (uint)(offset >> COOP__PAGE_SHIFT(heap));
    uint within = (uint)offset & ((1u << COOP__PAGE_SHIFT(heap)) - 1);
    uint owner = coop_atomic_load(coop__owner_word(heap, page));
    // This comes first, since a block may have a new owner once it is free.
    if (COOP__DEBUG_KERNEL(heap) &&
        coop__is_overrun(heap, owner, page, within, memory + COOP__FIRST_OFFSET(range) + offset))
        coop__blocks_report(memory, COOP__OVERRUN, ref);
    if (!(owner & COOP__IS_SLAB ? coop__give_slot(heap, owner, page, within)
                                : coop__give_run(heap, owner, page, within)))
        coop__blocks_report(memory, COOP__NOT_LIVE, ref);
}

// ---- In debug mode, coop_deref makes sure that the block is live.

// `ref` if it lies in a live block or in no page at all, and else a reference to the trap.
COOP__CALLED coop_ref coop__ref_if_live(global uchar *memory, coop__block_range range,
                                        coop_ref ref) {
    coop__heap heap = {(coop__heap_shape)(0), (global coop__heap_state *)memory};
    COOP__PAGE_SHIFT(heap) = (uint)COOP__DEBUG_PAGES(range);
    ulong offset = ref - COOP__FIRST_REF(range);
    if (offset >= COOP__BLOCK_BYTES(range) || coop__is_in_live_block(heap, offset))
        return ref;
    coop__blocks_report(memory, COOP__USED_AFTER_FREE, ref);
    return COOP__FIRST_REF(range) + COOP__BLOCK_BYTES(range);
}

static inline global void *coop__deref_checked(global uchar *memory, coop__block_range range,
                                               coop_ref ref) {
    return coop__deref(memory, range,
                       COOP__DEBUG_PAGES(range) ? coop__ref_if_live(memory, range, ref) : ref);
}

#undef coop_deref
#define coop_deref(name, ref) coop__deref_checked(COOP__MEMORY(name), COOP__RANGE(name), (ref))

#endif
