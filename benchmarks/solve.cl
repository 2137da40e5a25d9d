// Conjugate gradients as they are written without clcoop: three launches an iteration. Each group
// leaves its part of a dot product, and the next kernel, or the host, adds those up.
#define COOP_GROUP_NAME sum
#define COOP_GROUP_TYPE double
#define COOP_GROUP_OP(a, b) ((a) + (b))
#define COOP_GROUP_IDENTITY 0.0
#include <clcoop/group.h>

// One row for each work-item on a GPU, and a run of them on a CPU.
#define FOR_EACH(i) for (int i = get_global_id(0) * ROWS, end = min(i + ROWS, SIZE); i < end; i++)

kernel void turn(double beta, global const double *r, global double *p) {
    FOR_EACH (i)
        p[i] = r[i] + beta * p[i];
}

kernel void multiply(global const int *starts, global const int *columns,
                     global const double *values, global const double *p, global double *q,
                     global double *pq_parts) {
    COOP_LOCAL sum_scratch scratch;
    double pq = 0;
    FOR_EACH (i) {
        double row = 0;
        for (int entry = starts[i]; entry < starts[i + 1]; entry++)
            row += values[entry] * p[columns[entry]];
        q[i] = row;
        pq += p[i] * row;
    }
    pq = sum_reduce(&scratch, pq);
    if (coop_is_leader())
        pq_parts[get_group_id(0)] = pq;
}

kernel void advance(double rr, global const double *pq_parts, global const double *p,
                    global const double *q, global double *x, global double *r,
                    global double *rr_parts) {
    COOP_LOCAL sum_scratch scratch;
    double pq = 0, next_rr = 0;
    for (int part = get_local_id(0); part < get_num_groups(0); part += get_local_size(0))
        pq += pq_parts[part];
    double alpha = rr / sum_reduce(&scratch, pq);
    FOR_EACH (i) {
        x[i] += alpha * p[i];
        r[i] -= alpha * q[i];
        next_rr += r[i] * r[i];
    }
    next_rr = sum_reduce(&scratch, next_rr);
    if (coop_is_leader())
        rr_parts[get_group_id(0)] = next_rr;
}
