// The kernels of scan.
#include "generated.h"
#include "scan_job.cl"

#if HAS_LARGE_ITEMS
#include "large_items.cl"
#else
#define COOP__PASS_PREFETCH(job, tile) x_prefetch(&(job)->x, (job)->size, (tile) * TILE_ITEMS)
#include <clcoop/private/tiles/ordered.h>
#endif
