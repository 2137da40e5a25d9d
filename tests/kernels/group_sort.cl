// Defines: SIZE, ITEMS.
#define PLACES (SIZE * ITEMS)

#define COOP_GROUP_NAME depths
#define COOP_GROUP_TYPE float
#define COOP_GROUP_VALUE_TYPE ushort
#define COOP_GROUP_SIZE SIZE
#define COOP_GROUP_ITEMS ITEMS
#include <clcoop/group.h>

kernel void sort_pairs(global float *rows, global ushort *orders, global const uint *counts) {
    COOP_LOCAL depths_sort_scratch scratch;
    COOP_LOCAL float keys[PLACES];
    COOP_LOCAL ushort values[PLACES];
    ulong first = coop_group_id() * PLACES;
    for (uint item = 0; item < ITEMS; item++) {
        uint place = item * SIZE + coop_local_id();
        keys[place] = rows[first + place];
        values[place] = place;
    }
    depths_sort_pairs(&scratch, keys, values, counts[coop_group_id()]);
    for (uint item = 0; item < ITEMS; item++) {
        uint place = item * SIZE + coop_local_id();
        rows[first + place] = keys[place];
        orders[first + place] = values[place];
    }
}

kernel void rank_digits(global uint *numbers) {
    COOP_LOCAL depths_sort_scratch scratch;
    uint digits[ITEMS], ranks[ITEMS];
    for (uint item = 0; item < ITEMS; item++)
        digits[item] = numbers[depths_place(item)];
    depths_rank_digits(&scratch, digits, ranks);
    for (uint item = 0; item < ITEMS; item++)
        numbers[depths_place(item)] = ranks[item];
}

#ifdef ALL_TYPES
#define COOP_GROUP_NAME longs
#define COOP_GROUP_TYPE long
#define COOP_GROUP_SIZE SIZE
#define COOP_GROUP_ITEMS 1
#include <clcoop/group.h>

#define COOP_GROUP_NAME points
#define COOP_GROUP_TYPE uint2
#define COOP_GROUP_KEY(point) -(float)(point).y / 8
#define COOP_GROUP_SIZE SIZE
#define COOP_GROUP_ITEMS 1
#include <clcoop/group.h>

kernel void sort_both(global long *numbers, global uint2 *points) {
    COOP_LOCAL longs_sort_scratch long_scratch;
    COOP_LOCAL points_sort_scratch point_scratch;
    COOP_LOCAL long staged_numbers[SIZE];
    COOP_LOCAL uint2 staged_points[SIZE];
    uint id = coop_local_id();
    staged_numbers[id] = numbers[id];
    staged_points[id] = points[id];
    longs_sort(&long_scratch, staged_numbers, SIZE);
    points_sort(&point_scratch, staged_points, SIZE);
    numbers[id] = staged_numbers[id];
    points[id] = staged_points[id];
}
#endif
