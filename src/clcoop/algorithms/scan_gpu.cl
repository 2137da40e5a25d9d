// A tile of scan or reduce on a GPU: it stays in registers between reading and writing.

typedef struct {
    op_group_scratch group;
} tile_scratch;

typedef struct {
    op_value values[TILE_ROWS][CHUNK_ITEMS]; // after read_tile, scanned within the wave
    op_value before_wave;                    // the total of the tile's earlier waves
} held_tile;

// Places past the end get the identity.
COOP__INLINE void load_values(const tiled_arrays *arrays, ulong tile, held_tile *held) {
    tile_share share = share_of(arrays, tile);
    if (share.is_whole) {
#pragma unroll
        for (uint row = 0; row < TILE_ROWS; row++) {
            x_chunk chunk = load_x_chunk(arrays, share.first + STEP_TO(row, 0));
#pragma unroll
            for (uint item = 0; item < CHUNK_ITEMS; item++)
                held->values[row][item] = op_read(chunk.items[item]);
        }
        return;
    }
#pragma unroll
    for (uint row = 0; row < TILE_ROWS; row++) {
#pragma unroll
        for (uint item = 0; item < CHUNK_ITEMS; item++) {
            held->values[row][item] = has_item(share, row, item)
                                          ? op_read(*x_at(arrays, share.first + STEP_TO(row, item)))
                                          : op_identity();
        }
    }
}

// Scans one row of the wave on from `before_row`, and returns the total up to the row's end.
COOP__INLINE op_value scan_row(op_value *chunk, op_value before_row) {
    op_value total = chunk[0];
#pragma unroll
    for (uint item = 1; item < CHUNK_ITEMS; item++)
        total = op_combine(total, chunk[item]);
    op_group_prefix lanes = op_group_wave_scan(total);

    op_value running = op_combine(before_row, lanes.exclusive);
#pragma unroll
    for (uint item = 0; item < CHUNK_ITEMS; item++) {
        op_value next = op_combine(running, chunk[item]);
        chunk[item] = IS_EXCLUSIVE ? running : next;
        running = next;
    }
    return op_combine(before_row, lanes.total);
}

COOP__INLINE op_value read_tile(const tiled_job *job, COOP_LOCAL tile_scratch *scratch, ulong tile,
                                held_tile *held) {
    load_values(&job->arrays, tile, held);
    op_value wave_total = op_identity();
#pragma unroll
    for (uint row = 0; row < TILE_ROWS; row++)
        wave_total = scan_row(held->values[row], wave_total);
    op_group_prefix waves =
        op_group_scan(&scratch->group, is_last_lane() ? wave_total : op_identity());
    held->before_wave = waves.exclusive;
    return waves.total;
}

COOP__INLINE void stage_tile(COOP_LOCAL tile_scratch *scratch, const held_tile *held) {
}

typedef union {
    out_word word;
    out_stored items[CHUNK_ITEMS];
} out_chunk;

COOP__INLINE void write_tile(const tiled_job *job, COOP_LOCAL tile_scratch *scratch, ulong tile,
                             const held_tile *held, op_value before_tile) {
    tile_share share = share_of(&job->arrays, tile);
    op_value before = op_combine(before_tile, held->before_wave);
#if OUT_IS_CHUNKED
    if (share.is_whole) {
#pragma unroll
        for (uint row = 0; row < TILE_ROWS; row++) {
            out_chunk chunk;
#pragma unroll
            for (uint item = 0; item < CHUNK_ITEMS; item++)
                OP_WRITE(chunk.items[item], op_combine(before, held->values[row][item]));
            *(global out_word *)out_at(&job->arrays, share.first + STEP_TO(row, 0)) = chunk.word;
        }
        return;
    }
#endif
#pragma unroll
    for (uint row = 0; row < TILE_ROWS; row++) {
#pragma unroll
        for (uint item = 0; item < CHUNK_ITEMS; item++) {
            if (has_item(share, row, item))
                OP_WRITE(*out_at(&job->arrays, share.first + STEP_TO(row, item)),
                         op_combine(before, held->values[row][item]));
        }
    }
}

#if OP_COMMUTES
#define HAS_SPAN_TOTAL

// Where order does not matter, work-items meet only once, at the end.
COOP__INLINE op_value span_total(const tiled_job *job, COOP_LOCAL tile_scratch *scratch,
                                 ulong first_tile, ulong end_tile) {
    op_value total = op_identity();
    for (ulong tile = first_tile; tile < end_tile; tile++) {
        held_tile held;
        load_values(&job->arrays, tile, &held);
        op_value in_tile = op_identity(); // summed apart, which keeps rounding errors small
#pragma unroll
        for (uint row = 0; row < TILE_ROWS; row++) {
#pragma unroll
            for (uint item = 0; item < CHUNK_ITEMS; item++)
                in_tile = op_combine(in_tile, held.values[row][item]);
        }
        total = op_combine(total, in_tile);
    }
    return op_group_reduce(&scratch->group, total);
}
#endif
