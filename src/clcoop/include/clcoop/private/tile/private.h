// Part of tile.h: a run of an array, from `first` on, spread over the group's private memory.
//
// Striped, work-item w of n has the items w, w + n, w + 2n and so on. Blocked, each has adjacent
// ones. Items outside the array's `size` load as `fill`, and are not stored. There are no barriers.

enum { COOP__TILE(__items) = (COOP_TILE_ITEMS) };
#define COOP__ITEMS COOP__TILE(__items)
typedef char COOP__TILE(__items_must_be_positive)[COOP__ITEMS > 0 ? 1 : -1];

COOP__INLINE void COOP__TILE(__load_each)(COOP__CELL *items, const global COOP__CELL *array,
                                          long size, long own, long stride, COOP__CELL fill) {
#pragma unroll
    for (int item = 0; item < COOP__ITEMS; item++) {
        items[item] = fill;
        if (coop__spans(size, own + item * stride, 1, 0))
            items[item] = array[own + item * stride];
    }
}

COOP__INLINE void COOP__TILE(__store_each)(const COOP__CELL *items, global COOP__CELL *array,
                                           long size, long own, long stride) {
#pragma unroll
    for (int item = 0; item < COOP__ITEMS; item++) {
        if (coop__spans(size, own + item * stride, 1, 0))
            array[own + item * stride] = items[item];
    }
}

// Whether a work-item's block is whole words.
COOP__INLINE bool COOP__TILE(__takes_words)(const global COOP__CELL *array, long size, long own) {
    return COOP__HAS_WORDS && COOP__ITEMS % COOP__TILE(__word_items) == 0 &&
           coop__spans(size, own, COOP__ITEMS, 0) && (size_t)(array + own) % 16 == 0;
}

COOP__INLINE void COOP__TILE(_load_striped)(COOP__CELL *items, const global COOP__CELL *array,
                                            long size, long first, COOP__CELL fill) {
    COOP__TILE(__load_each)(items, array, size, first + coop_local_id(), coop_group_size(), fill);
}

COOP__INLINE void COOP__TILE(_store_striped)(const COOP__CELL *items, global COOP__CELL *array,
                                             long size, long first) {
    COOP__TILE(__store_each)(items, array, size, first + coop_local_id(), coop_group_size());
}

COOP__INLINE void COOP__TILE(_load_blocked)(COOP__CELL *items, const global COOP__CELL *array,
                                            long size, long first, COOP__CELL fill) {
    long own = first + (long)coop_local_id() * COOP__ITEMS;
    if (!COOP__TILE(__takes_words)(array, size, own)) {
        COOP__TILE(__load_each)(items, array, size, own, 1, fill);
        return;
    }
#pragma unroll
    for (int word = 0; word < COOP__ITEMS / COOP__TILE(__word_items); word++) {
        COOP__TILE(__word) held = {((const global uint4 *)(array + own))[word]};
#pragma unroll
        for (int item = 0; item < COOP__TILE(__word_items); item++)
            items[word * COOP__TILE(__word_items) + item] = held.cells[item];
    }
}

COOP__INLINE void COOP__TILE(_store_blocked)(const COOP__CELL *items, global COOP__CELL *array,
                                             long size, long first) {
    long own = first + (long)coop_local_id() * COOP__ITEMS;
    if (!COOP__TILE(__takes_words)(array, size, own)) {
        COOP__TILE(__store_each)(items, array, size, own, 1);
        return;
    }
#pragma unroll
    for (int word = 0; word < COOP__ITEMS / COOP__TILE(__word_items); word++) {
        COOP__TILE(__word) held;
#pragma unroll
        for (int item = 0; item < COOP__TILE(__word_items); item++)
            held.cells[item] = items[word * COOP__TILE(__word_items) + item];
        ((global uint4 *)(array + own))[word] = held.word;
    }
}

#undef COOP__ITEMS
