#include <clcoop/worklist.h>

// A number's children are those with one more decimal digit.
kernel void descend(COOP_WORKLIST(int, frontier), int size, global int *levels) {
    if (!coop_grid_join(frontier))
        return;
    COOP_DRAIN_NESTED (frontier, int number, digit, 0, 10) {
        if (digit == 0)
            levels[number] += coop_worklist_round(frontier) + 1;
        if (10 * number + digit < size)
            coop_worklist_push(frontier, (int)(10 * number + digit));
    }
}
