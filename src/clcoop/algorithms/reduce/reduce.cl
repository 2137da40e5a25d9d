// The kernels of reduce, which run on the tiles of scan.
#include "generated.h"
#include "../scan/scan_job.cl"

#if HAS_LARGE_ITEMS
#include "../scan/large_items.cl"
#else
#define scan_write_total(job, total) scan_store(job, 0, total)
#include <clcoop/private/tiles/reduce.h>
#endif
