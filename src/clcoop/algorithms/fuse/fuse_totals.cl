// Gives a fused function's sums, minima and maxima, as one struct, to the pass of reduce.

#define TOTAL_FIELD(name, number, access) name##_item name;
typedef struct {
    FOR_EACH_TOTAL(TOTAL_FIELD)
} op_value;

#define IDENTITY(name, number, access) name##_identity(),
COOP__INLINE op_value op_identity(void) {
    op_value identity = {FOR_EACH_TOTAL(IDENTITY)};
    return identity;
}

#define COMBINED(name, number, access) name##_combine(a.name, b.name),
COOP__INLINE op_value op_combine(op_value a, op_value b) {
    op_value combined = {FOR_EACH_TOTAL(COMBINED)};
    return combined;
}

#define COOP__PASS_OP op
#include <clcoop/private/tiles/collectives.h>

#define START_LANES(name, number, access) running.name = name##_lanes_identity();
#define HOLD_LANES(name, number, access) held.name.lanes[0] = running.name;
#define ADD_LANE(name, number, access)                                                             \
    total.name = name##_combine(total.name, held.name.items[lane]);

// This work-item's part of a tile. Summing each tile apart keeps rounding errors small.
COOP__INLINE op_value tile_total(const fuse_job *job, ulong tile) {
    running_totals running = {0};
    FOR_EACH_TOTAL(START_LANES);
    run_tile(job, tile, &running);
    held_chunk held;
    FOR_EACH_TOTAL(HOLD_LANES);
    op_value total = op_identity();
#pragma unroll
    for (int lane = 0; lane < LANES; lane++) {
        FOR_EACH_TOTAL(ADD_LANE);
    }
    return total;
}

#define WRITE_TOTAL(name, number, access)                                                          \
    *(global name##_stored *)(job->name + job->values.offsets[number]) = name##_store(total.name);

COOP__INLINE void fuse_write_total(const fuse_job *job, op_value total) {
    FOR_EACH_TOTAL(WRITE_TOTAL);
}

#if IS_ORDERED && GROUP_SIZE > 1 // the group combines its parts of each tile, in order
typedef op_group_scratch fuse_scratch;
typedef char fuse_held;

COOP__INLINE op_value fuse_read_tile(const fuse_job *job, COOP_LOCAL fuse_scratch *scratch,
                                     ulong tile, fuse_held *held) {
    return op_group_reduce(scratch, tile_total(job, tile));
}
#else
#define COOP__PASS_OWN_TOTAL tile_total
#endif

#define COOP__PASS_NAME fuse
#include <clcoop/private/tiles/reduce.h>
