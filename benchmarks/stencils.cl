// One step, a work-item a cell, as people write it by hand. Cells at the sides keep their values.

kernel void heat_2d(global const REAL *restrict u, REAL k, global REAL *restrict next) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    int i = y * width + x;
    if (x == 0 || y == 0 || x == width - 1 || y == (int)get_global_size(1) - 1)
        next[i] = u[i];
    else
        next[i] = u[i] + k * (u[i - width] + u[i + width] + u[i - 1] + u[i + 1] - 4 * u[i]);
}

#define CUBE_CELL                                                                                  \
    int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);                          \
    int row = get_global_size(0), plane = row * row, last = row - 1, i = z * plane + y * row + x;

kernel void heat_3d(global const REAL *restrict u, REAL k, global REAL *restrict next) {
    CUBE_CELL
    if (x == 0 || y == 0 || z == 0 || x == last || y == last || z == last)
        next[i] = u[i];
    else
        next[i] = u[i] + k * (u[i - plane] + u[i + plane] + u[i - row] + u[i + row] + u[i - 1] +
                              u[i + 1] - 6 * u[i]);
}

// The new level overwrites the older. The two agree on the cells at the sides.
kernel void wave_3d(global const REAL *restrict u, global REAL *restrict previous,
                    global const REAL *restrict speed, REAL k) {
    CUBE_CELL
    if (min(x, min(y, z)) < 4 || max(x, max(y, z)) > last - 4)
        return;
    const REAL weights[] = {8.0f / 5, -1.0f / 5, 8.0f / 315, -1.0f / 560};
    REAL curvature = 3 * -205.0f / 72 * u[i];
#pragma unroll
    for (int r = 1; r <= 4; r++)
        curvature += weights[r - 1] * (u[i - r * plane] + u[i + r * plane] + u[i - r * row] +
                                       u[i + r * row] + u[i - r] + u[i + r]);
    previous[i] = 2 * u[i] - previous[i] + k * speed[i] * curvature;
}

// Yee's scheme in place, with zeros beyond the sides. The fields' own x, y and z are the arrays'
// axes in order.
#define FIELDS(name, qualifier)                                                                    \
    global qualifier REAL *restrict name##x, global qualifier REAL *restrict name##y,              \
        global qualifier REAL *restrict name##z
#define AHEAD(field, index, step) ((index < last ? field[i + step] : 0) - field[i])
#define BEHIND(field, index, step) (field[i] - (index > 0 ? field[i - step] : 0))

kernel void magnetic(FIELDS(e, const), FIELDS(h, ), REAL c) {
    CUBE_CELL
    hx[i] -= c * (AHEAD(ez, y, row) - AHEAD(ey, x, 1));
    hy[i] -= c * (AHEAD(ex, x, 1) - AHEAD(ez, z, plane));
    hz[i] -= c * (AHEAD(ey, z, plane) - AHEAD(ex, y, row));
}

kernel void electric(FIELDS(e, ), FIELDS(h, const), REAL c) {
    CUBE_CELL
    ex[i] += c * (BEHIND(hz, y, row) - BEHIND(hy, x, 1));
    ey[i] += c * (BEHIND(hx, x, 1) - BEHIND(hz, z, plane));
    ez[i] += c * (BEHIND(hy, z, plane) - BEHIND(hx, y, row));
}
