// The steps over segments on a GPU. As in a plain scan, a tile is staged in local memory, and each
// work-item takes a run of adjacent items. A bit for each says whether it is a segment's head.

// Few heads share a word, since atomics on one take turns.
#define MARKS_IN_WORD 8
#define MARK_WORDS ((RUN_ITEMS + MARKS_IN_WORD - 1) / MARKS_IN_WORD)

typedef struct {
    scan_scratch items;
    op_group_segmented_scratch group;
    uint marks[HAS_OFFSETS ? GROUP_SIZE : 1][MARK_WORDS | 1]; // odd, to avoid bank conflicts
} segmented_scratch;

typedef struct {
    segmented_tile tile;
    uint heads;
    op_value before_run; // the total of the tile's earlier runs, from their last head on
} segmented_held;

#define FOR_EACH_IN_RUN(item) _Pragma("unroll") for (uint item = 0; item < RUN_ITEMS; item++)

COOP__INLINE COOP_LOCAL op_value *own_run(COOP_LOCAL segmented_scratch *scratch) {
    return scan_staged_at(&scratch->items, (uint)get_local_id(0) * RUN_ITEMS);
}

#if HAS_OFFSETS

COOP__INLINE void clear_marks(COOP_LOCAL segmented_scratch *scratch) {
    for (uint word = 0; word < MARK_WORDS; word++)
        scratch->marks[get_local_id(0)][word] = 0;
    group_barrier(); // they are clear before anyone sets one
}

// Where one segment ends, another has its head. Such a place is below TILE_ITEMS, since the end is
// one of those too. Returns whether an offset is bad.
COOP__INLINE bool mark_batch(const segmented_job *job, COOP_LOCAL segmented_scratch *scratch,
                             const segmented_tile *tile, uint first, uint reach) {
    offset_batch batch = load_batch(job, tile, first, reach);
    FOR_EACH_IN_BATCH (each, reach) {
        uint place = place_in(tile, batch.ends[each]), item = place % RUN_ITEMS;
        if (batch.starts[each] != batch.ends[each])
            atomic_or(&scratch->marks[place / RUN_ITEMS][item / MARKS_IN_WORD],
                      1u << item % MARKS_IN_WORD);
    }
    return is_bad_batch(job, &batch);
}

COOP__INLINE void mark_heads(const segmented_job *job, COOP_LOCAL segmented_scratch *scratch,
                             const segmented_tile *tile) {
    bool is_bad = false;
#define MARK(first, reach) is_bad |= mark_batch(job, scratch, tile, first, reach)
    FOR_EACH_BATCH(tile, (uint)get_local_id(0), MARK);
    if (is_bad)
        report_bad_end(job, tile);
}

COOP__INLINE uint own_heads(const segmented_job *job, COOP_LOCAL segmented_scratch *scratch,
                            const segmented_tile *tile) {
    uint heads = IS_SCAN & (get_local_id(0) == 0) & (tile->continued == 0);
#pragma unroll
    for (uint word = 0; word < MARK_WORDS; word++)
        heads |= scratch->marks[get_local_id(0)][word] << word * MARKS_IN_WORD;
    return heads;
}

#else

#define clear_marks(scratch)
#define mark_heads(job, scratch, tile)

COOP__INLINE uint own_heads(const segmented_job *job, COOP_LOCAL segmented_scratch *scratch,
                            const segmented_tile *tile) {
    uint length = (uint)min(job->segments.row_length, (ulong)TILE_ITEMS);
    uint start = (uint)get_local_id(0) * RUN_ITEMS, first = tile->continued, heads = 0;
    uint item = start <= first ? first - start : length - 1 - (start - first - 1) % length;
    for (; item < RUN_ITEMS; item += length)
        heads |= 1u << item;
    return heads;
}

#endif

// The total from the run's last head on. For a reduce, each head gets the total that ends there.
COOP__INLINE op_value total_of_run(COOP_LOCAL op_value *run, uint heads) {
    op_value running = op_identity();
    FOR_EACH_IN_RUN (item) {
        op_value value = run[item];
        if (heads >> item & 1) {
            if (!IS_SCAN)
                run[item] = running;
            running = op_identity();
        }
        running = op_combine(running, value);
    }
    return running;
}

COOP__INLINE op_value segmented_read_tile(const segmented_job *job,
                                          COOP_LOCAL segmented_scratch *scratch, ulong number,
                                          segmented_held *held) {
    const segmented_tile tile = held->tile = tile_at(job, number);
    clear_marks(scratch);
    op_value values[RUN_ITEMS], total = op_identity();
    scan_load_values(&tile.column, share_from(tile.first, tile.length), values);
    prefetch_ahead(job, &tile);
    mark_heads(job, scratch, &tile); // while the items load
    // Within a long segment, a sum needs no order.
    bool needs_order = IS_SCAN | !op_COMMUTES | (tile.ends > 0);
    if (needs_order) {
        scan_stage_values(&scratch->items, values);
    } else {
        FOR_EACH_IN_RUN (item)
            total = op_combine(total, values[item]);
    }
    group_barrier(); // each run is whole and marked, whoever loaded it

    held->heads = 0;
    if (needs_order) {
        held->heads = own_heads(job, scratch, &tile);
        total = total_of_run(own_run(scratch), held->heads);
    }
    op_group_segmented_prefix runs = op_group_segmented_scan(&scratch->group, total, held->heads);
    held->before_run = runs.previous;
    return runs.last;
}

#if IS_SCAN

COOP__INLINE void segmented_stage_tile(COOP_LOCAL segmented_scratch *scratch,
                                       const segmented_held *held) {
    COOP_LOCAL op_value *run = own_run(scratch);
    op_value running = held->before_run;
    FOR_EACH_IN_RUN (item) {
        bool is_head = held->heads >> item & 1;
        op_value next =
            op_combine(is_head ? op_identity() : running, scan_fetch_staged(run + item));
        run[item] = !IS_EXCLUSIVE ? next : is_head ? EMPTY_TOTAL : running;
        running = next;
    }
}

COOP__INLINE void segmented_write_tile(const segmented_job *job,
                                       COOP_LOCAL segmented_scratch *scratch, ulong number,
                                       const segmented_held *held, op_value before) {
    const segmented_tile *tile = &held->tile;
    scan_write_staged(&tile->column, &scratch->items, tile->first, tile->length, before,
                      tile->continued);
}

#else

// The total at a run's first head lacks the earlier runs.
COOP__INLINE void segmented_stage_tile(COOP_LOCAL segmented_scratch *scratch,
                                       const segmented_held *held) {
    if (!held->heads)
        return;
    COOP_LOCAL op_value *first = own_run(scratch) + popcount((held->heads & -held->heads) - 1);
    *first = op_combine(held->before_run, scan_fetch_staged(first));
}

// The total of the tile's items from one place to another, where a segment ends.
COOP__INLINE op_value total_between(COOP_LOCAL segmented_scratch *scratch,
                                    const segmented_tile *tile, uint start, uint end) {
    return start < end ? scan_fetch_staged(scan_staged_at(&scratch->items, end)) : op_identity();
}

#endif
