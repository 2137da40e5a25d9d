// What append.py adds to the kernels of the demo: a sparse producer, and the consumers.
#include <clcoop/list.h>
#include <clcoop/sparse.h>

#define EMPTY (-1)

// Leaves each item that is below `limit` in its place, four to a work-item.
kernel void write_sparsely(global const int4 *x, int limit, global int4 *sparse) {
    int4 values = x[get_global_id(0)];
    sparse[get_global_id(0)] = values < limit ? values : EMPTY;
}

// A consumer's work on one item: `rounds` dependent multiply-adds. Each work-item sums its results.
uint work_on(uint value, uint factor, int rounds) {
    for (int round = 0; round < rounds; round++)
        value = value * factor + 1;
    return value ^ value >> 15;
}

#define WORK_PARAMETERS uint factor, int rounds, global uint *sums
#define RUN 1024

// The groups take turns at runs of the indices below `size`.
#define FOR_EACH(i, size)                                                                          \
    for (ulong first = get_group_id(0) * RUN; first < (size); first += get_num_groups(0) * RUN)    \
        for (ulong i = first + get_local_id(0); i < min(first + RUN, (ulong)(size)); i += GROUP)

kernel void consume_counted(global const int *items, global const uint *count, WORK_PARAMETERS) {
    uint sum = 0, size = *count;
    FOR_EACH (i, size) {
        sum += work_on(items[i], factor, rounds);
    }
    sums[get_global_id(0)] = sum;
}

kernel void consume_list(COOP_LIST(const int, items), WORK_PARAMETERS) {
    uint sum = 0;
    ulong size = coop_list_size(items);
    FOR_EACH (i, size) {
        sum += work_on(coop_list_get(items, i), factor, rounds);
    }
    sums[get_global_id(0)] = sum;
}

kernel void consume_with_if(global const int *sparse, long size, WORK_PARAMETERS) {
    uint sum = 0;
    FOR_EACH (i, size) {
        if (sparse[i] != EMPTY)
            sum += work_on(sparse[i], factor, rounds);
    }
    sums[get_global_id(0)] = sum;
}

kernel void consume_compacting(global const int *sparse, long size, WORK_PARAMETERS) {
    COOP_SPARSE_DECLARE(filled, TILE);
    uint sum = 0;
    COOP_FOR_SPARSE (filled, i, size, sparse[i] != EMPTY) {
        sum += work_on(sparse[i], factor, rounds);
    }
    sums[get_global_id(0)] = sum;
}
