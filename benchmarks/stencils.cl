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

// Yee's scheme in place, in a metal box. The fields' own x, y and z are the arrays' axes in order.
#define FIELDS(name, qualifier)                                                                    \
    global qualifier REAL *restrict name##x, global qualifier REAL *restrict name##y,              \
        global qualifier REAL *restrict name##z

kernel void magnetic(FIELDS(e, const), FIELDS(h, ), REAL c) {
    CUBE_CELL
    if (y < last && x < last)
        hx[i] -= c * ((ez[i + row] - ez[i]) - (ey[i + 1] - ey[i]));
    if (z < last && x < last)
        hy[i] -= c * ((ex[i + 1] - ex[i]) - (ez[i + plane] - ez[i]));
    if (z < last && y < last)
        hz[i] -= c * ((ey[i + plane] - ey[i]) - (ex[i + row] - ex[i]));
}

kernel void electric(FIELDS(e, ), FIELDS(h, const), REAL c) {
    CUBE_CELL
    if (x == last || y == last || z == last)
        return;
    if (y > 0 && x > 0)
        ex[i] += c * ((hz[i] - hz[i - row]) - (hy[i] - hy[i - 1]));
    if (z > 0 && x > 0)
        ey[i] += c * ((hx[i] - hx[i - 1]) - (hz[i] - hz[i - plane]));
    if (z > 0 && y > 0)
        ez[i] += c * ((hy[i] - hy[i - plane]) - (hx[i] - hx[i - row]));
}
