// What tiles tell one another within a launch.
//
// A tile's record has two parts, each written once: its own total, and its prefix, the total of
// all tiles up to and including it. A part is a run of 64-bit words. Each word holds a piece of the
// value and the launch's stamp, so it vouches for itself: no fence is needed to read it, and what
// earlier launches left need not be cleared. workspace.py hands out the stamps.

#define STAMP_SHIFT 40

typedef struct {
    global ulong *words;
    ulong stamp; // already shifted
} tile_records;

#if OP_IS_COUNT // which fits under the stamp, in one piece
typedef ulong record_piece;
#else
typedef uint record_piece;
#endif

typedef union {
    record_piece pieces[PART_WORDS];
    op_value value;
} record_value;

enum record_part { PART_TOTAL, PART_PREFIX };

COOP__INLINE global ulong *part_at(tile_records records, ulong tile, enum record_part part) {
    return records.words + (2 * tile + part) * PART_WORDS;
}

COOP__INLINE bool is_stamped(tile_records records, ulong word) {
    return (word ^ records.stamp) >> STAMP_SHIFT == 0;
}

// False if the part is not all there yet.
COOP__INLINE bool read_part(tile_records records, ulong tile, enum record_part part,
                            op_value *value) {
    record_value read;
    bool is_whole = true;
    for (uint piece = 0; piece < PART_WORDS; piece++) {
        ulong word = coop_atomic_load64(part_at(records, tile, part) + piece);
        is_whole &= is_stamped(records, word);
        read.pieces[piece] = word ^ records.stamp;
    }
    *value = read.value;
    return is_whole;
}

COOP__INLINE void write_part(tile_records records, ulong tile, enum record_part part,
                             op_value value) {
    record_value written = {{0}};
    written.value = value;
    for (uint piece = 0; piece < PART_WORDS; piece++)
        coop_atomic_store64(part_at(records, tile, part) + piece,
                            records.stamp | written.pieces[piece]);
}

// Writes another tile's total for it, except for the words that it has written by now.
COOP__INLINE void fill_in_total(tile_records records, ulong tile, op_value value) {
    record_value written = {{0}};
    written.value = value;
    for (uint piece = 0; piece < PART_WORDS; piece++) {
        global ulong *word = part_at(records, tile, PART_TOTAL) + piece;
        ulong found = coop_atomic_load64(word);
        if (!is_stamped(records, found))
            coop_atomic_cas64(word, found, records.stamp | written.pieces[piece]);
    }
}
