#include <clcoop/hash.h>
#include <clcoop/worklist.h>

// A board has four bits for each of its nine squares, and 0 is the gap.
static int gap_of(ulong board) {
    int square = 0;
    while (board >> 4 * square & 15)
        square++;
    return square;
}

// The board after the gap has moved in one of four directions, or the same one at an edge.
static ulong moved(ulong board, int direction) {
    int gap = gap_of(board);
    int row = gap / 3 + (direction == 0) - (direction == 1);
    int column = gap % 3 + (direction == 2) - (direction == 3);
    if (row < 0 || row > 2 || column < 0 || column > 2)
        return board;
    int square = 3 * row + column;
    ulong tile = board >> 4 * square & 15;
    return board ^ tile << 4 * square ^ tile << 4 * gap;
}

// Each round holds the boards that are one more move from the first. Exactly one work-item is told
// that a board is new, so each is pushed once.
kernel void search(COOP_WORKLIST(ulong, frontier), COOP_SET(ulong, seen), global int *counts) {
    if (!coop_grid_join(frontier))
        return;
    COOP_DRAIN (frontier, ulong board) {
        atomic_inc(&counts[coop_worklist_round(frontier)]);
        for (int direction = 0; direction < 4; direction++) {
            ulong next = moved(board, direction);
            if (coop_set_insert(seen, next))
                coop_worklist_push(frontier, next);
        }
    }
}
