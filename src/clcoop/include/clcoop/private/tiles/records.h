// Part of look_back.h: what tiles tell one another within a launch.
//
// A tile's record has two parts, each written once: its own total, and its prefix, the total of
// all tiles up to and including it. A part is a run of 64-bit words. Each word holds a piece of the
// value and the launch's stamp, so it vouches for itself: no fence is needed to read it, and what
// earlier launches left need not be cleared. workspace.py hands out the stamps.
#ifndef COOP__TILES_RECORDS_H
#define COOP__TILES_RECORDS_H

#define STAMP_SHIFT 40

typedef struct {
    global ulong *words;
    ulong stamp; // already shifted
} tile_records;

enum record_part { PART_TOTAL, PART_PREFIX };

COOP__INLINE bool is_stamped(tile_records records, ulong word) {
    return (word ^ records.stamp) >> STAMP_SHIFT == 0;
}

// CPU runtimes hand groups to threads in long runs, so there tiles go in the order of arrival.
// The last group to arrive leaves the counter ready for the next launch.
COOP__INLINE ulong take_tile(global uint *counter) {
#if GROUP_SIZE == 1
    uint ticket = coop_atomic_add(counter, 1);
    if (ticket == get_num_groups(0) - 1)
        coop_atomic_store(counter, 0);
    return ticket;
#else
    return get_group_id(0);
#endif
}

#endif

#if OP(_IS_COUNT) // which fits under the stamp, in one piece
typedef ulong PASS(_record_piece);
#else
typedef uint PASS(_record_piece);
#endif

typedef union {
    PASS(_record_piece) pieces[OP(_WORDS)];
    OP(_value) value;
} PASS(_record_value);

COOP__INLINE global ulong *PASS(_part_at)(tile_records records, ulong tile, enum record_part part) {
    return records.words + (2 * tile + part) * OP(_WORDS);
}

// False if the part is not all there yet.
COOP__INLINE bool PASS(_read_part)(tile_records records, ulong tile, enum record_part part,
                                   OP(_value) *value) {
    PASS(_record_value) read;
    bool is_whole = true;
    for (uint piece = 0; piece < OP(_WORDS); piece++) {
        ulong word = coop_atomic_load64(PASS(_part_at)(records, tile, part) + piece);
        is_whole &= is_stamped(records, word);
        read.pieces[piece] = word ^ records.stamp;
    }
    *value = read.value;
    return is_whole;
}

COOP__INLINE void PASS(_write_part)(tile_records records, ulong tile, enum record_part part,
                                    OP(_value) value) {
    PASS(_record_value) written = {{0}};
    written.value = value;
    for (uint piece = 0; piece < OP(_WORDS); piece++)
        coop_atomic_store64(PASS(_part_at)(records, tile, part) + piece,
                            records.stamp | written.pieces[piece]);
}

// Writes another tile's total for it, except for the words that it has written by now.
COOP__INLINE void PASS(_fill_in_total)(tile_records records, ulong tile, OP(_value) value) {
    PASS(_record_value) written = {{0}};
    written.value = value;
    for (uint piece = 0; piece < OP(_WORDS); piece++) {
        global ulong *word = PASS(_part_at)(records, tile, PART_TOTAL) + piece;
        ulong found = coop_atomic_load64(word);
        if (!is_stamped(records, found))
            coop_atomic_cas64(word, found, records.stamp | written.pieces[piece]);
    }
}
