#include <clcoop/worklist.h>

// An item is a start, and where its Collatz sequence has got to. A round takes each one step on.
kernel void collatz(COOP_WORKLIST(long2, numbers), long count, global int *steps) {
    if (!coop_grid_join(numbers))
        return;
    if (!coop_worklist_is_resumed(numbers))
        COOP_FOR (numbers, start, count)
            coop_worklist_push(numbers, (long2)(start, start + 1));
    COOP_DRAIN (numbers, long2 item) {
        if (item.y == 1)
            steps[item.x] = coop_worklist_round(numbers);
        else
            coop_worklist_push(numbers, (long2)(item.x, item.y % 2 ? 3 * item.y + 1 : item.y / 2));
    }
}
