#include <clcoop/list.h>

typedef struct {
    int a, b, c;
} triangle;

// One work-item takes each edge a -> b, and finds every c that both a and b point to by merging
// their sorted rows. Edges point from lower to higher numbers, so each triangle turns up once.
kernel void find_triangles(global const long *row_starts, global const int *tails,
                           global const int *heads, COOP_LIST(triangle, found)) {
    long edge = get_global_id(0);
    int a = tails[edge], b = heads[edge];
    long in_a = edge + 1, a_end = row_starts[a + 1];
    long in_b = row_starts[b], b_end = row_starts[b + 1];
    while (in_a < a_end && in_b < b_end) {
        int from_a = heads[in_a], from_b = heads[in_b];
        if (from_a == from_b) {
            triangle corners = {a, b, from_a};
            coop_push(found, corners);
        }
        in_a += from_a <= from_b;
        in_b += from_b <= from_a;
    }
}
