#define COOP_GROUP_NAME sum
#define COOP_GROUP_TYPE uint
#define COOP_GROUP_OP(a, b) ((a) + (b))
#define COOP_GROUP_IDENTITY 0u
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
