#include <clcoop/arena.h>
#include <clcoop/hash.h>
#include <clcoop/heap.h>
#include <clcoop/list.h>
#include <clcoop/ragged.h>
#include <clcoop/worklist.h>
/*
#include <clcoop/commented_out.h>
*/

typedef struct {
    short id, twice, thrice;
} triple;

kernel void push_odd(COOP_LIST(triple, out)) {
    short i = get_global_id(0);
    if (i % 2)
        coop_push(out, (triple){i, 2 * i, 3 * i});
}

kernel void push_ids(COOP_LIST(int, out)) {
    coop_push(out, get_global_id(0));
}

kernel void pop_and_push(COOP_LIST(int, both)) {
    int item;
    if (coop_pop(both, &item))
        coop_push(both, item);
}

kernel void read_into_all(COOP_GRID(grid), COOP_HEAP(heap), COOP_RAGGED(int, rows),
                          COOP_ARENA(arena), COOP_LIST(const int, in), COOP_LIST(int, out)) {
    if (!coop_grid_join(grid))
        return;
    COOP_FOR (grid, i, coop_list_size(in))
        coop_push(out, coop_list_get(in, i));
}

kernel void from_arena(COOP_ARENA(arena), global coop_ref *refs) {
    int i = get_global_id(0);
    global int *block = coop_deref(arena, refs[i] = coop_arena_alloc(arena, 20, 4));
    if (block)
        block[4] = i;
}

kernel void from_heap(COOP_HEAP(heap), global coop_ref *refs, int bytes) {
    int i = get_global_id(0);
    global int *block = coop_deref(heap, refs[i] = coop_malloc(heap, bytes));
    if (block)
        block[4] = i;
}

kernel void to_heap(COOP_HEAP(heap), global const coop_ref *refs) {
    coop_free(heap, refs[get_global_id(0)]);
}

kernel void count_up(COOP_RAGGED(int, rows), int shift) {
    int row = (get_global_id(0) + shift) % get_global_size(0);
    for (int item = 0; item < row * row % 23; item++)
        coop_ragged_push(rows, row, 100 * row + item);
}

kernel void share_a_row(COOP_RAGGED(int, rows)) {
    coop_ragged_push(rows, 0, 1);
}

kernel void halve(COOP_WORKLIST(int, numbers), global int *ones, int rounds) {
    if (!coop_grid_join(numbers))
        return;
    for (int round = 0; round < rounds && coop_worklist_next(numbers); round++) {
        COOP_FOR (numbers, i, coop_worklist_size(numbers)) {
            int number = coop_worklist_get(numbers, i);
            if (number == 1) {
                atomic_inc(ones);
            } else {
                coop_worklist_push(numbers, number / 2);
                coop_worklist_push(numbers, number - number / 2);
            }
        }
    }
}

kernel void desert(COOP_GRID(grid)) {
    if (!coop_grid_join(grid) || coop_grid_group_id(grid) == 1)
        return;
    coop_grid_sync(grid);
}

kernel void forget_to_join(COOP_GRID(grid), global int *ids) {
    *ids = coop_grid_group_count(grid);
}

kernel __attribute__((reqd_work_group_size(4, 1, 1))) void in_fours(COOP_LIST(int, out)) {
    coop_push(out, get_local_size(0));
}

kernel void with_local(volatile local int *room) {
    room[0] = 1;
}

kernel void count_thirds(COOP_SET(float3, points), COOP_MAP(short, int, counts), int first) {
    int id = first + get_global_id(0);
    coop_set_insert(points, (float3)(id % 2 ? 0.0f : -0.0f, 1, id / 3));
    atomic_inc(&coop_map_at(counts, id / 3));
}

kernel void erase_known(COOP_SET(const float3, points), COOP_MAP(short, int, counts)) {
    int key = get_global_id(0);
    if (coop_set_number(points, (float3)(0, 1, key)) >= 0)
        coop_map_erase(counts, key);
}
