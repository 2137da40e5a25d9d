#include <clcoop/worklist.h>

// Lowers `*distance` to `offer`, and is true if that changed it. Numbers that are not negative have
// the order of their bits, so an integer atomic will do.
#if USES_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
typedef double real;
static bool lower(volatile global double *distance, double offer) {
    return atom_min((volatile global ulong *)distance, as_ulong(offer)) > as_ulong(offer);
}
#else
typedef float real;
static bool lower(volatile global float *distance, float offer) {
    return atomic_min((volatile global uint *)distance, as_uint(offer)) > as_uint(offer);
}
#endif

// Bellman and Ford's method. A vertex whose distance has fallen joins the next round, once.
kernel void relax(COOP_WORKLIST(int, changed), global const long *starts, global const int *heads,
                  global const real *weights, volatile global real *distances,
                  global int *last_pushed) {
    if (!coop_grid_join(changed))
        return;
    COOP_DRAIN_NESTED (changed, int vertex, edge, starts[vertex], starts[vertex + 1]) {
        int head = heads[edge], round = coop_worklist_round(changed);
        real offer = distances[vertex] + weights[edge];
        if (offer < distances[head] && lower(&distances[head], offer) &&
            atomic_xchg(&last_pushed[head], round) != round)
            coop_worklist_push(changed, head);
    }
}
