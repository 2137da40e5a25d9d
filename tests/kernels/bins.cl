#define COOP_BINS_NAME sums
#define COOP_BINS_TYPE TYPE
#define COOP_BINS_SLOTS SLOTS
#ifdef BITS
#define COOP_BINS_COUNTER_BITS BITS
#endif
#ifdef IS_MAX
#define COOP_BINS_OP(a, b) max(a, b)
#define COOP_BINS_IDENTITY (-99)
#endif
#include <clcoop/bins.h>

// Each work-item takes four items. The slots go to the bins from `later` on for the last two.
kernel void fill(global const long *keys, global const TYPE *values, global TYPE *totals, uint size,
                 uint later, global uint *refused) {
    COOP_LOCAL sums_scratch scratch;
    sums_bins bins = sums_open(&scratch, totals, size);
    size_t first = 4 * (coop_group_id() * coop_group_size() + coop_local_id());
    uint own = 0;
    for (uint item = 0; item < 2; item++)
        own += !sums_add(&bins, keys[first + item], values[first + item]);
    sums_move(&bins, later);
    for (uint item = 2; item < 4; item++)
        own += !sums_add(&bins, keys[first + item], values[first + item]);
    sums_flush(&bins);
    sums_flush(&bins);
    atomic_add(refused, own);
}
