// Gives a fused function's sums, minima and maxima, as one struct, to the kernels of reduce.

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

#define COOP_GROUP_NAME op_group
#define COOP_GROUP_TYPE op_value
#define COOP_GROUP_OP(a, b) op_combine(a, b)
#define COOP_GROUP_IDENTITY op_identity()
#include <clcoop/group.h>

#define START_LANES(name, number, access) running.name = name##_lanes_identity();
#define HOLD_LANES(name, number, access) held.name.lanes[0] = running.name;
#define ADD_LANE(name, number, access)                                                             \
    total.name = name##_combine(total.name, held.name.items[lane]);

// This work-item's part of a tile. Summing each tile apart keeps rounding errors small.
COOP__INLINE op_value tile_total(const tiled_job *job, ulong tile) {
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

COOP__INLINE ulong tile_count(const tiled_arrays *arrays) {
    return (arrays->chunk_count + TILE_CHUNKS - 1) / TILE_CHUNKS;
}

#define HAS_SPAN_TOTAL
typedef op_group_scratch span_scratch;

COOP__INLINE op_value span_total(const tiled_job *job, COOP_LOCAL span_scratch *scratch,
                                 ulong first_tile, ulong end_tile) {
    op_value total = op_identity();
    for (ulong tile = first_tile; tile < end_tile; tile++)
        total = op_combine(total, tile_total(job, tile));
#if GROUP_SIZE > 1
    total = op_group_reduce(scratch, total);
#endif
    return total;
}

#define WRITE_TOTAL(name, number, access)                                                          \
    *(global name##_stored *)(job->name + job->values.offsets[number]) = name##_store(total.name);

COOP__INLINE void write_total(const tiled_job *job, op_value total) {
    FOR_EACH_TOTAL(WRITE_TOTAL);
}
