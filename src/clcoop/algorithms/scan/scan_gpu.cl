// A tile of scan or reduce on a GPU. It passes through local memory, so that loads and stores are
// coalesced while each work-item scans a run of adjacent items by itself.

#define RUN_ITEMS (TILE_ROWS * CHUNK_ITEMS)

// A gap after each run puts neighbouring work-items on different banks.
#define GAP_ITEMS (RUN_ITEMS < 4 ? 0 : sizeof(op_value) < 4 ? 4 / sizeof(op_value) : 1)

typedef struct {
    op_value staged[GROUP_SIZE * (RUN_ITEMS + GAP_ITEMS)];
    op_group_scratch group;
} tile_scratch;

typedef struct {
    op_value before_run; // the total of the tile's earlier runs
} held_tile;

COOP__INLINE COOP_LOCAL op_value *staged_at(COOP_LOCAL tile_scratch *scratch, uint place) {
    return scratch->staged + (place + place / RUN_ITEMS * (uint)GAP_ITEMS);
}

// NVIDIA's compiler can hang on a struct that goes straight from local memory into a call.
COOP__INLINE op_value fetch_staged(COOP_LOCAL op_value *slot) {
    op_value value = *slot;
    return value;
}

// Places past the end get the identity.
COOP__INLINE void load_values(const tiled_arrays *arrays, ulong tile, op_value *values) {
    tile_share share = share_of(arrays, tile);
    if (share.is_whole) {
#pragma unroll
        for (uint row = 0; row < TILE_ROWS; row++) {
            x_chunk chunk = load_x_chunk(arrays, share.first + STEP_TO(row, 0));
#pragma unroll
            for (uint item = 0; item < CHUNK_ITEMS; item++)
                *values++ = op_read(chunk.items[item]);
        }
        return;
    }
#pragma unroll
    for (uint row = 0; row < TILE_ROWS; row++) {
#pragma unroll
        for (uint item = 0; item < CHUNK_ITEMS; item++)
            *values++ = has_item(share, row, item)
                            ? op_read(*x_at(arrays, share.first + STEP_TO(row, item)))
                            : op_identity();
    }
}

COOP__INLINE op_value read_tile(const tiled_job *job, COOP_LOCAL tile_scratch *scratch, ulong tile,
                                held_tile *held) {
    op_value values[RUN_ITEMS];
    load_values(&job->arrays, tile, values);
#pragma unroll
    for (uint row = 0; row < TILE_ROWS; row++) {
        COOP_LOCAL op_value *chunk = staged_at(scratch, own_place() + STEP_TO(row, 0));
#pragma unroll
        for (uint item = 0; item < CHUNK_ITEMS; item++)
            chunk[item] = values[row * CHUNK_ITEMS + item];
    }
    group_barrier(); // each run is whole, whoever loaded it

    COOP_LOCAL op_value *run = staged_at(scratch, (uint)get_local_id(0) * RUN_ITEMS);
    op_value run_total = run[0];
#pragma unroll
    for (uint item = 1; item < RUN_ITEMS; item++)
        run_total = op_combine(run_total, fetch_staged(run + item));
    op_group_prefix runs = op_group_scan(&scratch->group, run_total);
    held->before_run = runs.exclusive;
    return runs.total;
}

// Scans the tile within itself. A barrier must follow before write_tile.
COOP__INLINE void stage_tile(COOP_LOCAL tile_scratch *scratch, const held_tile *held) {
    COOP_LOCAL op_value *run = staged_at(scratch, (uint)get_local_id(0) * RUN_ITEMS);
    op_value running = held->before_run;
#pragma unroll
    for (uint item = 0; item < RUN_ITEMS; item++) {
        op_value next = op_combine(running, fetch_staged(run + item));
        run[item] = IS_EXCLUSIVE ? running : next;
        running = next;
    }
}

COOP__INLINE void write_tile(const tiled_job *job, COOP_LOCAL tile_scratch *scratch, ulong tile,
                             const held_tile *held, op_value before_tile) {
    uint length = tile_length(&job->arrays, tile);
    ulong first = tile * TILE_ITEMS;
    uint own = first_place_to_store(out_at(&job->arrays, first));
#pragma unroll 8
    for (uint row = 0; row < RUN_ITEMS; row++) {
        uint place = own + row * GROUP_SIZE;
        if (place < length)
            op_write(out_at(&job->arrays, first + place),
                     op_combine(before_tile, fetch_staged(staged_at(scratch, place))));
    }
}

#if OP_COMMUTES
#define HAS_SPAN_TOTAL
typedef op_group_scratch span_scratch;

// Where order does not matter, work-items meet only once, at the end.
COOP__INLINE op_value span_total(const tiled_job *job, COOP_LOCAL span_scratch *scratch,
                                 ulong first_tile, ulong end_tile) {
    op_value total = op_identity();
    for (ulong tile = first_tile; tile < end_tile; tile++) {
        op_value values[RUN_ITEMS];
        load_values(&job->arrays, tile, values);
        op_value in_tile = values[0]; // summed apart, which keeps rounding errors small
#pragma unroll
        for (uint item = 1; item < RUN_ITEMS; item++)
            in_tile = op_combine(in_tile, values[item]);
        total = op_combine(total, in_tile);
    }
    return op_group_reduce(scratch, total);
}
#endif
