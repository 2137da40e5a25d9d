// The tiles of a scan or a reduce over segments. Each column has the same segments, and its tiles
// follow the previous column's.
//
// With offsets, a tile has TILE_ITEMS of the items and the segments' ends together, so that lengths
// do not matter: the merge path of Merrill and Garland. The tiles check the offsets as they use
// them. Whatever those are, the tiles' ranges of segments meet end to end, and nothing outside the
// arrays is touched.

// What is known at a tile's start.
typedef struct {
    ulong segment;    // how many have ended
    ulong first_tile; // the one in which the next began
} tile_split;

typedef struct {
    column_list columns;
    segment_list segments;
    global const tile_split *splits;
    global coop__length *errors;
    ulong size; // as tiles.h counts it
} segmented_job;

// The length of a column's merge path.
COOP__INLINE ulong path_length(const segment_list *segments) {
    return segments->count ? segments->size + HAS_OFFSETS * segments->count : 0;
}

COOP__INLINE ulong column_tiles(const segment_list *segments) {
    return tile_count(path_length(segments));
}

COOP__INLINE segmented_job with_size(segmented_job job) {
    job.size = column_tiles(&job.segments) * job.columns.count * TILE_ITEMS;
    return job;
}

#define COOP__PASS_NAME segmented
#define COOP__PASS_OP op
#define COOP__PASS_PARAMETERS                                                                      \
    COLUMN_PARAMETERS, SEGMENT_PARAMETERS, global const tile_split *splits,                        \
        global coop__length *errors
#define COOP__PASS_JOB with_size((segmented_job){COLUMN_LIST, SEGMENT_LIST, splits, errors})
#define COOP__PASS_FIRST_TILE first_tile_for

