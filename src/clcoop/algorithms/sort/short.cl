// The GPU's sort of segments that fit a tile. A group takes those that start in its window of the
// items, as many at a time as fit. They are read once and written once, so it may work in place.
//
// Each segment has a bucket for each of its items, spread evenly over the tile's range of keys. If
// no bucket is crowded, an item finds its rank by comparing itself with the others there. Otherwise
// the tile takes the radix sort of group.h.
#include "generated.h"
#include "job.cl"

#define TINY_ITEMS 16u    // segments so short are one bucket each
#define CROWDED_ITEMS 48u // beyond this in a bucket, a radix sort is quicker

#define COOP_GROUP_NAME tile
#define COOP_GROUP_TYPE uint2 // a sum and a maximum
#define COOP_GROUP_OP(a, b) (uint2)((a).x + (b).x, max((a).y, (b).y))
#define COOP_GROUP_IDENTITY (uint2)0
#define COOP_GROUP_SIZE GROUP_SIZE
#define COOP_GROUP_ITEMS TILE_ROWS
#define COOP_GROUP_KEY(item) (item).x // unused, since this takes the sort's passes one by one
#include <clcoop/group.h>

#include "bounds.cl"

#define HEAD_WORDS (TILE_ITEMS / 32)

typedef struct {
    tile_sort_scratch sort; // before a radix sort, its arrays serve as the two below
    union {
        sort_key keys[TILE_ITEMS];
        KEY_WORD items[TILE_ITEMS];
        VALUE_WORD values[TILE_ITEMS];
    } staged;
    uint heads[HEAD_WORDS]; // a bit for each place where a segment starts
    ushort heads_before[HEAD_WORDS];
    uint taken, length, longest; // for a tile's description, as it is gathered
    tile_scratch scan;
    bounds_scratch bounds;
} short_scratch;

// First where each segment starts, and later the places of the staged keys.
#define PLACES_OF(scratch) (scratch)->sort.coop__ranking.coop__order
// Two to a word: first how many items each bucket has, and then where it starts.
#define BUCKETS_OF(scratch) ((COOP_LOCAL uint *)(scratch)->sort.coop__sources)

typedef struct {
    ulong first;
    uint length, longest; // in items
    uint taken, filled;   // its segments, and those that are not empty
} short_tile;

// Two numbers below 2^16 share a register.
#define PAIR(low, high) ((low) | (high) << 16)
#define LOW(pair) ((pair) & 0xffff)
#define HIGH(pair) ((pair) >> 16)

#include "packing.cl"

// ---- Ranking by buckets

#if IS_FLOAT && KEY_BYTES == 8
typedef double coordinate;
#define COORDINATE_OF(key, lowest) (as_double(item_of(key)) / 2) // so a difference cannot overflow
#elif IS_FLOAT && KEY_BYTES == 4
typedef float coordinate;
#define COORDINATE_OF(key, lowest) (as_float(item_of(key)) * 0.5f)
#else
typedef float coordinate;
#define COORDINATE_OF(key, lowest) (float)((key) - (lowest))
#endif

// Whether a key counts for the tile's range. Infinities and NaNs go to the buckets at its ends.
COOP__INLINE bool is_in_range(sort_key key) {
    return !IS_FLOAT || (key < NAN_KEY(KEY_BYTES) - 1 && key > LAST_KEY - NAN_KEY(KEY_BYTES) + 2);
}

COOP__INLINE uint bucket_number(COOP_LOCAL short_scratch *scratch, uint bucket) {
    return BUCKETS_OF(scratch)[bucket / 2] >> bucket % 2 * 16 & 0xffff;
}

// Turns the buckets' sizes into their starts, and returns the largest.
COOP__INLINE uint sum_buckets(COOP_LOCAL short_scratch *scratch) {
    COOP_LOCAL uint *own = BUCKETS_OF(scratch) + get_local_id(0) * (TILE_ROWS / 2);
    uint pairs[TILE_ROWS / 2];
    uint2 sizes = 0;
#pragma unroll
    for (uint word = 0; word < TILE_ROWS / 2; word++) {
        pairs[word] = own[word];
        sizes.x += LOW(pairs[word]) + HIGH(pairs[word]);
        sizes.y = max(sizes.y, max(LOW(pairs[word]), HIGH(pairs[word])));
    }
    tile_prefix prefix = tile_scan(&scratch->scan, sizes);
    uint start = prefix.exclusive.x;
#pragma unroll
    for (uint word = 0; word < TILE_ROWS / 2; word++) {
        own[word] = PAIR(start, start + LOW(pairs[word]));
        start += LOW(pairs[word]) + HIGH(pairs[word]);
    }
    group_barrier(); // everyone sees the starts
    return prefix.total.y;
}

