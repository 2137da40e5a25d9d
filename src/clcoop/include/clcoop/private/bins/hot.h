// Part of bins.h: copies for the bins that get most values. Local memory adds floats by
// compare-and-swap, so one slot that takes a few percent of them would hold up the whole group.
//
// Each bin has a byte, which counts how often a work-item has met it twice in a row. The first bins
// to reach COOP__HOT_REPEATS are hot until the next flush, and their bytes then lead to their
// copies. Evenly spread keys make none hot, and so need no byte read.

#define COOP__HOT_REPEATS 4u
#define COOP__HOT_COUNT(bins) ((volatile local uint *)(bins)->coop__hot)
#define COOP__HOT_PLACES(bins) ((bins)->coop__hot + 1)
#define COOP__HOT_BYTES(bins) (COOP__HOT_COUNT(bins) + 1 + COOP__HOT_BINS)
#define COOP__FIRST_HOT_SLOT(number) ((uint)COOP__BINS(__slots) + (number) * COOP__HOT_COPIES)

// A repeat may go uncounted if another meets it.
COOP__INLINE void COOP__BINS(__count_repeat)(const COOP__BINS(_bins) *bins, uint place) {
    volatile local uint *word = COOP__HOT_BYTES(bins) + place / 4;
    uint shift = place % 4 * 8, seen = COOP__READ_local_uint(word), repeats = seen >> shift & 255;
    if (repeats >= COOP__HOT_REPEATS || atomic_cmpxchg(word, seen, seen + (1u << shift)) != seen ||
        repeats + 1 < COOP__HOT_REPEATS)
        return;
    int number = atomic_inc(COOP__HOT_COUNT(bins));
    if (number < COOP__HOT_BINS) {
        COOP__HOT_PLACES(bins)[number] = place;
        atomic_add(word, (uint)(number + 1) << shift);
    }
}

// This work-item's copy of the bin at that place among those held.
COOP__INLINE uint COOP__BINS(__slot_for)(COOP__BINS(_bins) *bins, uint place) {
    uint slot = (place << bins->coop__copy_bits) + bins->coop__own_copy;
    if ((COOP__HOT_BINS == 0) | (bins->coop__copy_bits >= COOP__HOT_COPY_BITS))
        return slot;
    if (COOP__READ_local_uint(COOP__HOT_COUNT(bins))) {
        uint byte = COOP__READ_local_uint(COOP__HOT_BYTES(bins) + place / 4) >> place % 4 * 8 & 255;
        if (byte > COOP__HOT_REPEATS)
            slot = COOP__FIRST_HOT_SLOT(byte - COOP__HOT_REPEATS - 1) +
                   coop_local_id() % COOP__HOT_COPIES;
    }
    if (!COOP__IS_LIKELY((place != bins->coop__previous) | (slot >= COOP__FIRST_HOT_SLOT(0))))
        COOP__BINS(__count_repeat)(bins, place);
    bins->coop__previous = place;
    return slot;
}

COOP__INLINE void COOP__BINS(__forget_hot)(const COOP__BINS(_bins) *bins) {
    if (COOP__HOT_BINS == 0)
        return;
    uint words = 1 + COOP__HOT_BINS + (bins->coop__held + 3) / 4;
    for (uint word = coop_local_id(); word < words; word += coop_group_size())
        bins->coop__hot[word] = 0;
    for (int slot = coop_local_id(); slot < COOP__HOT_BINS * COOP__HOT_COPIES;
         slot += coop_group_size())
        bins->coop__words[COOP__FIRST_HOT_SLOT(0) + slot] = COOP__NO_TOTAL;
}

// The copies that no bin has got are empty, and so merge into none.
COOP__INLINE void COOP__BINS(__merge_hot)(const COOP__BINS(_bins) *bins) {
    for (int number = coop_local_id(); number < COOP__HOT_BINS; number += coop_group_size())
        COOP__BINS(__merge)(bins, bins->coop__first + COOP__HOT_PLACES(bins)[number],
                            COOP__FIRST_HOT_SLOT(number), COOP__HOT_COPY_BITS);
}

#undef COOP__HOT_REPEATS
#undef COOP__HOT_COUNT
#undef COOP__HOT_PLACES
#undef COOP__HOT_BYTES
#undef COOP__FIRST_HOT_SLOT
