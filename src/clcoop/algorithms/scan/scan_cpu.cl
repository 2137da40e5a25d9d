// A tile of scan or reduce on a CPU: it is read for its total, and again from the cache.

typedef struct {
    char unused;
} tile_scratch, held_tile;

#define BLOCK_ITEMS 1024u // summed apart, which keeps rounding errors small

#if OP_HAS_VECTORS // a named operator on scalars, with op_vector for 16 of them

COOP__INLINE op_value total_of_lanes(op_vector lanes) {
    lanes = op_combine_vectors(lanes, lanes.s89abcdef01234567);
    lanes = op_combine_vectors(lanes, lanes.s45670123cdef89ab);
    lanes = op_combine_vectors(lanes, lanes.s23016745ab89efcd);
    return op_combine(lanes.s0, lanes.s1);
}

// Hillis and Steele's scan.
COOP__INLINE op_vector scan_lanes(op_vector lanes) {
    op_vector none = (op_vector)op_identity();
    lanes = op_combine_vectors((op_vector)(none.s0, lanes.lo, lanes.s89ab, lanes.scde), lanes);
    lanes = op_combine_vectors((op_vector)(none.s01, lanes.lo, lanes.s89ab, lanes.scd), lanes);
    lanes = op_combine_vectors((op_vector)(none.s0123, lanes.lo, lanes.s89ab), lanes);
    return op_combine_vectors((op_vector)(none.lo, lanes.lo), lanes);
}

#endif

COOP__INLINE op_value block_total(const tiled_arrays *arrays, ulong index, ulong end) {
    op_value total = op_identity();
#if OP_HAS_VECTORS
    op_vector lanes = (op_vector)total;
    for (; index + 16 <= end; index += 16)
        lanes = op_combine_vectors(lanes, op_read_vector(x_at(arrays, index)));
    total = total_of_lanes(lanes);
#endif
#if !OP_COMMUTES // Intel's compiler reorders floats to vectorise, though OpenCL does not allow it
#pragma clang loop vectorize(disable) interleave(disable)
#endif
    for (; index < end; index++)
        total = op_combine(total, op_read(*x_at(arrays, index)));
    return total;
}

COOP__INLINE op_value read_tile(const tiled_job *job, COOP_LOCAL tile_scratch *scratch, ulong tile,
                                held_tile *held) {
    ulong end = tile * TILE_ITEMS + tile_length(&job->arrays, tile);
    op_value total = op_identity();
    for (ulong first = tile * TILE_ITEMS; first < end; first += BLOCK_ITEMS)
        total = op_combine(total, block_total(&job->arrays, first, min(first + BLOCK_ITEMS, end)));
    return total;
}

COOP__INLINE void stage_tile(COOP_LOCAL tile_scratch *scratch, const held_tile *held) {
}

// Returns the block's total. Adding `before` to each result, and not to the running total, keeps
// small floats from vanishing in a large sum.
COOP__INLINE op_value write_block(const tiled_arrays *arrays, ulong index, ulong end,
                                  op_value before) {
    op_value running = op_identity();
#if OP_HAS_VECTORS
    op_vector carried = (op_vector)running;
    for (; index + 16 <= end; index += 16) {
        op_vector lanes = scan_lanes(op_read_vector(x_at(arrays, index)));
        op_vector results = op_combine_vectors(carried, lanes);
        if (IS_EXCLUSIVE)
            results = (op_vector)(carried.s0, results.lo, results.s89ab, results.scde);
        vstore16(op_combine_vectors((op_vector)before, results), 0,
                 (global op_value *)out_at(arrays, index));
        carried = op_combine_vectors(carried, (op_vector)lanes.sf);
    }
    running = carried.s0;
#endif
    for (; index < end; index++) {
        op_value next = op_combine(running, op_read(*x_at(arrays, index)));
        op_write(out_at(arrays, index), op_combine(before, IS_EXCLUSIVE ? running : next));
        running = next;
    }
    return running;
}

COOP__INLINE void write_tile(const tiled_job *job, COOP_LOCAL tile_scratch *scratch, ulong tile,
                             const held_tile *held, op_value before_tile) {
    ulong end = tile * TILE_ITEMS + tile_length(&job->arrays, tile);
    op_value within = op_identity();
    for (ulong first = tile * TILE_ITEMS; first < end; first += BLOCK_ITEMS) {
        op_value before = op_combine(before_tile, within);
        within = op_combine(
            within, write_block(&job->arrays, first, min(first + BLOCK_ITEMS, end), before));
    }
}
