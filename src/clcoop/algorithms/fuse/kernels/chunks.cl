// The kernels that take each chunk by itself. A tile has TILE_ROWS chunks for each work-item, side
// by side across the group. On a GPU a chunk is at most 16 bytes, computed item by item. On a CPU
// it is one vector.
//
// Each row is cut so that its chunks start on a word of one array, the anchor, so the first and the
// last may be partly empty. With a TILE_WIDTH, a tile is instead a piece of several rows.
#include "generated.h"
#include <clcoop/private/passing.h>
#include <clcoop/private/tiles/tiles.h>

#define TILE_CHUNKS (GROUP_SIZE * TILE_ROWS)
#if TILE_WIDTH
#define TILE_HEIGHT (TILE_ITEMS / TILE_WIDTH)
#define STAGE_WIDTH (TILE_WIDTH + TILE_LEAD)
#define STAGE_PITCH (STAGE_WIDTH + LANES) // so that a column lies in many banks, or sets of a cache
#define STAGE_ITEMS (TILE_HEIGHT * STAGE_PITCH)
#endif

#include "arrays.cl"
#include "totals.cl"

// The items that a row's first chunk lacks.
COOP__INLINE uint lead_of(const fuse_job *job, const chunk_place *place) {
    return (uint)place->rows[ANCHOR] / ANCHOR_ITEM_BYTES & (uint)job->layout.lead_mask;
}

#if TILE_WIDTH
#include "transposes.cl"
#else

#define CHUNKS_IN_ROW                                                                              \
    (LIST_IS_ROW ? (ROW_ITEMS + layout.lead_mask) / CHUNK_ITEMS + 1 : layout.ACROSS_ROW.length)
#define JOB_SIZE (CHUNKS_IN_ROW * ROW_COUNT * CHUNK_ITEMS)

COOP__INLINE chunk_place locate(const fuse_job *job, ulong tile, uint own) {
    ulong chunk = tile * TILE_CHUNKS + own;
    flat_index row = (flat_index)chunk;
    ulong in_row = RANK > INNER_RANK ? take_index(&job->layout.ACROSS_ROW, &row) : chunk;
    chunk_place place = row_at(job, INNER_RANK, row);
    if (RANK > INNER_RANK)
        place.row_items = row < job->row_count ? place.row_items : 0;
    place.first = in_row * CHUNK_ITEMS - lead_of(job, &place);
    return place;
}
#endif

#define COOP__PASS_PARAMETERS FUSE_PARAMETERS
#define COOP__PASS_JOB FUSE_JOB(JOB_SIZE)

#define LEAVE_OUT(name, number, access)                                                            \
    chunk->name.items[item] = is_in_row(place, item) ? chunk->name.items[item] : name##_identity();

COOP__INLINE void leave_out_missing(const chunk_place *place, held_chunk *chunk) {
    FOR_EACH_ITEM (item) {
        FOR_EACH_TOTAL(LEAVE_OUT);
    }
}

// With IS_ORDERED a work-item's chunks are adjacent, so that a product is one of neighbours.
#define ROW_STEP (IS_ORDERED ? 1 : GROUP_SIZE)
#define FOR_EACH_IN_BATCH(row) _Pragma("unroll") for (int row = 0; row < BATCH_ROWS; row++)

// All loads of a batch come before its stores. So they are under way together, and an output may
// be an input: nobody else touches these items.
COOP__INLINE void run_batch(const fuse_job *job, STAGE_SPACE fuse_stage *stage, ulong tile,
                            uint first, running_totals *totals) {
    chunk_place places[BATCH_ROWS];
    held_chunk chunks[BATCH_ROWS];
    bool are_whole = true;
    FOR_EACH_IN_BATCH (row) {
        places[row] = locate(job, tile, first + row * ROW_STEP);
        places[row].stage = stage;
        are_whole &= is_whole(&places[row]);
    }
    if (are_whole) {
        FOR_EACH_IN_BATCH (row)
            load_whole(job, &places[row], &chunks[row]);
    } else {
        FOR_EACH_IN_BATCH (row)
            load_part(job, &places[row], &chunks[row]);
    }
    FOR_EACH_IN_BATCH (row) {
        compute_chunk(job, 0, &chunks[row]);
        if (are_whole) {
            store_whole(job, &places[row], &chunks[row]);
        } else {
            store_part(job, &places[row], &chunks[row]);
            leave_out_missing(&places[row], &chunks[row]);
        }
        add_chunk(totals, &chunks[row]);
    }
}

COOP__INLINE void run_tile(const fuse_job *job, STAGE_SPACE fuse_stage *stage, ulong tile,
                           running_totals *totals) {
#if HAS_STAGE
    fill_stage(job, stage, tile);
#endif
    uint first = (uint)get_local_id(0) * (IS_ORDERED ? TILE_ROWS : 1);
#if TILE_ROWS == BATCH_ROWS
    run_batch(job, stage, tile, first, totals);
#else
    uint end = tile_length(job->size, tile) / CHUNK_ITEMS;
#if IS_ORDERED // Intel's compiler would reorder the factors
#pragma clang loop vectorize(disable) interleave(disable)
#endif
    for (; first < end; first += BATCH_ROWS * GROUP_SIZE)
        run_batch(job, stage, tile, first, totals);
#endif
}

#if HAS_TOTALS
#include "whole_totals.cl"
#else
#if HAS_LIST
SCALAR_KERNEL map_tiles(FUSE_PARAMETERS, PASSING_PARAMETERS) {
    PASS_ON_ONLY_PAIR();
#else
SCALAR_KERNEL map_tiles(FUSE_PARAMETERS) {
#endif
    DECLARE_STAGE(stage);
    const fuse_job job = COOP__PASS_JOB;
    if (!HAS_LIST || get_group_id(0) < tile_count(job.size))
        run_tile(&job, stage, get_group_id(0), 0);
}
#endif
