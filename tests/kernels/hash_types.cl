// K is one of these, or a built-in type.
#include <clcoop/hash.h>

typedef struct {
    char tag;
    float weight;
    short level;
} padded;

typedef struct __attribute__((packed)) {
    uchar tag;
    float weight;
    double mass;
} packed;

typedef struct {
    int x, y, z;
} cell;

typedef struct {
    float3 place;
    ulong words[6];
} widest;

kernel void insert(COOP_MAP(K, V, map), global const K *keys, global const V *values,
                   global int *is_new) {
    size_t i = get_global_id(0);
    is_new[i] = coop_map_insert(map, keys[i], values[i]);
}

kernel void find(COOP_MAP(const K, const V, map), global const K *keys, global V *values) {
    size_t i = get_global_id(0);
    values[i] = coop_map_find(map, keys[i], values[i]);
}
