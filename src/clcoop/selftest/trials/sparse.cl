#include <clcoop/sparse.h>

kernel void add_kept(global const int *x, long size, global int *out) {
    COOP_SPARSE_DECLARE(kept, 1024);
    COOP_FOR_SPARSE (kept, i, size, x[i] != 0)
        out[i] += x[i];
}
