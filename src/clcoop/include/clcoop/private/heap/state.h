// Part of heap.h: finding the parts of a heap's bookkeeping.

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
