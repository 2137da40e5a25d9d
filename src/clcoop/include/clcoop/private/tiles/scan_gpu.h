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

// The same for `step` places further. Where that is a constant number of whole runs, so is the
// distance, and all steps share one register.
COOP__INLINE COOP_LOCAL OP(_value) *PASS(_staged_beyond)(COOP_LOCAL PASS(_scratch) *scratch,
                                                         uint place, uint step) {
    if (step % RUN_ITEMS != 0)
        return PASS(_staged_at)(scratch, place + step);
    return PASS(_staged_at)(scratch, place) + step / RUN_ITEMS * (uint)(RUN_ITEMS + GAP_ITEMS);
}

// NVIDIA's compiler can hang on a struct that goes straight from local memory into a call.
COOP__INLINE OP(_value) PASS(_fetch_staged)(COOP_LOCAL OP(_value) *slot) {
    OP(_value) value = *slot;
    return value;
}

// Places past the end get the identity.
COOP__INLINE void PASS(_load_values)(const PASS(_job) *job, tile_share share, OP(_value) *values) {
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

COOP__INLINE void PASS(_stage_values)(COOP_LOCAL PASS(_scratch) *scratch,
                                      const OP(_value) *values) {
    FOR_EACH_ROW (row) {
        COOP_LOCAL OP(_value) *chunk = PASS(_staged_beyond)(scratch, own_place(), STEP_TO(row, 0));
        FOR_EACH_ITEM (item)
            chunk[item] = values[row * CHUNK_ITEMS + item];
    }
}

COOP__INLINE OP(_value) PASS(_read_tile)(const PASS(_job) *job, COOP_LOCAL PASS(_scratch) *scratch,
                                         ulong tile, PASS(_held) *held) {
    OP(_value) values[RUN_ITEMS];
    PASS(_load_values)(job, share_of(job->size, tile), values);
    PASS(_stage_values)(scratch, values);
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

// Writes `length` staged totals from `first` on. `before` goes ahead of the first `continued`.
COOP__INLINE void PASS(_write_staged)(const PASS(_job) *job, COOP_LOCAL PASS(_scratch) *scratch,
                                      ulong first, uint length, OP(_value) before, uint continued) {
    uint own = OUTPUT(_first_place_to_store)(OUTPUT(_at)(&job->COOP__PASS_OUTPUT, first));
    int reach = (int)length - (int)own, continued_reach = (int)continued - (int)own;
#pragma unroll 8
    for (int step = 0; step < TILE_ITEMS; step += GROUP_SIZE) {
        if (step < reach) {
            OP(_value) within = PASS(_fetch_staged)(PASS(_staged_beyond)(scratch, own, step));
            if (step < continued_reach)
                within = OP(_combine)(before, within);
            PASS(_store)(job, first + own + step, within);
        }
    }
}

COOP__INLINE void PASS(_write_tile)(const PASS(_job) *job, COOP_LOCAL PASS(_scratch) *scratch,
                                    ulong tile, const PASS(_held) *held, OP(_value) before_tile) {
    uint length = tile_length(job->size, tile);
    PASS(_write_staged)(job, scratch, tile * TILE_ITEMS, length, before_tile, length);
#ifdef COOP__PASS_EMPTY_TOTAL
    if (tile == 0 && OUTPUT(_first_place_to_store)(OUTPUT(_at)(&job->COOP__PASS_OUTPUT, 0)) == 0)
        PASS(_store)(job, 0, COOP__PASS_EMPTY_TOTAL);
#endif
}

#if OP(_COMMUTES)
#define COOP__PASS_OWN_TOTAL PASS(_own_total)

// Summing each tile apart keeps rounding errors small.
COOP__INLINE OP(_value) PASS(_own_total)(const PASS(_job) *job, ulong tile) {
    OP(_value) values[RUN_ITEMS];
    PASS(_load_values)(job, share_of(job->size, tile), values);
    OP(_value) total = values[0];
#pragma unroll
    for (uint item = 1; item < RUN_ITEMS; item++)
        total = OP(_combine)(total, values[item]);
    return total;
}
#endif
