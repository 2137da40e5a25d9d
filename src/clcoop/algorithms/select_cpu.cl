// A tile of select for one work-item: it is read for its count, and again from the cache.

typedef struct {
    char unused;
} tile_scratch;

// Counts are kept for short blocks, so that the second reading can skip the empty ones, and stop
// at each one's last kept item.
#define BLOCK_ITEMS 64u
#define TILE_BLOCKS ((TILE_ITEMS + BLOCK_ITEMS - 1) / BLOCK_ITEMS)

typedef struct {
    uchar in_block[TILE_BLOCKS];
    uint in_whole_tile;
} held_tile;

COOP__INLINE uint count_kept(const tiled_job *job, ulong first, uint length) {
    uint count = 0;
    for (uint place = 0; place < length; place++)
        count += is_kept(job, first + place);
    return count;
}

COOP__INLINE op_value read_tile(const tiled_job *job, COOP_LOCAL tile_scratch *scratch, ulong tile,
                                held_tile *held) {
    uint length = tile_length(&job->arrays, tile);
    uint total = 0;
    for (uint start = 0; start < length; start += BLOCK_ITEMS) {
        ulong first = tile * TILE_ITEMS + start;
        // Compilers vectorise the loop better where its length is a constant.
        uint count = length - start >= BLOCK_ITEMS ? count_kept(job, first, BLOCK_ITEMS)
                                                   : count_kept(job, first, length - start);
        held->in_block[start / BLOCK_ITEMS] = count;
        total += count;
    }
    held->in_whole_tile = total;
    return total;
}

COOP__INLINE void stage_tile(COOP_LOCAL tile_scratch *scratch, const held_tile *held) {
}

// Writes the first `count` kept items from `index` on. Small items are written whether or not they
// are kept, to spare a mispredicted branch: the next kept one overwrites them.
COOP__INLINE void write_block(const tiled_job *job, global out_stored *out, uint count, ulong index,
                              ulong end) {
    for (uint written = 0; written < count && index < end; index++) {
        bool keep = is_kept(job, index);
        if (sizeof(out_stored) <= 32 || keep)
            write_item(job, out + written, index);
        written += keep;
    }
}

COOP__INLINE void write_tile(const tiled_job *job, COOP_LOCAL tile_scratch *scratch, ulong tile,
                             const held_tile *held, op_value before_tile) {
    uint left = account_for_tile(job, tile, before_tile, held->in_whole_tile);
    global out_stored *out = out_at(&job->arrays, before_tile);
    for (uint block = 0; left > 0; block++) {
        uint count = min((uint)held->in_block[block], left);
        write_block(job, out, count, tile * TILE_ITEMS + block * BLOCK_ITEMS, job->arrays.size);
        out += count;
        left -= count;
    }
}
