// The kernels of scan.
#include "generated.h"
#include "scan_job.cl"

// Each tile's total is added to that of all before it, so rounding errors would grow with their
// number. Between tiles, floats are therefore carried as doubles.
#if HAS_CARRY
#define carry_combine(a, b) ((a) + (b))
#define carry_identity() ((carry_value)(-0.0))
#undef COOP__PASS_OP
#define COOP__PASS_OP carry
#include <clcoop/private/tiles/collectives.h>

#undef COOP__PASS_NAME
#undef COOP__PASS_OWN_TOTAL
#define COOP__PASS_NAME carried
typedef scan_job carried_job;
typedef scan_scratch carried_scratch;
typedef scan_held carried_held;
#define carried_read_tile(job, scratch, tile, held)                                                \
    TO_CARRY(scan_read_tile(job, scratch, tile, held))
#define carried_stage_tile scan_stage_tile
#define carried_write_tile(job, scratch, tile, held, before)                                       \
    scan_write_tile(job, scratch, tile, held, FROM_CARRY(before))
#endif

#if !HAS_LARGE_ITEMS
#define COOP__PASS_PREFETCH(job, tile) x_prefetch(&(job)->x, (job)->size, tile)
#include <clcoop/private/tiles/ordered.h>
#endif
