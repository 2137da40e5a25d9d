// Part of heap.h: finding the parts of a heap's bookkeeping.

typedef struct {
    coop__heap_shape shape;
    global coop__heap_state *state;
} coop__heap;

// A slot and its page. Where none was taken, the slot is COOP__NONE.
typedef struct {
    uint page, slot;
} coop__slot_place;

typedef struct {
    ulong work_item, work_items;
} coop__caller;

// ---- Size classes: each multiple of 16 up to 128, and then four for each doubling.

static inline uint coop__class_of(uint bytes) {
    uint last = max(bytes, 1u) - 1, shift = 29 - clz(last | 64);
    return 4 * (shift - 4) + (last >> shift);
}

// For a multiple of a class's `bytes`, or a page's size. Such a quotient is at most 2^18, and is
// whole or at least a seventh short of that, so floats give it. A GPU has no division of integers.
static inline uint coop__whole_quotient(uint total, uint bytes) {
    return (uint)((float)total / (float)bytes + 0.09375f);
}

COOP__INLINE uint coop__slab_slots(coop__heap heap, uint size_class) {
    return coop__whole_quotient(1u << COOP__PAGE_SHIFT(heap), coop__class_bytes(size_class));
}

static inline bool coop__is_slab_of(uint owner, uint size_class) {
    return owner & COOP__IS_SLAB && COOP__SLAB_CLASS(owner) == size_class;
}

// ---- Finding the parts

COOP__INLINE global uint *coop__page_area(coop__heap heap, uint page) {
    return (global uint *)(heap.state + 1) + page * coop__area_words(COOP__PAGE_SHIFT(heap));
}

// A bit for each of 32 slots that is set from its malloc to its free.
COOP__INLINE global uint *coop__live_word(coop__heap heap, uint page, uint word) {
    return coop__page_area(heap, page) + word;
}

// Without fences, a free sets a bit here instead, and the finish kernel clears both.
COOP__INLINE global uint *coop__freed_word(coop__heap heap, uint page, uint word) {
    return coop__live_word(heap, page, coop__slot_words(COOP__PAGE_SHIFT(heap)) + word);
}

// One cache line serves one wave at a time. So the next three keep the words of neighbours, which
// are busy at the same time, in different lines.

COOP__INLINE global uint *coop__owner_word(coop__heap heap, uint page) {
    return &heap.state->owners[page % (COOP__MOST_PAGES / 32)][page / (COOP__MOST_PAGES / 32)];
}

// See heap/pages.h.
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

// The same among 128 bits. `rank` must be below the number of those that are set.
static inline uint coop__ranked_bit4(uint4 bits, uint rank) {
    uint4 counts = popcount(bits);
    bool is_high = rank >= counts.s0 + counts.s1;
    uint2 pair = is_high ? bits.hi : bits.lo;
    rank -= is_high ? counts.s0 + counts.s1 : 0;
    uint below = popcount(pair.s0);
    bool is_odd = rank >= below;
    return 64 * is_high + 32 * is_odd +
           coop__ranked_bit(is_odd ? pair.s1 : pair.s0, is_odd ? rank - below : rank);
}

static inline uint coop__popcount4(uint4 bits) {
    uint4 counts = popcount(bits);
    return counts.s0 + counts.s1 + counts.s2 + counts.s3;
}

// The lowest `count` bits, or all if that is 32 or more.
static inline uint coop__low_bits(uint count) {
    return count < 32 ? (1u << count) - 1 : UINT_MAX;
}

// The bits of a slab's word that stand for slots.
static inline uint coop__slot_bits(uint slots, uint word) {
    return coop__low_bits(sub_sat(slots, 32 * word));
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