// Stages the keys bucket by bucket, and narrows each item's `extent` from its segment to its
// bucket. Returns false if one is crowded. Rounding keeps each step from key to bucket in order.
COOP__INLINE bool stage_in_buckets(const sort_job *job, COOP_LOCAL short_scratch *scratch,
                                   const short_tile *tile, key_bounds bounds, const KEY_WORD *items,
                                   uint *extents) {
    coordinate origin = COORDINATE_OF(bounds.low, bounds.low);
    coordinate width = COORDINATE_OF(bounds.high, bounds.low) - origin;
    coordinate scale = width > 1e-30f ? 1 / width : 0;
    uint arrivals[TILE_ROWS];
    FOR_EACH_ROW (row) {
        sort_key key = key_in(job, items[row]);
        key = IS_FLOAT ? min(max(key, bounds.low), bounds.high) : key;
        float share = (float)((COORDINATE_OF(key, bounds.low) - origin) * scale);
        uint start = LOW(extents[row]), length = HIGH(extents[row]) - start;
        uint bucket = start + min(convert_uint_sat(share * length), length - 1),
             shift = bucket % 2 * 16;
        arrivals[row] = 0;
        if (tile_place(row) < tile->length)
            arrivals[row] =
                PAIR(bucket, atomic_add(BUCKETS_OF(scratch) + bucket / 2, 1u << shift) >> shift);
    }
    group_barrier(); // all have been counted, and have read their segments' starts
    if (sum_buckets(scratch) > CROWDED_ITEMS)
        return false;
    FOR_EACH_ROW (row) {
        uint bucket = LOW(arrivals[row]), start = bucket_number(scratch, bucket);
        uint end = bucket + 1 < TILE_ITEMS ? bucket_number(scratch, bucket + 1) : tile->length;
        extents[row] = PAIR(start, end);
        if (tile_place(row) < tile->length) {
            scratch->staged.keys[start + HIGH(arrivals[row])] = key_in(job, items[row]);
            PLACES_OF(scratch)[start + HIGH(arrivals[row])] = (ushort)tile_place(row);
        }
    }
    return true;
}

COOP__INLINE uint rank_in_bucket(COOP_LOCAL short_scratch *scratch, uint extent, sort_key key,
                                 uint place) {
    uint rank = LOW(extent), equal = 0;
#pragma unroll 1
    for (uint slot = LOW(extent); slot < HIGH(extent); slot++) {
        sort_key other = scratch->staged.keys[slot];
        rank += other < key;
        equal += other == key;
    }
    if (equal > 1)
#pragma unroll 1
        for (uint slot = LOW(extent); slot < HIGH(extent); slot++)
            rank += scratch->staged.keys[slot] == key && PLACES_OF(scratch)[slot] < place;
    return rank;
}

// ---- Ranking by digits: those of the keys above the lowest, and then those of the segments'
// numbers

COOP__INLINE void rank_by_digits(COOP_LOCAL short_scratch *scratch, const short_tile *tile,
                                 key_bounds bounds, uint *ranks) {
    uint key_passes = (bit_length(bounds.high - bounds.low) + 7) / 8;
    uint passes = key_passes + (bit_length(tile->filled - 1) + 7) / 8;
    FOR_EACH_ROW (row)
        scratch->sort.coop__sources[tile_place(row)] = (ushort)tile_place(row);
#pragma unroll 1
    for (uint pass = 0; pass < passes; pass++) {
        uint digits[TILE_ROWS];
        FOR_EACH_ROW (row) {
            uint source = scratch->sort.coop__sources[tile_place(row)];
            uint bits = pass < key_passes
                            ? (uint)((scratch->staged.keys[source] - bounds.low) >> 8 * pass)
                            : segment_at(scratch, tile, source) >> 8 * (pass - key_passes);
            digits[row] = (source < tile->length ? bits : ~0u) % COOP_DIGITS;
        }
        tile__sort_by_digits(&scratch->sort, digits);
    }
    extra_barrier();
    tile__ranks_from(scratch->sort.coop__sources, PLACES_OF(scratch), ranks);
}

// ---- A tile

