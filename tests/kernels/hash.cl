#include <clcoop/hash.h>
#include <clcoop/list.h>

enum { INSERT, CONTAINS, ERASE, NUMBER, INSERT_NUMBERED, FIND, ADD, CLAIM, POINTER };

bool is_in(COOP_SET(uint, set), uint key) {
    return coop_set_contains(set, key);
}

// The rules hold for these too.
long number_in(COOP_SET(const uint, set), uint key) {
    return coop_set_number(set, key);
}

int value_in(COOP_MAP(const uint, const int, map), uint key) {
    return coop_map_find(map, key, -1);
}

// Each work-item makes one call, so neighbours diverge.
kernel void on_set(COOP_SET(uint, set), global const int *calls, global const uint *keys,
                   global int *results) {
    size_t i = get_global_id(0);
    if (calls[i] == INSERT)
        results[i] = coop_set_insert(set, keys[i]);
    else if (calls[i] == CONTAINS)
        results[i] = is_in(COOP_SET_ARG(set), keys[i]);
    else if (calls[i] == ERASE)
        results[i] = coop_set_erase(set, keys[i]);
    else if (calls[i] == NUMBER)
        results[i] = number_in(COOP_SET_ARG(set), keys[i]);
    else
        results[i] = coop_set_insert_numbered(set, keys[i]);
}

// `results` brings the values.
kernel void on_map(COOP_MAP(uint, int, map), global const int *calls, global const uint *keys,
                   global int *results) {
    size_t i = get_global_id(0);
    bool is_new;
    if (calls[i] == INSERT)
        results[i] = coop_map_insert(map, keys[i], results[i]);
    else if (calls[i] == CONTAINS)
        results[i] = coop_map_contains(map, keys[i]);
    else if (calls[i] == ERASE)
        results[i] = coop_map_erase(map, keys[i]);
    else if (calls[i] == FIND)
        results[i] = value_in(COOP_MAP_ARG(map), keys[i]);
    else if (calls[i] == ADD)
        atomic_add(&coop_map_at(map, keys[i]), results[i]);
    else if (calls[i] == POINTER)
        results[i] = coop_map_pointer(map, keys[i]) != 0;
    else
        atomic_min(coop_map_claim(map, keys[i], &is_new), results[i]), results[i] = is_new;
}

kernel void push_new(global const uint *keys, COOP_LIST(uint, new_keys), COOP_SET(uint, set)) {
    if (coop_set_insert(set, keys[get_global_id(0)]))
        coop_push(new_keys, keys[get_global_id(0)]);
}

kernel void push_known(global const uint *keys, COOP_SET(const uint, set), COOP_LIST(uint, known)) {
    if (coop_set_contains(set, keys[get_global_id(0)]))
        coop_push(known, keys[get_global_id(0)]);
}

kernel void copy_new(global const uint *keys, COOP_SET(uint, copy), COOP_SET(uint, set)) {
    if (coop_set_insert(set, keys[get_global_id(0)]))
        coop_set_insert(copy, keys[get_global_id(0)]);
}

kernel void insert_list(COOP_LIST(const uint, keys), COOP_SET(uint, set)) {
    COOP_FOR_LIST (keys, i)
        coop_set_insert(set, coop_list_get(keys, i));
}

// Counts `rounds` keys below `distinct` for each work-item. Wide keys share their first words.
kernel void crowd(COOP_MAP(uint, uint, counts), COOP_SET(uint4, wide), uint rounds, uint distinct,
                  global uint *told_new) {
    for (uint round = 0; round < rounds; round++) {
        uint key = (uint)((get_global_id(0) * 7 + round) % distinct);
        bool is_new;
        atomic_inc(coop_map_claim(counts, key, &is_new));
        if (is_new)
            atomic_inc(told_new + key);
        if (coop_set_insert(wide, (uint4)(0, key % 2, key % 3, key)))
            atomic_inc(told_new + key);
    }
}
