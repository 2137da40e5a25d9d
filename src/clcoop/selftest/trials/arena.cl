#include <clcoop/arena.h>

kernel void take(COOP_ARENA(arena), global const int *lengths, global coop_ref *refs) {
    int i = get_global_id(0);
    refs[i] = coop_arena_alloc(arena, lengths[i] * sizeof(int), sizeof(int));
    global int *block = coop_deref(arena, refs[i]);
    for (int place = 0; block && place < lengths[i]; place++)
        block[place] = i;
}

kernel void add_up(COOP_ARENA(arena), global const int *lengths, global const coop_ref *refs,
                   global int *sums) {
    int i = get_global_id(0), sum = 0;
    global int *block = coop_deref(arena, refs[i]);
    for (int place = 0; block && place < lengths[i]; place++)
        sum += block[place];
    sums[i] = sum;
}