#if HAS_OFFSETS
// How many segments end before that place of the merge path. All searches begin with the same
// bounds, so the answers never fall, even if the offsets do.
COOP__INLINE ulong ends_before(const segment_list *segments, ulong place) {
    ulong low = place < path_length(segments) ? 0 : segments->count, high = segments->count;
    while (low < high) {
        ulong middle = (low + high) / 2;
        if (segment_start(segments, middle + 1) < sub_sat(place, middle))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// `counted` gets the number of segments, unless it is null.
SCALAR_KERNEL split_tiles(SEGMENT_PARAMETERS, global tile_split *splits,
                          global coop__length *errors, global coop__length *dirty,
                          global coop__length *counted) {
    const segment_list segments = SEGMENT_LIST;
    ulong tile = get_global_id(0);
    if (tile <= column_tiles(&segments)) {
        ulong segment = ends_before(&segments, tile * TILE_ITEMS);
        ulong start = segments.count ? segment_start(&segments, segment) : 0;
        tile_split split = {segment, min(add_sat(start, segment) / TILE_ITEMS, tile)};
        splits[tile] = split;
    }
    if (tile > 0)
        return;
    zero_faults(dirty);
    check_outer_offsets(&segments, SEGMENT_COUNTS, errors);
    if (counted)
        counted->total = segments.count;
}
#endif

COOP__INLINE ulong column_of(const segmented_job *job, ulong tile) {
    return HAS_COLUMNS ? tile / column_tiles(&job->segments) : 0;
}

COOP__INLINE ulong first_tile_for(const segmented_job *job, ulong tile) {
    ulong earlier = column_of(job, tile) * column_tiles(&job->segments);
#if HAS_OFFSETS
    return earlier + job->splits[tile - earlier].first_tile;
#else
    ulong first = (tile - earlier) * TILE_ITEMS;
    return earlier + (first - first % job->segments.row_length) / TILE_ITEMS;
#endif
}

typedef struct {
    scan_job column;
    ulong first; // its first item
    uint length;
    uint continued; // how many of its items belong to an earlier tile's segment
    ulong first_segment;
    uint ends; // how many segments end in it
} segmented_tile;

COOP__INLINE segmented_tile tile_at(const segmented_job *job, ulong number) {
    const segment_list *segments = &job->segments;
    ulong column = column_of(job, number);
    number -= column * column_tiles(segments);
    ulong first = number * TILE_ITEMS, end = min(first + TILE_ITEMS, path_length(segments));
    segmented_tile tile = {column_at(&job->columns, column)};
#if HAS_OFFSETS
    ulong segment = job->splits[number].segment, end_segment = job->splits[number + 1].segment;
    if (segment > first || end > segments->size + end_segment ||
        end_segment - segment > end - first) {
        report_bad_segment(segments, segment + get_local_id(0), end_segment, job->errors);
        return tile; // which is empty
    }
    first -= segment;
    end -= end_segment;
#else
    ulong segment = first / segments->row_length, end_segment = end / segments->row_length;
#endif
    tile.first = first;
    tile.length = (uint)(end - first);
    tile.first_segment = segment;
    tile.ends = (uint)(end_segment - segment);
    ulong start = segment_start(segments, segment);
    ulong next = segment_start(segments, min(segment + 1, segments->count));
    tile.continued = (start < first) * (uint)min(next - first, end - first); // no load waits
    return tile;
}

// The start of the tile's segment of that number, as wide as the offsets are.
COOP__INLINE OFFSET_WORD offset_in(const segmented_job *job, const segmented_tile *tile,
                                   uint number) {
    return (OFFSET_WORD)segment_start(&job->segments, tile->first_segment + number);
}

// The place in the tile of a segment's end.
COOP__INLINE uint place_in(const segmented_tile *tile, OFFSET_WORD end) {
    return min((uint)end - (uint)tile->first, tile->length);
}

// A work-item takes every GROUP_SIZE-th of the segments that end in a tile, and loads the offsets
// of a batch of them at once.
#define BATCH_ENDS (GROUP_SIZE == 1 ? 1 : 4)

typedef struct {
    OFFSET_WORD starts[BATCH_ENDS], ends[BATCH_ENDS];
} offset_batch;

// Takes STEP(first, reach) for each batch, from this work-item's `start` on. Those that lie
// `reach` beyond its first do not exist. In a whole batch that is a constant, which spares the
// tests.
#define FOR_EACH_BATCH(tile, start, STEP)                                                          \
    do {                                                                                           \
        uint first = (start);                                                                      \
        _Pragma("unroll 1") for (; first + (BATCH_ENDS - 1) * GROUP_SIZE < (tile)->ends;           \
                                 first += BATCH_ENDS * GROUP_SIZE)                                 \
            STEP(first, BATCH_ENDS * GROUP_SIZE);                                                  \
        if (first < (tile)->ends)                                                                  \
            STEP(first, (tile)->ends - first);                                                     \
    } while (0)
#define FOR_EACH_IN_BATCH(each, reach)                                                             \
    _Pragma("unroll") for (uint each = 0; each < BATCH_ENDS;                                       \
                           each++) if (each * GROUP_SIZE < (reach))

COOP__INLINE offset_batch load_batch(const segmented_job *job, const segmented_tile *tile,
                                     uint first, uint reach) {
    offset_batch batch = {{0}};
    segment_list own = job->segments; // from the batch's first on, so that the steps are constants
    own.offsets.first = (global char *)offsets_at(&own.offsets, tile->first_segment + first);
    FOR_EACH_IN_BATCH (each, reach) {
        batch.starts[each] = (OFFSET_WORD)segment_start(&own, each * GROUP_SIZE);
        batch.ends[each] = (OFFSET_WORD)segment_start(&own, each * GROUP_SIZE + 1);
    }
    return batch;
}

COOP__INLINE bool is_bad_batch(const segmented_job *job, const offset_batch *batch) {
    OFFSET_WORD most = (OFFSET_WORD)min(job->segments.size, (ulong)(OFFSET_WORD)-1);
    bool is_bad = false;
#pragma unroll
    for (uint each = 0; each < BATCH_ENDS; each++)
        is_bad |= (batch->starts[each] > batch->ends[each]) | (batch->ends[each] > most);
    return is_bad;
}

COOP__INLINE void report_bad_end(const segmented_job *job, const segmented_tile *tile) {
    report_bad_segment(&job->segments, tile->first_segment + get_local_id(0),
                       tile->first_segment + tile->ends, job->errors);
}

// Has the cache fetch the items and offsets of a later tile, if those between are like this one. A
// reduce's groups are far apart, and their next tiles would not last there: it takes its own
// offsets.
COOP__INLINE void prefetch_ahead(const segmented_job *job, const segmented_tile *tile) {
    const uint tiles = IS_SCAN ? PREFETCH_TILES : 0;
    if (IS_SCAN)
        x_prefetch_items(&tile->column.x, job->segments.size, tile->first + tiles * tile->length,
                         tile->length);
#if HAS_OFFSETS
    offsets_prefetch_items(&job->segments.offsets, job->segments.count,
                           tile->first_segment + tiles * tile->ends, tile->ends);
#endif
}
