#include <clcoop/list.h>

kernel void push(global const int *counts, COOP_LIST(int, out)) {
    int i = get_global_id(0);
    for (int turn = 0; turn < counts[i]; turn++)
        coop_push(out, i);
}

kernel void stage(global const int *counts, COOP_LIST(int, out)) {
    COOP_STAGE_DECLARE(int, out, 96); // too few for some groups
    int i = get_global_id(0);
    for (int turn = 0; turn < counts[i]; turn++)
        coop_stage_push(out, i);
    coop_stage_flush(out);
}

kernel void pop_and_reserve(COOP_LIST(int, in), COOP_LIST(int, out)) {
    int item;
    while (coop_pop(in, &item)) {
        coop_slots both = coop_reserve(out, 2);
        coop_list_set(out, both, 0, item);
        coop_list_set(out, both, 1, item);
    }
}
