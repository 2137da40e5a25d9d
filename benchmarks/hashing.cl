// A user's kernels, with one call for each work-item.
#include <clcoop/hash.h>

typedef struct {
    int x, y, z;
} cell;

kernel void insert(COOP_MAP(K, V, map), global const K *keys, global const V *values) {
    coop_map_insert(map, keys[get_global_id(0)], values[get_global_id(0)]);
}

kernel void add(COOP_MAP(K, V, map), global const K *keys, global const V *values) {
    atomic_add((global int *)&coop_map_at(map, keys[get_global_id(0)]), values[get_global_id(0)]);
}

kernel void find(COOP_MAP(const K, const V, map), global const K *keys, global V *found) {
    found[get_global_id(0)] = coop_map_find(map, keys[get_global_id(0)], 0);
}

kernel void find_writable(COOP_MAP(K, V, map), global const K *keys, global V *found) {
    found[get_global_id(0)] = coop_map_find(map, keys[get_global_id(0)], 0);
}
