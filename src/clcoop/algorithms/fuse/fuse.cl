// The kernels of a fused function. A tile has TILE_ROWS chunks for each work-item, side by side
// across the group. On a GPU a chunk is at most 16 bytes, computed item by item. On a CPU it is one
// vector.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>

#include "fuse_chunks.cl"

// What a work-item has combined so far. For each total, generated code gives name_combine and
// name_identity on items, name_lanes_combine and name_lanes_identity, and name_gather, which
// prepares a chunk's lanes for that.
#define LANES_FIELD(name, number, access) name##_lanes name;
typedef struct {
    FOR_EACH_TOTAL(LANES_FIELD)
    char unused;
} running_totals;

#define PASS_INPUT(name, number, access) , chunk->name.lanes[part]
#define PASS_RESULT(name, number, access) , &chunk->name.lanes[part]

COOP__INLINE void compute_chunk(const fuse_job *job, held_chunk *chunk) {
#pragma unroll
    for (int part = 0; part < CHUNK_ITEMS / LANES; part++)
        compute(&job->values FOR_EACH_INPUT(PASS_INPUT) FOR_EACH_RESULT(PASS_RESULT));
}

#define LEAVE_OUT(name, number, access)                                                            \
    chunk->name.items[item] = has_item(place, item) ? chunk->name.items[item] : name##_identity();

COOP__INLINE void leave_out_missing(const chunk_place *place, held_chunk *chunk) {
    FOR_EACH_ITEM (item) {
        FOR_EACH_TOTAL(LEAVE_OUT);
    }
}

// A product of floats from here and there can overflow where no run of neighbours does. So with
// IS_ORDERED a work-item's chunks are adjacent, and a vector's product goes into its first lane.
#define ROW_STEP (IS_ORDERED ? 1 : GROUP_SIZE)
#define PAIRS(lanes) ((lanes).even * (lanes).odd)
#define LANES_PRODUCT(name, lanes)                                                                 \
    (name##_lanes)(PAIRS(PAIRS(PAIRS(PAIRS(lanes)))), 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)

#define ADD_LANES(name, number, access)                                                            \
    totals->name = name##_lanes_combine(totals->name, name##_gather(chunk->name.lanes[part]));

COOP__INLINE void add_chunk(running_totals *totals, const held_chunk *chunk) {
#pragma unroll
    for (int part = 0; part < CHUNK_ITEMS / LANES; part++) {
        FOR_EACH_TOTAL(ADD_LANES);
    }
}

#define FOR_EACH_ROW(row) _Pragma("unroll") for (int row = 0; row < BATCH_ROWS; row++)

// All loads of a batch come before its stores. So they are under way together, and an output may
// be an input: nobody else touches these items.
COOP__INLINE void run_batch(const fuse_job *job, ulong first_chunk, running_totals *totals) {
    chunk_place places[BATCH_ROWS];
    held_chunk chunks[BATCH_ROWS];
    bool are_whole = true;
    FOR_EACH_ROW (row) {
        places[row] = locate(job, first_chunk + row * ROW_STEP);
        are_whole &= is_whole(&places[row]);
    }
    if (are_whole) {
        FOR_EACH_ROW (row)
            load_whole(job, &places[row], &chunks[row]);
    } else {
        FOR_EACH_ROW (row)
            load_part(job, &places[row], &chunks[row]);
    }
    FOR_EACH_ROW (row) {
        compute_chunk(job, &chunks[row]);
        if (are_whole) {
            store_whole(job, &places[row], &chunks[row]);
        } else {
            store_part(job, &places[row], &chunks[row]);
            leave_out_missing(&places[row], &chunks[row]);
        }
        add_chunk(totals, &chunks[row]);
    }
}

#define TILE_CHUNKS (GROUP_SIZE * TILE_ROWS)

COOP__INLINE void run_tile(const fuse_job *job, ulong tile, running_totals *totals) {
    ulong first = tile * TILE_CHUNKS + get_local_id(0) * (IS_ORDERED ? TILE_ROWS : 1);
#if TILE_ROWS == BATCH_ROWS
    run_batch(job, first, totals);
#else
    ulong end = min((tile + 1) * TILE_CHUNKS, job->arrays.chunk_count);
#if IS_ORDERED // Intel's compiler would reorder the factors
#pragma clang loop vectorize(disable) interleave(disable)
#endif
    for (; first < end; first += BATCH_ROWS * GROUP_SIZE)
        run_batch(job, first, totals);
#endif
}

#if HAS_TOTALS
#include "fuse_totals.cl"
#else
TILE_KERNEL map_tiles(COOP__PASS_PARAMETERS) {
    const fuse_job job = COOP__PASS_JOB;
    run_tile(&job, get_group_id(0), 0);
}
#endif
