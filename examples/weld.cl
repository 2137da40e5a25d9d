#include <clcoop/hash.h>

kernel void add_corners(global const float *corners, COOP_SET(float3, vertices)) {
    coop_set_insert(vertices, vload3(get_global_id(0), corners));
}

// A later launch, by which time every vertex has its number.
kernel void number_corners(global const float *corners, COOP_SET(const float3, vertices),
                           global int *faces) {
    size_t corner = get_global_id(0);
    faces[corner] = coop_set_number(vertices, vload3(corner, corners));
}
