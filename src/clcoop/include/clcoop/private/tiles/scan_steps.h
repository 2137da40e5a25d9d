// The steps of a scan or a reduce (see tiles.h), in either shape, for any inputs and outputs. They
// call _load(job, index), which gives an item's value, and _store(job, index, running_total).
//
//     COOP__PASS_OUTPUT                          the job's view whose lines stores should fill
//     COOP__PASS_LOAD_CHUNK(job, first, values)  if defined, a faster _load of a whole chunk
//     COOP__PASS_RANGE_TOTAL(job, first, end)    if defined, a faster total of items on a CPU
//     COOP__PASS_EMPTY_TOTAL                     if defined, it replaces the first result
#if GROUP_SIZE == 1
#include <clcoop/private/tiles/scan_cpu.h>
#else
#include <clcoop/private/tiles/scan_gpu.h>
#endif
