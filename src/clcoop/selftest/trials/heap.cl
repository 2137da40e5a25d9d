#include <clcoop/heap.h>

kernel void renew(COOP_HEAP(heap), global const int *lengths, global coop_ref *refs) {
    int i = get_global_id(0);
    coop_free(heap, refs[i]);
    refs[i] = coop_malloc(heap, lengths[i] * sizeof(int));
    global int *block = coop_deref(heap, refs[i]);
    for (int place = 0; block && place < lengths[i]; place++)
        block[place] = i;
}

kernel void add_up(COOP_HEAP(heap), global const int *lengths, global const coop_ref *refs,
                   global int *sums) {
    int i = get_global_id(0), sum = 0;
    global int *block = coop_deref(heap, refs[i]);
    for (int place = 0; block && place < lengths[i]; place++)
        sum += block[place];
    sums[i] = sum;
}

kernel void give_back(COOP_HEAP(heap), global const coop_ref *refs) {
    coop_free(heap, refs[get_global_id(0)]);
}
