#include <clcoop/list.h>

static int linear_id(void) {
    return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) +
           get_global_id(0);
}

// Each of these adds a work-item's id counts[id] times.

kernel void push(global const int *counts, COOP_LIST(int, out)) {
    int id = linear_id();
    for (int left = counts[id]; left > 0; left--)
        coop_push(out, id);
}

kernel void reserve(global const int *counts, COOP_LIST(int, out)) {
    int id = linear_id();
    coop_slots slots = coop_reserve(out, counts[id]);
    for (int place = 0; place < counts[id]; place++)
        coop_list_set(out, slots, place, id);
}

kernel void stage(global const int *counts, COOP_LIST(int, out)) {
    COOP_STAGE_DECLARE(int, out, 200);
    int id = linear_id();
    for (int left = counts[id]; left > 0; left--)
        coop_stage_push(out, id);
    coop_stage_flush(out);
}

static void add_one_way(COOP_STAGE(int, into), int way, int id) {
    coop_stage_push_if(into, way == 0, id);
    if (way == 1)
        coop_push(into, id);
    if (way == 2)
        coop_list_set(into, coop_reserve(into, 1), 0, id);
}

kernel void mixed(global const int *counts, COOP_LIST(int, out)) {
    COOP_STAGE_DECLARE(int, out, 64);
    int id = linear_id();
    for (int left = counts[id]; left > 0; left--)
        add_one_way(COOP_STAGE_ARG(out), (id + left) % 3, id);
    coop_stage_flush(out);
}

// ---- Several lists, and evaluation.

static void push_twice(COOP_LIST(int, into), int value) {
    coop_push(into, value);
    coop_push(into, value);
}

kernel void split(COOP_LIST(int, even), COOP_LIST(int, odd)) {
    int id = get_global_id(0);
    if (id % 2 == 0)
        coop_push(even, id);
    else
        push_twice(COOP_LIST_ARG(odd), id);
}

kernel void count_evaluations(global int *evaluations, COOP_LIST(int, out)) {
    COOP_STAGE_DECLARE(int, out, 16);
    int count = 0, conditions = 0;
    coop_push(out, count++);
    coop_stage_push(out, count++);
    coop_stage_push_if(out, conditions++ == 0, count++);
    coop_stage_push_if(out, conditions++ == 0, count += 100);
    coop_list_set(out, coop_reserve(out, 1), 0, count++);
    coop_stage_flush(out);
    evaluations[get_global_id(0)] = 10 * conditions + count;
}

kernel void reserve_runs(global ulong *firsts, COOP_LIST(int, out)) {
    int id = get_global_id(0);
    coop_push(out, -1);
    coop_slots slots = coop_reserve(out, 3);
    firsts[id] = slots.first;
    for (int place = 0; place < 3; place++)
        coop_list_set(out, slots, place, 3 * id + place);
}

kernel void reserve_only(long count, COOP_LIST(int, out)) {
    coop_slots slots = coop_reserve(out, count);
    if (get_global_id(0) == get_global_size(0) - 1)
        coop_list_set(out, slots, 0, -1);
}

kernel void set(long place, COOP_LIST(int, out)) {
    coop_list_set(out, coop_reserve(out, 1), place, 0);
}

kernel void claim(global int *seen, COOP_LIST(int, out)) {
    if (!atomic_xchg(&seen[get_global_id(0)], 1))
        coop_push(out, get_global_id(0));
}

// Pushes more at each launch than at the one before.
kernel void greedy(global int *demand, COOP_LIST(int, out)) {
    *demand *= 3;
    for (int left = *demand; left > 0; left--)
        coop_push(out, left);
}

// ---- Reading.

kernel void add_one(COOP_LIST(const int, in), COOP_LIST(int, out)) {
    for (ulong at = get_global_id(0); at < coop_list_size(in); at += get_global_size(0))
        coop_push(out, coop_list_get(in, at) + 1);
}

kernel void get(COOP_LIST(const int, in), ulong index, global int *result) {
    *result = coop_list_get(in, index);
}

kernel void move(COOP_LIST(int, from), int most, COOP_LIST(int, to)) {
    int item;
    for (int moved = 0; moved < most && coop_pop(from, &item); moved++)
        coop_push(to, item);
}
