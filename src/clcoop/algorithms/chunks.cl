// How the GPU shapes lay a tile over a group.
//
// A chunk is CHUNK_ITEMS adjacent items, moved as one word where the view allows. Each wave takes
// a contiguous part of the tile, as TILE_ROWS rows of one chunk a lane. So loads and stores are
// coalesced, and a wave can put its items in order by itself.

typedef union {
    x_word word;
    x_stored items[CHUNK_ITEMS];
} x_chunk;

// The place within the tile of this work-item's chunk in `row`.
COOP__INLINE uint chunk_place(uint row) {
    uint id = (uint)get_local_id(0);
    uint lane = id % WAVE_SIZE;
    return ((id - lane) * TILE_ROWS + row * WAVE_SIZE + lane) * CHUNK_ITEMS;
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

COOP__INLINE bool is_last_lane(void) {
    return get_local_id(0) % WAVE_SIZE == WAVE_SIZE - 1;
}
