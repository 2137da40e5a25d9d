// Three ways to list the items of `x` that are below `limit`.
#include <clcoop/list.h>

// The usual way: every push meets at one counter.
kernel void by_atomic_inc(global const int *x, int limit, global int *out, global uint *count) {
    int value = x[get_global_id(0)];
    if (value < limit)
        out[atomic_inc(count)] = value;
}

kernel void by_push(global const int *x, int limit, COOP_LIST(int, out)) {
    int value = x[get_global_id(0)];
    if (value < limit)
        coop_push(out, value);
}

#define BATCH 16

// Each group of GROUP work-items takes TILE items, BATCH to a work-item at a time. Loading a whole
// batch before pushing any of it keeps enough loads in flight to fill a GPU's memory bus.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
by_stage(global const int *x, ulong size, int limit, COOP_LIST(int, out)) {
    COOP_STAGE_DECLARE(int, out, TILE);
    ulong first = get_group_id(0) * (ulong)TILE;
    uint length = (uint)min(size - first, (ulong)TILE);
    global const int *tile = x + first;
    for (uint start = 0; start < TILE; start += BATCH * GROUP) {
        int values[BATCH];
#pragma unroll
        for (uint row = 0; row < BATCH; row++) {
            uint place = start + row * GROUP + (uint)get_local_id(0);
            values[row] = place < length ? tile[place] : INT_MAX;
        }
#pragma unroll
        for (uint row = 0; row < BATCH; row++)
            coop_stage_push_if(out, values[row] < limit, values[row]);
    }
    coop_stage_flush(out);
}
