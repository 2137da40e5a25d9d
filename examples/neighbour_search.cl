// The points are sorted by cell. No cell is narrower than the radius, and a border of empty ones
// surrounds the cloud. So a point's neighbours lie in nine runs of three adjacent cells.
#define FOR_EACH_NEIGHBOUR(j, i)                                                                   \
    for (int run = 0; run < 9; run++)                                                              \
        for (int middle = cells[i] + ((run / 3 - 1) * side + run % 3 - 1) * side,                  \
                 j = cell_starts[middle - 1], end = cell_starts[middle + 2];                       \
             j < end; j++)                                                                         \
            if (is_near(point, points[j], radius) && j != i)

static inline bool is_near(float4 a, float4 b, float radius) {
    float x = a.x - b.x, y = a.y - b.y, z = a.z - b.z;
    return x * x + y * y + z * z <= radius * radius;
}
