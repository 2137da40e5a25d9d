// How the GPU shapes lay a tile over a group.
//
// A chunk is CHUNK_ITEMS adjacent items, moved as one word where the view allows. Each wave takes
// a contiguous part of the tile, as TILE_ROWS rows of one chunk a lane. So loads and stores are
// coalesced, and a wave can put its items in order by itself.

typedef union {
    uchar bytes[CHUNK_ITEMS * sizeof(x_stored)];
    x_word word;
    x_stored items[CHUNK_ITEMS];
} x_chunk;

// The place within the tile of this work-item's first item.
COOP__INLINE uint own_place(void) {
    uint id = (uint)get_local_id(0);
    uint lane = id % WAVE_SIZE;
    return ((id - lane) * TILE_ROWS + lane) * CHUNK_ITEMS;
}

// How far the others lie beyond it. Keeping the two apart makes this part a constant, which takes
// no register.
#define STEP_TO(row, item) ((row) * WAVE_SIZE * CHUNK_ITEMS + (item))

// A work-item's items in one tile.
typedef struct {
    ulong first;   // the index of the first
    int reach;     // those whose STEP_TO is below this exist
    bool is_whole; // whether all do, in the whole group
} tile_share;

COOP__INLINE tile_share share_of(const tiled_arrays *arrays, ulong tile) {
    uint length = tile_length(arrays, tile);
    tile_share share = {tile * TILE_ITEMS + own_place(), (int)length - (int)own_place(),
                        length == TILE_ITEMS};
    return share;
}

COOP__INLINE bool has_item(tile_share share, uint row, uint item) {
    return (int)STEP_TO(row, item) < share.reach;
}

COOP__INLINE x_chunk load_x_chunk(const tiled_arrays *arrays, ulong first) {
    x_chunk chunk;
#if X_IS_CHUNKED
    chunk.word = *(global const x_word *)x_at(arrays, first);
#else
#pragma unroll
    for (uint item = 0; item < CHUNK_ITEMS; item++)
        chunk.items[item] = *x_at(arrays, first + item);
#endif
    return chunk;
}

#define ALIGNED_ITEMS (GROUP_SIZE < 32 ? GROUP_SIZE : 32)

// Work-items store every GROUP_SIZE-th item from this place after `out` on. The places are rotated
// so that each wave's stores fill whole cache lines, which otherwise take twice as long.
COOP__INLINE uint first_place_to_store(global out_stored *out) {
    uint misalignment = OUT_RANK == 0 ? (uint)(size_t)out / sizeof(out_stored) % ALIGNED_ITEMS : 0;
    return ((uint)get_local_id(0) - misalignment) % GROUP_SIZE;
}
