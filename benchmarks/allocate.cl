#include <clcoop/arena.h>
#include <clcoop/heap.h>

kernel void take(COOP_HEAP(heap), global const uint *sizes, global coop_ref *refs) {
    refs[get_global_id(0)] = coop_malloc(heap, sizes[get_global_id(0)]);
}

kernel void give(COOP_HEAP(heap), global const uint *order, global const coop_ref *refs) {
    coop_free(heap, refs[order[get_global_id(0)]]);
}

// Half of the work-items, at random, free the block that they hold or else take one.
kernel void toggle(COOP_HEAP(heap), global const uint *sizes, global coop_ref *refs, uint round) {
    uint i = get_global_id(0), random = coop__scramble(coop__scramble(round) + i);
    if (random % 2)
        return;
    coop_ref held = refs[i];
    coop_free(heap, held);
    refs[i] = held ? COOP_NULL : coop_malloc(heap, sizes[i]);
}

kernel void bump(COOP_ARENA(arena), global const uint *sizes, global coop_ref *refs) {
    refs[get_global_id(0)] = coop_arena_alloc(arena, sizes[get_global_id(0)], 16);
}
