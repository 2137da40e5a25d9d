#include <clcoop/sparse.h>

// Adds 1 to `visits` at each index that is flagged, and 100 at every third.
kernel void visit(global const uchar *flags, long size, global int *visits) {
    COOP_SPARSE_DECLARE(flagged, SHARE);
    COOP_FOR_SPARSE (flagged, i, size, flags[i])
        atomic_add(&visits[i], 1);
    COOP_FOR_SPARSE (flagged, j, size, true) {
        if (j % 3 != 0)
            continue;
        atomic_add(&visits[j], 100);
    }
}

// Counts how many flagged indices each work-item gets, and how often each index is tested.
kernel void deal(global const uchar *flags, long size, global int *tests, global int *loads) {
    COOP_SPARSE_DECLARE(flagged, SHARE);
    int load = 0;
    COOP_FOR_SPARSE (flagged, i, size, (atomic_inc(&tests[i]), flags[i])) {
        load++;
    }
    loads[get_global_id(0)] = load;
}
