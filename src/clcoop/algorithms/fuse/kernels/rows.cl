// The kernel that holds whole rows. A total's `number` is its level: it needs only totals of lower
// ones. The function is computed once for each level, and once more for the outputs. Each time the
// compiler drops what is not yet needed, and on a GPU it also keeps what it has from the last.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>

#define STAGE_ITEMS (TURNS * TILE_ITEMS)
#include "arrays.cl"
#include "totals.cl"

#define FOR_EACH_LEVEL(level) _Pragma("unroll") for (int level = 0; level < LEVELS; level++)

#if GROUP_SIZE == 1
#include "rows_cpu.cl"
#else
#include "rows_gpu.cl"
#endif
