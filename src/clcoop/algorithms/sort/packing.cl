// Part of short.cl: the segments in a tile. `segment_at` numbers those that are not empty, and
// `find_extents` gives each item the PAIR of its segment's start and end.
#if HAS_OFFSETS

#define MOST_TAKEN (1u << 20) // of the empty segments, which take no room

// Takes whole segments from `segment` on, for as long as they fit and start before `window_end`.
COOP__INLINE short_tile pack_tile(const segment_list *segments, COOP_LOCAL short_scratch *scratch,
                                  ulong segment, ulong window_end) {
    const uint id = get_local_id(0);
    short_tile tile = {segment_start(segments, segment), 0, 0, 0, 0};
    if (id < HEAD_WORDS)
        scratch->heads[id] = 0;
    if (id == 0)
        scratch->taken = scratch->length = scratch->longest = 0;
    group_barrier(); // everyone sees those zeros
    uint most = (uint)min(segments->count - segment, (ulong)MOST_TAKEN);
    for (uint next = id; next < most; next += GROUP_SIZE) {
        ulong start = segment_start(segments, segment + next),
              end = segment_start(segments, segment + next + 1);
        if (start >= window_end || end - tile.first > TILE_ITEMS)
            break;
        uint place = start - tile.first;
        if (end > start)
            atomic_or(scratch->heads + place / 32, 1u << place % 32);
        tile.taken = next + 1;
        tile.length = end - tile.first;
        tile.longest = max(tile.longest, (uint)(end - start));
    }
    if (tile.taken) {
        atomic_max(&scratch->taken, tile.taken);
        atomic_max(&scratch->length, tile.length);
        atomic_max(&scratch->longest, tile.longest);
    }
    group_barrier(); // all segments have been noted
    tile.taken = scratch->taken;
    tile.length = scratch->length;
    tile.longest = scratch->longest;
    tile_prefix heads =
        tile_scan(&scratch->scan, (uint2)(id < HEAD_WORDS ? popcount(scratch->heads[id]) : 0, 0));
    if (id < HEAD_WORDS)
        scratch->heads_before[id] = (ushort)heads.exclusive.x;
    tile.filled = heads.total.x;
    group_barrier(); // everyone sees the heads before each word
    return tile;
}

COOP__INLINE uint segment_at(COOP_LOCAL short_scratch *scratch, const short_tile *tile,
                             uint place) {
    return scratch->heads_before[place / 32] +
           popcount(scratch->heads[place / 32] << (31 - place % 32)) - 1;
}

COOP__INLINE void find_extents(COOP_LOCAL short_scratch *scratch, const short_tile *tile,
                               uint *extents) {
    FOR_EACH_ROW (row) {
        uint place = tile_place(row);
        extents[row] = segment_at(scratch, tile, place);
        if (scratch->heads[place / 32] >> place % 32 & 1)
            PLACES_OF(scratch)[extents[row]] = (ushort)place;
    }
    group_barrier(); // each segment has its start
    FOR_EACH_ROW (row) {
        uint next = extents[row] + 1;
        extents[row] = PAIR(PLACES_OF(scratch)[next - 1],
                            next < tile->filled ? PLACES_OF(scratch)[next] : tile->length);
    }
    group_barrier(); // the starts have been read
}

#else

// A division by a constant's reciprocal, which is exact for numbers up to 2^15.
COOP__INLINE uint segment_at(COOP_LOCAL short_scratch *scratch, const short_tile *tile,
                             uint place) {
    return mul_hi(2 * place + 1, 0x80000000u / tile->longest);
}

COOP__INLINE void find_extents(COOP_LOCAL short_scratch *scratch, const short_tile *tile,
                               uint *extents) {
    FOR_EACH_ROW (row) {
        uint start = segment_at(scratch, tile, tile_place(row)) * tile->longest;
        extents[row] = PAIR(start, start + tile->longest);
    }
}

#endif
