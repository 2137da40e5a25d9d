// Tiny kernels, so that the host's part of a launch is what counts.
#include <clcoop/list.h>

kernel void add(global const int *x, int amount, global int *y) {
    y[get_global_id(0)] += x[get_global_id(0)] + amount;
}

kernel void add_list(COOP_LIST(const int, x), int amount, global int *y) {
    y[get_global_id(0)] += coop_list_get(x, get_global_id(0)) + amount;
}

kernel void push(global const int *x, int amount, COOP_LIST(int, y)) {
    coop_push(y, x[get_global_id(0)] + amount);
}
