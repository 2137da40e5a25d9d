#include <clcoop/ragged.h>

// Each row counts up from its own number: the first item by a single push, and the rest while open.
kernel void count_up(global const int *lengths, COOP_RAGGED(int, rows)) {
    int row = get_global_id(0);
    if (lengths[row] > 0)
        coop_ragged_push(rows, row, row);
    COOP_ROW_OPEN(int, rows, row);
    for (int place = 1; place < lengths[row]; place++)
        coop_row_push(rows, row + place);
    coop_row_close(rows);
}
