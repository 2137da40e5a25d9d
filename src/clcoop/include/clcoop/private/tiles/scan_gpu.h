// Part of scan_steps.h. On a GPU a tile passes through local memory, so that loads and stores are
// coalesced while each work-item scans a run of adjacent items by itself.

#define OUTPUT(suffix) COOP__JOIN(COOP__PASS_OUTPUT, suffix)
#define RUN_ITEMS (TILE_ROWS * CHUNK_ITEMS)

// A gap after each run puts neighbouring work-items on different banks.
#define GAP_ITEMS (RUN_ITEMS < 4 ? 0 : sizeof(OP(_value)) < 4 ? 4 / sizeof(OP(_value)) : 1)

typedef struct {
    OP(_value) staged[GROUP_SIZE * (RUN_ITEMS + GAP_ITEMS)];
    OP(_group_scratch) group;
} PASS(_scratch);

typedef struct {
    OP(_value) before_run; // the total of the tile's earlier runs
} PASS(_held);

COOP__INLINE
COOP_LOCAL OP(_value) *PASS(_staged_at)(COOP_LOCAL PASS(_scratch) *scratch, uint place) {
    return scratch->staged + (place + place / RUN_ITEMS * (uint)GAP_ITEMS);
}

// NVIDIA's compiler can hang on a struct that goes straight from local memory into a call.
COOP__INLINE OP(_value) PASS(_fetch_staged)(COOP_LOCAL OP(_value) *slot) {
    OP(_value) value = *slot;
    return value;
}

// Places past the end get the identity.
COOP__INLINE void PASS(_load_values)(const PASS(_job) *job, ulong tile, OP(_value) *values) {
    tile_share share = share_of(job->size, tile);
    if (share.is_whole) {
        FOR_EACH_ROW (row) {
#ifdef COOP__PASS_LOAD_CHUNK
            COOP__PASS_LOAD_CHUNK(job, share.first + STEP_TO(row, 0), values + row * CHUNK_ITEMS);
#else
            FOR_EACH_ITEM (item)
                *values++ = PASS(_load)(job, share.first + STEP_TO(row, item));
#endif
        }
        return;
    }
    FOR_EACH_ROW (row) {
        FOR_EACH_ITEM (item)
            *values++ = has_item(share, row, item)
                            ? PASS(_load)(job, share.first + STEP_TO(row, item))
                            : OP(_identity)();
    }
}

COOP__INLINE OP(_value) PASS(_read_tile)(const PASS(_job) *job, COOP_LOCAL PASS(_scratch) *scratch,
                                         ulong tile, PASS(_held) *held) {
    OP(_value) values[RUN_ITEMS];
    PASS(_load_values)(job, tile, values);
    FOR_EACH_ROW (row) {
        COOP_LOCAL OP(_value) *chunk = PASS(_staged_at)(scratch, own_place() + STEP_TO(row, 0));
        FOR_EACH_ITEM (item)
            chunk[item] = values[row * CHUNK_ITEMS + item];
    }
    group_barrier(); // each run is whole, whoever loaded it

    COOP_LOCAL OP(_value) *run = PASS(_staged_at)(scratch, (uint)get_local_id(0) * RUN_ITEMS);
    OP(_value) run_total = run[0];
#pragma unroll
    for (uint item = 1; item < RUN_ITEMS; item++)
        run_total = OP(_combine)(run_total, PASS(_fetch_staged)(run + item));
    OP(_group_prefix) runs = OP(_group_scan)(&scratch->group, run_total);
    held->before_run = runs.exclusive;
    return runs.total;
}

// Scans the tile within itself. A barrier must follow before write_tile.
COOP__INLINE void PASS(_stage_tile)(COOP_LOCAL PASS(_scratch) *scratch, const PASS(_held) *held) {
    COOP_LOCAL OP(_value) *run = PASS(_staged_at)(scratch, (uint)get_local_id(0) * RUN_ITEMS);
    OP(_value) running = held->before_run;
#pragma unroll
    for (uint item = 0; item < RUN_ITEMS; item++) {
        OP(_value) next = OP(_combine)(running, PASS(_fetch_staged)(run + item));
        run[item] = IS_EXCLUSIVE ? running : next;
        running = next;
    }
}

COOP__INLINE void PASS(_write_tile)(const PASS(_job) *job, COOP_LOCAL PASS(_scratch) *scratch,
                                    ulong tile, const PASS(_held) *held, OP(_value) before_tile) {
    uint length = tile_length(job->size, tile);
    ulong first = tile * TILE_ITEMS;
    uint own = OUTPUT(_first_place_to_store)(OUTPUT(_at)(&job->COOP__PASS_OUTPUT, first));
#pragma unroll 8
    for (uint row = 0; row < RUN_ITEMS; row++) {
        uint place = own + row * GROUP_SIZE;
        if (place < length) {
            OP(_value) within = PASS(_fetch_staged)(PASS(_staged_at)(scratch, place));
            PASS(_store)(job, first + place, OP(_combine)(before_tile, within));
        }
    }
#ifdef COOP__PASS_EMPTY_TOTAL
    if (tile == 0 && own == 0)
        PASS(_store)(job, 0, COOP__PASS_EMPTY_TOTAL);
#endif
}

#if OP(_COMMUTES)
#define COOP__PASS_OWN_TOTAL PASS(_own_total)

// Summing each tile apart keeps rounding errors small.
COOP__INLINE OP(_value) PASS(_own_total)(const PASS(_job) *job, ulong tile) {
    OP(_value) values[RUN_ITEMS];
    PASS(_load_values)(job, tile, values);
    OP(_value) total = values[0];
#pragma unroll
    for (uint item = 1; item < RUN_ITEMS; item++)
        total = OP(_combine)(total, values[item]);
    return total;
}
#endif
