// Part of scan_steps.h. On a CPU a tile is read for its total, and again from the cache.

typedef struct {
    char unused;
} PASS(_scratch), PASS(_held);

#define BLOCK_ITEMS 1024u // summed apart, which keeps rounding errors small

#if OP(_HAS_VECTORS) // with a _vector of 16 scalars, and the steps _load_vector and _store_vector

COOP__INLINE OP(_value) PASS(_total_of_lanes)(OP(_vector) lanes) {
    lanes = OP(_combine_vectors)(lanes, lanes.s89abcdef01234567);
    lanes = OP(_combine_vectors)(lanes, lanes.s45670123cdef89ab);
    lanes = OP(_combine_vectors)(lanes, lanes.s23016745ab89efcd);
    return OP(_combine)(lanes.s0, lanes.s1);
}

// Hillis and Steele's scan.
COOP__INLINE OP(_vector) PASS(_scan_lanes)(OP(_vector) lanes) {
    OP(_vector) none = (OP(_vector))OP(_identity)();
    lanes = OP(_combine_vectors)((OP(_vector))(none.s0, lanes.lo, lanes.s89ab, lanes.scde), lanes);
    lanes = OP(_combine_vectors)((OP(_vector))(none.s01, lanes.lo, lanes.s89ab, lanes.scd), lanes);
    lanes = OP(_combine_vectors)((OP(_vector))(none.s0123, lanes.lo, lanes.s89ab), lanes);
    return OP(_combine_vectors)((OP(_vector))(none.lo, lanes.lo), lanes);
}

#endif

COOP__INLINE OP(_value) PASS(_block_total)(const PASS(_job) *job, ulong index, ulong end) {
    OP(_value) total = OP(_identity)();
#if OP(_HAS_VECTORS)
    if (index + 16 <= end) {
        OP(_vector) lanes = (OP(_vector))total;
        for (; index + 16 <= end; index += 16)
            lanes = OP(_combine_vectors)(lanes, PASS(_load_vector)(job, index));
        total = PASS(_total_of_lanes)(lanes);
    }
#endif
#if !OP(_COMMUTES) // Intel's compiler reorders floats to vectorise, though OpenCL does not allow it
#pragma clang loop vectorize(disable) interleave(disable)
#endif
    for (; index < end; index++)
        total = OP(_combine)(total, PASS(_load)(job, index));
    return total;
}

COOP__INLINE OP(_value) PASS(_range_total)(const PASS(_job) *job, ulong first, ulong end) {
#ifdef COOP__PASS_RANGE_TOTAL
    return COOP__PASS_RANGE_TOTAL(job, first, end);
#endif
    OP(_value) total = OP(_identity)();
    for (; first < end; first += BLOCK_ITEMS)
        total = OP(_combine)(total, PASS(_block_total)(job, first, min(first + BLOCK_ITEMS, end)));
    return total;
}

COOP__INLINE OP(_value) PASS(_read_tile)(const PASS(_job) *job, COOP_LOCAL PASS(_scratch) *scratch,
                                         ulong tile, PASS(_held) *held) {
    ulong first = tile * TILE_ITEMS;
    return PASS(_range_total)(job, first, first + tile_length(job->size, tile));
}

COOP__INLINE void PASS(_stage_tile)(COOP_LOCAL PASS(_scratch) *scratch, const PASS(_held) *held) {
}

// Returns the block's total. Adding `before` to each result, and not to the running total, keeps
// small floats from vanishing in a large sum.
COOP__INLINE OP(_value)
    PASS(_write_block)(const PASS(_job) *job, ulong index, ulong end, OP(_value) before) {
    OP(_value) running = OP(_identity)();
#if OP(_HAS_VECTORS)
    OP(_vector) carried = (OP(_vector))running;
    for (; index + 16 <= end; index += 16) {
        OP(_vector) lanes = PASS(_scan_lanes)(PASS(_load_vector)(job, index));
        OP(_vector) results = OP(_combine_vectors)(carried, lanes);
        if (IS_EXCLUSIVE)
            results = (OP(_vector))(carried.s0, results.lo, results.s89ab, results.scde);
        PASS(_store_vector)(job, index, OP(_combine_vectors)((OP(_vector))before, results));
        carried = OP(_combine_vectors)(carried, (OP(_vector))lanes.sf);
    }
    running = carried.s0;
#endif
    for (; index < end; index++) {
        OP(_value) next = OP(_combine)(running, PASS(_load)(job, index));
        PASS(_store)(job, index, OP(_combine)(before, IS_EXCLUSIVE ? running : next));
        running = next;
    }
    return running;
}

COOP__INLINE void PASS(_write_range)(const PASS(_job) *job, ulong first, ulong end,
                                     OP(_value) before_range) {
    OP(_value) within = OP(_identity)();
    for (; first < end; first += BLOCK_ITEMS) {
        OP(_value) before = OP(_combine)(before_range, within);
        within = OP(_combine)(
            within, PASS(_write_block)(job, first, min(first + BLOCK_ITEMS, end), before));
    }
}

COOP__INLINE void PASS(_write_tile)(const PASS(_job) *job, COOP_LOCAL PASS(_scratch) *scratch,
                                    ulong tile, const PASS(_held) *held, OP(_value) before_tile) {
    ulong first = tile * TILE_ITEMS;
    PASS(_write_range)(job, first, first + tile_length(job->size, tile), before_tile);
#ifdef COOP__PASS_EMPTY_TOTAL
    if (tile == 0)
        PASS(_store)(job, 0, COOP__PASS_EMPTY_TOTAL);
#endif
}
