#include <clcoop/list.h>

kernel void twice(global const int *x, global int *y) {
    y[get_global_id(0)] = 2 * x[get_global_id(0)];
}

kernel void below(global const int *x, int limit, COOP_LIST(int, out)) {
    if (x[get_global_id(0)] < limit)
        coop_push(out, x[get_global_id(0)]);
}
