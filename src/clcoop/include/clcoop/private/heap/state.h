// Part of heap.h: a heap's bookkeeping. structures/heap_layout.py mirrors it.
//
// A heap is cut into pages. A slab is a page of equal slots, for one size class. A block of more
// than half a page is a run of whole pages. None of the bookkeeping lies among the blocks, and an
// all-zero state is an empty heap.
#ifndef COOP__HEAP_STATE_H
#define COOP__HEAP_STATE_H

#include <clcoop/private/blocks/state.h>

#define COOP__MOST_PAGES 8192
#define COOP__CLASSES 64
#define COOP__NONE UINT_MAX // as a page or a slot

// A page's owner: 0, a run that starts here, or a slab.
#define COOP__IS_RUN 0x80000000u // beside its number of pages
#define COOP__IS_SLAB 0x40000000u
#define COOP__IS_DIRTY 0x20000000u // the finish kernel must look at it. A run has then been freed
#define COOP__RUN_PAGES(owner) ((owner) & 0xffffu)
#define COOP__SLAB_CLASS(owner) ((owner) & 0xffu)
#define COOP__SERIAL_SHIFT 8 // above the class: 1 for the class's first new slab of this launch

// Three levels of bits over at most 8,192 children. A bit says that there may be a spare slot
// below.
#define COOP__SUMMARY_WORDS 16 // before the lowest level
static inline uint coop__summary_start(uint level) {
    return level == 1 ? COOP__SUMMARY_WORDS : level == 2;
}

// Each busy word has 128 bytes to itself.
typedef struct {
    int spare; // slots that can be used again and that nobody has reserved. Below 0 means 0
    uint spare_padding[31];

    uint tickets; // slots of new slabs that this launch has handed out
    uint ticket_padding[31];

    uint summary[COOP__SUMMARY_WORDS + COOP__MOST_PAGES / 32]; // over pages
    uint summary_padding[16];
} coop__size_class;

typedef struct {
    coop__counter count;
    uint padding[30];
} coop__refusals;

typedef struct {
    coop__block_status status;
    coop__refusals refused[COOP__CLASSES + 1]; // slots of each class, and last the pages of runs

    uint owners[COOP__MOST_PAGES / 32][32];
    uint live_slots[COOP__MOST_PAGES]; // of each slab, when the last launch ended

    uint taken_pages; // never more than are taken
    uint new_slabs;   // of this launch
    uint taken_padding[30];

    uint slab_cursor; // where the next slab is likely to fit, counted from the last page
    uint slab_padding[31];

    uint run_cursor; // where the next run is likely to fit
    uint run_padding[31];

    uint releases; // how often runs have given pages back
    uint no_run;   // a length that did not fit, beside what `releases` was then
    uint release_padding[30];

    uint page_bits[COOP__MOST_PAGES / 16][32];
    coop__size_class classes[COOP__CLASSES];
} coop__heap_state; // followed by each page's area, and each class's proposals

// A launch's constants.
typedef uint4 coop__heap_shape;
#define COOP__PAGES(heap) ((heap).shape.s0)
#define COOP__PAGE_SHIFT(heap) ((heap).shape.s1)
#define COOP__AREA_WORDS(heap) ((heap).shape.s2)
#define COOP__DEBUG_KERNEL(heap) ((heap).shape.s3) // the kernel's number, or 0 outside debug mode

typedef struct {
    coop__heap_shape shape;
    global coop__heap_state *state;
} coop__heap;

// A slot and its page.
typedef struct {
    uint page, slot;
} coop__slot_place;

// ---- Size classes: each multiple of 16 up to 128, and then four for each doubling.

static inline uint coop__class_of(uint bytes) {
    uint last = max(bytes, 1u) - 1, shift = 29 - clz(last | 64);
    return 4 * (shift - 4) + (last >> shift);
}

static inline uint coop__class_bytes(uint size_class) {
    return size_class < 4 ? COOP__GRAIN * (size_class + 1)
                          : (size_class % 4 + 5) << (size_class / 4 + 3);
}

COOP__INLINE uint coop__slab_slots(coop__heap heap, uint size_class) {
    return (1u << COOP__PAGE_SHIFT(heap)) / coop__class_bytes(size_class);
}

// ---- Finding the parts

// A page's area starts with a summary over its words of slots, and ends with those.
COOP__INLINE global uint *coop__page_area(coop__heap heap, uint page) {
    return (global uint *)(heap.state + 1) + page * COOP__AREA_WORDS(heap);
}

// A bit for each of 32 slots that is set from its malloc to its free.
COOP__INLINE global uint *coop__live_word(coop__heap heap, uint page, uint word) {
    return coop__page_area(heap, page + 1) - 2 * (word + 1);
}

// A bit for each of 32 slots that is set while it can be used again.
COOP__INLINE global uint *coop__spare_word(coop__heap heap, uint page, uint word) {
    return coop__live_word(heap, page, word) + 1;
}

// One cache line serves one wave at a time. So the next three keep the words of neighbours, which
// are busy at the same time, in different lines.

COOP__INLINE global uint *coop__owner_word(coop__heap heap, uint page) {
    return &heap.state->owners[page % (COOP__MOST_PAGES / 32)][page / (COOP__MOST_PAGES / 32)];
}

// See heap_pages.h.
COOP__INLINE global uint *coop__page_bits(coop__heap heap, uint word) {
    return heap.state->page_bits[word];
}

// The page that a class's new slab is to have.
COOP__INLINE global uint *coop__proposal(coop__heap heap, uint size_class, uint serial) {
    uint columns = (COOP__PAGES(heap) + 63) / 64;
    return coop__page_area(heap, COOP__PAGES(heap)) + (64 * size_class + serial % 64) * columns +
           serial / 64;
}

// ---- Bits and choices

static inline uint coop__lowest_bit(uint bits) {
    return 31 - clz(bits & -bits);
}

// The number of the set bit that has `rank` others below it.
static inline uint coop__ranked_bit(uint bits, uint rank) {
    uint number = 0;
    for (uint width = 16; width > 0; width /= 2) {
        uint below = popcount(bits >> number & ((1u << width) - 1));
        number += rank >= below ? width : 0;
        rank -= rank >= below ? below : 0;
    }
    return number;
}

// The number of a set bit, with even chances for each.
static inline uint coop__choose_bit(uint bits, uint random) {
    return coop__ranked_bit(bits, mul_hi(random, popcount(bits)));
}

// The lowest `count` bits, or all if that is 32 or more.
static inline uint coop__low_bits(uint count) {
    return count < 32 ? (1u << count) - 1 : UINT_MAX;
}

// A hash, with the constants of MurmurHash3's last step.
static inline uint coop__scramble(uint value) {
    value = (value ^ value >> 16) * 0x85ebca6bu + 1;
    value = (value ^ value >> 13) * 0xc2b2ae35u;
    return value ^ value >> 16;
}

// Orders a block's last owner before its next. Without fences, no block has two in one launch.
static inline void coop__hand_over(void) {
#if COOP_HAS_FENCE
    coop_fence();
#endif
}

#endif
