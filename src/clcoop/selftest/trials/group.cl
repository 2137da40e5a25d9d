#define COOP_GROUP_NAME sum
#define COOP_GROUP_TYPE uint
#define COOP_GROUP_OP(a, b) ((a) + (b))
#define COOP_GROUP_IDENTITY 0u
#define COOP_GROUP_SIZE SIZE
#define COOP_GROUP_ITEMS 1
#define COOP_GROUP_VALUE_TYPE uint
#include <clcoop/group.h>

kernel void collectives(global const uint *x, global uint4 *out) {
    COOP_LOCAL sum_scratch scratch;
    COOP_LOCAL coop_rank_scratch ranks;
    uint own = x[get_global_id(0)];
    uint4 results;
    results.x = sum_scan(&scratch, own).inclusive;
    results.y = sum_reduce(&scratch, own);
    results.z = sum_broadcast(&scratch, own, coop_group_size() - 1);
    results.w = coop_group_rank(&ranks, own % 2).rank;
    out[get_global_id(0)] = results;
}

// Multiples of 7 are heads.
kernel void by_segment(global const uint *x, global uint *out, global float *total) {
    COOP_LOCAL sum_segmented_scratch scratch;
    uint own = x[get_global_id(0)];
    out[get_global_id(0)] = sum_segmented_scan(&scratch, own, own % 7 == 0).inclusive;
    coop_atomic_add_float(total, own);
}

kernel void sort_pairs(global const uint *x, global uint *order) {
    COOP_LOCAL sum_sort_scratch scratch;
    COOP_LOCAL uint keys[SIZE], values[SIZE];
    uint id = coop_local_id();
    keys[id] = x[get_global_id(0)];
    values[id] = id;
    sum_sort_pairs(&scratch, keys, values, SIZE);
    order[get_global_id(0)] = values[id];
}
