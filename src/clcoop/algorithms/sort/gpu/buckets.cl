// Part of short.cl: ranks a tile's items by buckets. Each segment has as many as it has items,
// spread evenly over the tile's range of keys. An item compares itself with the others in its own.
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

// Turns the buckets' sizes into their extents, and returns whether any is crowded.
COOP__INLINE bool sum_buckets(COOP_LOCAL short_scratch *scratch) {
    COOP_LOCAL uint *own = scratch->ranking.by.buckets + (uint)get_local_id(0) * (TILE_ROWS + 1);
    uint sum = 0, largest = 0;
    FOR_EACH_ROW (row) {
        sum += own[row];
        largest = max(largest, own[row]);
    }
    tile_prefix prefix =
        tile_scan(&scratch->scan, sum + (largest > CROWDED_ITEMS) * 2 * TILE_ITEMS);
    uint start = prefix.exclusive;
    FOR_EACH_ROW (row) {
        uint size = own[row];
        own[row] = EXTENT(start, size);
        start += size;
    }
    group_barrier(); // everyone sees the extents
    return prefix.total > TILE_ITEMS;
}

// Narrows each item's extent from its segment to its bucket. Returns false if one is crowded.
// Rounding keeps each step from key to bucket in order.
COOP__INLINE bool find_buckets(COOP_LOCAL short_scratch *scratch, key_bounds bounds,
                               const sort_key *keys, uint *extents) {
    COOP_LOCAL uint *buckets = scratch->ranking.by.buckets;
    if (bounds.low > bounds.high) // none is in range
        bounds.low = bounds.high = SIGN_KEY;
    coordinate origin = COORDINATE_OF(bounds.low, bounds.low);
    coordinate width = COORDINATE_OF(bounds.high, bounds.low) - origin;
    coordinate scale = width > 1e-30f ? 1 / width : 0;
    FOR_EACH_ROW (row) {
        sort_key key = IS_FLOAT ? min(max(keys[row], bounds.low), bounds.high) : keys[row];
        float share = (float)((COORDINATE_OF(key, bounds.low) - origin) * scale);
        // Adding 2^23 leaves the nearest integer in the low bits.
        float rounded = share * (LENGTH_OF(extents[row]) - 1) + 0x1p23f;
        uint bucket = BUCKET_AT(START_OF(extents[row] + as_uint(rounded)));
        extents[row] = bucket + WITH_SLOT(atomic_inc(buckets + bucket));
    }
    group_barrier(); // all have been counted
    bool is_crowded = sum_buckets(scratch);
    FOR_EACH_ROW (row) {
        uint bucket = extents[row] % WITH_SLOT(1);
        extents[row] += buckets[bucket] - bucket;
    }
    return !is_crowded;
}

// How many of the COMPARED_ITEMS keys from an extent's `first` on are lower than `key`.
COOP__INLINE uint count_lower(COOP_LOCAL short_scratch *scratch, uint extent, uint first,
                              sort_key key) {
    COOP_LOCAL sort_key *others = scratch->staged.keys + START_OF(extent) + first;
    uint lower = 0;
#pragma unroll
    for (uint step = 0; step < COMPARED_ITEMS; step++)
        lower += (step == 0 || step < SIZE_OF(extent) - first) & (others[step] < key);
    return lower;
}

// Equal keys get the same rank. Returns whether there are any, which makes the ranks' sum too low.
COOP__INLINE bool rank_by_keys(COOP_LOCAL short_scratch *scratch, const sort_key *keys,
                               uint *extents) {
    uint shortfall = 0;
    FOR_EACH_ROW (row) {
        sort_key key = keys[row];
        uint rank = count_lower(scratch, extents[row], 0, key);
#pragma unroll 1
        for (uint first = COMPARED_ITEMS; first < SIZE_OF(extents[row]); first += COMPARED_ITEMS)
            rank += count_lower(scratch, extents[row], first, key);
        shortfall += extents[row] / WITH_SLOT(1) - rank;
        extents[row] += WITH_RANK(rank);
    }
    FOR_EACH_ROW (row)
        forget_parts(extents + row);
    return tile_reduce(&scratch->scan, shortfall) != 0;
}

COOP__INLINE uint count_earlier_equals(COOP_LOCAL short_scratch *scratch, uint extent, sort_key key,
                                       uint place) {
    uint count = 0;
#pragma unroll 1
    for (uint slot = START_OF(extent); slot < START_OF(extent) + SIZE_OF(extent); slot++)
        count += scratch->staged.keys[slot] == key && scratch->ranking.by.places[slot] < place;
    return count;
}

// It begins once the places are free, and leaves the staged keys free.
COOP__INLINE void rank_in_buckets(COOP_LOCAL short_scratch *scratch, const short_tile *tile,
                                  const sort_key *keys, uint *extents) {
    FOR_EACH_ROW (row)
        scratch->staged.keys[SLOT_OF(extents[row])] = keys[row];
    group_barrier(); // everyone sees the keys
    FOR_EACH_ROW (row)
        forget_parts(extents + row);
    if (rank_by_keys(scratch, keys, extents)) {
        FOR_EACH_ROW (row)
            scratch->ranking.by.places[SLOT_OF(extents[row])] = (ushort)place_of(tile, row);
        group_barrier(); // everyone sees the places
        FOR_EACH_ROW (row)
            extents[row] += WITH_RANK(
                count_earlier_equals(scratch, extents[row], keys[row], place_of(tile, row)));
        group_barrier(); // the keys have been read
    }
    extra_barrier();
    FOR_EACH_ROW (row)
        extents[row] = RANK_OF(extents[row]);
}
