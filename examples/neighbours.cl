// It follows neighbour_search.cl.
#include <clcoop/ragged.h>

kernel void find_neighbours(global const float4 *points, global const int *cells,
                            global const int *cell_starts, int count, int side, float radius,
                            COOP_RAGGED(int, neighbours)) {
    int i = get_global_id(0);
    if (i >= count)
        return;
    float4 point = points[i];
    COOP_ROW_OPEN(int, neighbours, i);
    FOR_EACH_NEIGHBOUR (j, i)
        coop_row_push(neighbours, j);
    coop_row_close(neighbours);
}
