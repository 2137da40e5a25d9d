// Part of rows.cl. A work-item takes some rows, and reads each again from its core's cache. No row
// is shorter than a chunk, and its last chunk ends with it, so it may overlap the one before.

#define BLOCK_ITEMS (128 * CHUNK_ITEMS) // summed apart, which keeps rounding errors small

COOP__INLINE void take_chunk(const fuse_job *job, chunk_place place, long first,
                             const fused_totals *known, held_chunk *chunk) {
    place.first = first;
    load_whole(job, &place, chunk);
    compute_chunk(job, known, chunk);
}

#define NUMBERS_1 0
#define NUMBERS_2 0, 1
#define NUMBERS_4 0, 1, 2, 3
#define NUMBERS_8 0, 1, 2, 3, 4, 5, 6, 7
#define NUMBERS_16 NUMBERS_8, 8, 9, 10, 11, 12, 13, 14, 15
#define LEAVE_OUT_OVERLAP(name, number, access)                                                    \
    chunk.name.lanes[0] = (name##_mask)(COOP__JOIN(NUMBERS_, LANES)) < (name##_mask)overlap        \
                              ? name##_lanes_identity()                                            \
                              : chunk.name.lanes[0];

COOP__INLINE fused_totals row_totals(const fuse_job *job, chunk_place place,
                                     const fused_totals *known) {
    long first = 0, last = place.row_items - CHUNK_ITEMS;
    char overlap = (char)(-place.row_items & (CHUNK_ITEMS - 1));
    held_chunk chunk;
    running_totals running;
    start_totals(&running);
    take_chunk(job, place, last, known, &chunk);
    FOR_EACH_TOTAL(LEAVE_OUT_OVERLAP);
    add_chunk(&running, &chunk);
    while (first < last) {
        running_totals block;
        start_totals(&block);
        for (long end = min(first + BLOCK_ITEMS, last); first < end; first += CHUNK_ITEMS) {
            take_chunk(job, place, first, known, &chunk);
            add_chunk(&block, &chunk);
        }
        add_lanes(&running, &block);
    }
    return total_of_lanes(running);
}

#define LEARN(name, number, access) known.name = number == level ? totals.name : known.name;

COOP__INLINE void take_row(const fuse_job *job, chunk_place place) {
    fused_totals known = no_totals();
    FOR_EACH_LEVEL (level) {
        const fused_totals totals = row_totals(job, place, &known);
        FOR_EACH_TOTAL(LEARN);
    }
    // The last chunk is read first, since an output may be an input.
    long last = place.row_items - CHUNK_ITEMS;
    held_chunk chunk, last_chunk;
    take_chunk(job, place, last, &known, &last_chunk);
#pragma clang loop vectorize(disable) unroll(disable)
    for (; place.first < last; place.first += CHUNK_ITEMS) {
        take_chunk(job, place, place.first, &known, &chunk);
        store_whole(job, &place, &chunk);
    }
    place.first = last;
    store_whole(job, &place, &last_chunk);
}

SCALAR_KERNEL map_rows(FUSE_PARAMETERS, ulong own_rows) {
    const fuse_job job = FUSE_JOB(0);
    ulong row = get_group_id(0) * own_rows, end = min(row + own_rows, job.row_count);
    for (; row < end; row++)
        take_row(&job, row_at(&job, INNER_RANK, row));
}