// It ends on a barrier.
COOP__INLINE void rank_items(const sort_job *job, COOP_LOCAL short_scratch *scratch,
                             const short_tile *tile, const KEY_WORD *items, uint *ranks) {
    uint extents[TILE_ROWS];
    find_extents(scratch, tile, extents);
    key_bounds bounds = no_bounds();
    bool is_tiny = tile->longest <= TINY_ITEMS, is_in_buckets = false;
    if (!is_tiny) {
        FOR_EACH_ROW (row)
            if (tile_place(row) < tile->length && is_in_range(key_in(job, items[row])))
                bounds = widened(bounds, key_in(job, items[row]));
        for (uint word = get_local_id(0); word < TILE_ITEMS / 2; word += GROUP_SIZE)
            BUCKETS_OF(scratch)[word] = 0;
        bounds = bounds_reduce(&scratch->bounds, bounds); // whose barriers show everyone the zeros
        is_in_buckets = stage_in_buckets(job, scratch, tile, bounds, items, extents);
    }
    extra_barrier();
    if (!is_in_buckets)
        FOR_EACH_ROW (row) {
            scratch->staged.keys[tile_place(row)] = key_in(job, items[row]);
            PLACES_OF(scratch)[tile_place(row)] = (ushort)tile_place(row);
        }
    group_barrier(); // everyone sees what is staged
    if (is_tiny || is_in_buckets) {
        FOR_EACH_ROW (row)
            ranks[row] = rank_in_bucket(scratch, tile_place(row) < tile->length ? extents[row] : 0,
                                        key_in(job, items[row]), tile_place(row));
    } else {
        key_bounds all_keys = {0, LAST_KEY};
        rank_by_digits(scratch, tile, IS_FLOAT ? all_keys : bounds, ranks);
    }
    group_barrier(); // the staged keys have been read
}

COOP__INLINE void move_values(const sort_job *job, COOP_LOCAL short_scratch *scratch,
                              const short_tile *tile, const uint *ranks) {
    VALUE_WORD values[TILE_ROWS];
    FOR_EACH_ROW (row) {
        uint place = min(tile_place(row), tile->length - 1);
        uint row_start = HAS_OFFSETS ? 0 : segment_at(scratch, tile, place) * tile->longest;
        values[row] = source_value(job, tile->first + place, tile->first + row_start);
    }
    group_barrier(); // the sorted keys have been read, and the values take their room
    FOR_EACH_ROW (row)
        if (tile_place(row) < tile->length)
            scratch->staged.values[ranks[row]] = values[row];
    group_barrier(); // everyone sees the values
    FOR_EACH_ROW (row)
        if (tile_place(row) < tile->length)
            store_final_value(job, tile->first + tile_place(row),
                              scratch->staged.values[tile_place(row)]);
}

// In place, each item is replaced by the work-item that read it.
COOP__INLINE void sort_tile(const sort_job *job, COOP_LOCAL short_scratch *scratch,
                            const short_tile *tile) {
    KEY_WORD items[TILE_ROWS];
    uint ranks[TILE_ROWS];
    ulong own_first = tile->first + tile_place(0);
    FOR_EACH_ROW (row)
        items[row] =
            tile_place(row) < tile->length
                ? *keys_at(&job->source.keys, own_first + (tile_place(row) - tile_place(0)))
                : 0;
    keys_prefetch(&job->source.keys, job->segments.size,
                  tile->first / TILE_ITEMS + (HAS_OFFSETS ? 2 : PREFETCH_TILES));
    rank_items(job, scratch, tile, items, ranks);
    uint written = HAS_INDICES && job->flags & DROPS_KEYS ? 0 : tile->length;
    FOR_EACH_ROW (row)
        if (tile_place(row) < written)
            scratch->staged.items[ranks[row]] = items[row];
    group_barrier(); // everyone sees the items in order
    FOR_EACH_ROW (row)
        if (tile_place(row) < written)
            *keys_at(&job->sorted.keys, own_first + (tile_place(row) - tile_place(0))) =
                scratch->staged.items[tile_place(row)];
#if HAS_VALUES
    move_values(job, scratch, tile, ranks);
#endif
}

// Without offsets, a window is the whole rows of one tile.
PASS_KERNEL sort_short(SORT_PARAMETERS, ulong window_items) {
    COOP_LOCAL short_scratch scratch;
    const sort_job job = SORT_JOB;
    ulong first = get_group_id(0) * window_items,
          end = min(first + window_items, job.segments.size);
    if (first >= end)
        return;
#if HAS_OFFSETS
    ulong segment = first_segment_from(&job.segments, first);
    while (segment_start(&job.segments, segment) < end) {
        short_tile tile = pack_tile(&job.segments, &scratch, segment, end);
        if (tile.length > 0)
            sort_tile(&job, &scratch, &tile);
        group_barrier();                // the scratch has been read, and may be reused
        segment += max(tile.taken, 1u); // a long segment is passed over
    }
    extra_barrier();
#else
    uint tile_items = end - first, longest = min((uint)row_length, tile_items);
    short_tile tile = {first, tile_items, longest, tile_items / longest, tile_items / longest};
    sort_tile(&job, &scratch, &tile);
#endif
}
