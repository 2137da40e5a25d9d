// Gives the totals of all items, as one struct, to the pass of reduce.

typedef fused_totals op_value;
#define op_identity no_totals

#define COMBINE(name, number, access) a.name = name##_combine(a.name, b.name);

COOP__INLINE op_value op_combine(op_value a, op_value b) {
    FOR_EACH_TOTAL(COMBINE);
    return a;
}

#define COOP__PASS_OP op
#include <clcoop/private/tiles/collectives.h>

// This work-item's part of a tile. Summing each tile apart keeps rounding errors small.
COOP__INLINE op_value tile_total(const fuse_job *job, ulong tile) {
    DECLARE_STAGE(stage); // only a CPU has one here
    running_totals running = {0};
    start_totals(&running);
    run_tile(job, stage, tile, &running);
    return total_of_lanes(running);
}

#define WRITE_TOTAL(name, number, access)                                                          \
    *(global name##_stored *)(job->name + job->values.offsets[number]) = total.name;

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
