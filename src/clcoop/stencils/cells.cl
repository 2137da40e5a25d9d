// One step, with a work-item for each cell and nothing kept on the chip. It suits any stencil.

// The cells that the indices around one stand for, along each axis.
typedef struct {
    place places[3][2 * LARGEST_RADIUS + 1];
} neighbourhood;

#define AROUND(axis, move) around->places[axis][LARGEST_RADIUS + (move)]

COOP__INLINE void look_along(const grid *grid, int axis, coordinate index, neighbourhood *around) {
#pragma unroll
    for (int move = -LARGEST_RADIUS; move <= LARGEST_RADIUS; move++) {
        if (move >= -RADIUS(axis) && move <= RADIUS(axis))
            place_of(grid, axis, index + move, &AROUND(axis, move));
    }
}

#define DEFINE_READ(n, start, field)                                                               \
    COOP__INLINE array##n##_item read##n(const grid *grid, const neighbourhood *around, int dz,    \
                                         int dy, int dx) {                                         \
        const place *z = &AROUND(Z, dz), *y = &AROUND(Y, dy), *x = &AROUND(X, dx);                 \
        array##n##_item value = grid->start[offset_of(grid, n, z->index, y->index, x->index)];     \
        if (HAS_FILL && field >= 0 && (z->is_filled || y->is_filled || x->is_filled))              \
            value = grid->job->fills[field < 0 ? 0 : field];                                       \
        return value;                                                                              \
    }
FOR_EACH_ARRAY(DEFINE_READ)

#define READ(reader, n, dz, dy, dx) read##n(grid, around, dz, dy, dx)
#define RUN_STAGE(stage, field)                                                                    \
    if (stage >= first_stage && stage < end_stage) {                                               \
        bool keeps = is_kept(grid, field, Z, z) || is_kept(grid, field, Y, y) ||                   \
                     is_kept(grid, field, X, x);                                                   \
        grid->outputs[field][offset_of(grid, field, z, y, x)] =                                    \
            keeps ? READ(0, field, 0, 0, 0) : VALUE##stage(grid->scalars, 0);                               \
    }

COOP__INLINE void step_cell(const grid *grid, coordinate z, coordinate y, coordinate x,
                            int first_stage, int end_stage) {
    neighbourhood cells, *around = &cells;
    look_along(grid, Z, z, around);
    look_along(grid, Y, y, around);
    look_along(grid, X, x, around);
    FOR_EACH_STAGE(RUN_STAGE)
}

// Of the stages from `first_stage` up to `end_stage`, none reads another's new values but in its
// own cell. A group's tile has a cell for each work-item.
kernel void step_cells(PARAMETERS, int first_stage, int end_stage) {
    const grid grid = GRID_OF_PARAMETERS;
    coordinate corner[3];
    find_tile(&grid, corner);
    uint id = get_local_id(0), width = given.tile[X], height = given.tile[Y];
    coordinate x = corner[X] + id % width, y = corner[Y] + id / width % height,
               z = corner[Z] + id / width / height;
    if (x < size_of(&grid, X) && y < size_of(&grid, Y) && z < size_of(&grid, Z))
        step_cell(&grid, z, y, x, first_stage, end_stage);
}

static inline bool share_a_cell(global const point *a, global const point *b) {
    return a->cell[Z] == b->cell[Z] && a->cell[Y] == b->cell[Y] && a->cell[X] == b->cell[X];
}

// The work-item of a cell's first point serves all of them, in order.
kernel void serve_points(PARAMETERS, int count) {
    const grid grid = GRID_OF_PARAMETERS;
    size_t first = get_global_id(0);
    if (first >= (size_t)count || (first > 0 && share_a_cell(points + first, points + first - 1)))
        return;
    global const long *cell = points[first].cell;
    long offset = offset_of(&grid, 0, cell[Z], cell[Y], cell[X]);
    for (int next = first; next < count && share_a_cell(points + first, points + next); next++) {
        global item *value = grid.outputs[points[next].field] + offset;
        *value = after_point(&grid, points + next, 0, *value, true);
    }
}
