// The steps over segments on a CPU, which takes each one as a plain scan takes a tile.

typedef scan_scratch segmented_scratch;

typedef struct {
    segmented_tile tile;
} segmented_held;

// Only its last segment counts for later tiles.
COOP__INLINE op_value segmented_read_tile(const segmented_job *job,
                                          COOP_LOCAL segmented_scratch *scratch, ulong number,
                                          segmented_held *held) {
    segmented_tile tile = tile_at(job, number);
#if HAS_OFFSETS
    bool is_bad = false;
    for (uint number = 0; number < tile.ends; number++) {
        offset_batch batch = load_batch(job, &tile, number, 1);
        is_bad |= is_bad_batch(job, &batch);
    }
    if (is_bad) {
        report_bad_end(job, &tile);
        tile.length = 0; // or each segment might cover all of it
    }
#endif
    held->tile = tile;
    uint last = tile.ends ? place_in(&tile, offset_in(job, &tile, tile.ends)) : 0;
    return scan_range_total(&tile.column, tile.first + last, tile.first + tile.length);
}

#define segmented_stage_tile(scratch, held)

COOP__INLINE void segmented_write_tile(const segmented_job *job,
                                       COOP_LOCAL segmented_scratch *scratch, ulong number,
                                       const segmented_held *held, op_value before) {
    const segmented_tile *tile = &held->tile;
    uint start = 0;
    for (uint next = 1; start < tile->length; next++) {
        uint end = next <= tile->ends ? place_in(tile, offset_in(job, tile, next)) : tile->length;
        bool is_continued = start < tile->continued;
        scan_write_range(&tile->column, tile->first + start, tile->first + end,
                         is_continued ? before : op_identity());
#if SUMS_FLOATS && IS_EXCLUSIVE
        if (!is_continued && start < end)
            scan_store(&tile->column, tile->first + start, EMPTY_TOTAL);
#endif
        start = end;
    }
}

// The total of the tile's items from one place to another.
COOP__INLINE op_value total_between(COOP_LOCAL segmented_scratch *scratch,
                                    const segmented_tile *tile, uint start, uint end) {
    return scan_range_total(&tile->column, tile->first + start, tile->first + end);
}
