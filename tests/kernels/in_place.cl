#include <clcoop/list.h>

// Adds 10 to each item, and pushes what the odd ones were.
kernel void advance(COOP_LIST(int, items), COOP_LIST(int, odd)) {
    COOP_FOR_LIST (items, i) {
        if (coop_list_get(items, i) % 2)
            coop_push(odd, coop_list_get(items, i));
        coop_list_at(items, i) += 10;
    }
}

kernel void put(COOP_LIST(int, items), long index, global ulong *sizes) {
    if (get_global_id(0) != 0)
        return;
    coop_list_at(items, index) = -1;
    sizes[0] = get_global_size(0);
}
