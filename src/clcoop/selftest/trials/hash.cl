#include <clcoop/hash.h>

// Points share their first words, and their zeros have both signs.
kernel void count(global const int *keys, COOP_SET(float3, points), COOP_MAP(int, int, totals),
                  global int *told_new) {
    int i = get_global_id(0), key = keys[i];
    told_new[i] = coop_set_insert(points, (float3)(i % 2 ? 0.0f : -0.0f, key % 2, key));
    atomic_inc(&coop_map_at(totals, key));
}
