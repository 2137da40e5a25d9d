// The CPU shape: the boundaries, sources and probes of a plane. See planes.cl.

// ---- Boundaries

static inline void copy_box(const tile *tile, global item *to, global const item *from, range rows,
                            range columns) {
    int width = columns.end - columns.first, pitch = tile->pitch;
    int first = spot_of(tile, rows.first, columns.first),
        end = first + (rows.end - rows.first) * pitch;
    if (width >= LANES) {
        for (int spot = first; spot < end; spot += pitch)
            copy_run0(to + spot, from + spot, width);
        return;
    }
    for (int x = 0; x < width; x++) {
#pragma nounroll
        for (long spot = first + x; spot < end; spot += pitch)
            to[spot] = from[spot];
    }
}

static inline void fill_box(const tile *tile, global item *plane, item fill, range rows,
                            range columns) {
    for (int y = rows.first; y < rows.end; y++) {
        for (int x = columns.first; x < columns.end; x++)
            plane[spot_of(tile, y, x)] = fill;
    }
}

// The part of `needed` that lies within `margin` of a side, or beyond it.
COOP__INLINE range near_side(const grid *grid, range needed, int axis, int side, int margin) {
    return side == LOW ? overlap(needed, INT_MIN, margin)
                       : overlap(needed, size_of(grid, axis) - margin, INT_MAX);
}

static void keep_sides(const task *task, global item *plane, global const item *old) {
    int field = task->node->array;
#pragma unroll
    for (int side = LOW; side <= HIGH; side++) {
        if (RULE(Y, side) == FIXED) {
            range rows = near_side(task->grid, task->rows, Y, side, KEPT(field, Y, side));
            copy_box(task->tile, plane, old, rows, task->columns);
        }
        if (RULE(X, side) == FIXED) {
            range columns = near_side(task->grid, task->columns, X, side, KEPT(field, X, side));
            copy_box(task->tile, plane, old, task->rows, columns);
        }
    }
}

// Sets the cells beyond one side. Columns go first, so that rows then carry the corners.
COOP__INLINE void extend_side(const task *task, global item *plane, int axis, int side) {
    if (RULE(axis, side) == FIXED || RULE(axis, side) == PERIODIC)
        return;
    range beyond = near_side(task->grid, axis == Y ? task->rows : task->columns, axis, side, 0);
    for (int index = beyond.first; index < beyond.end; index++) {
        range line = {index, index + 1};
        range rows = axis == Y ? line : task->rows, columns = axis == X ? line : task->columns;
        int distance = (index_within(task->grid, axis, index) - index);
        if (RULE(axis, side) == CONSTANT)
            fill_box(task->tile, plane, task->grid->job->fills[task->node->array], rows, columns);
        else
            copy_box(task->tile, plane, plane + distance * (axis == Y ? task->tile->pitch : 1),
                     rows, columns);
    }
}

static void extend_sides(const task *task, global item *plane) {
    extend_side(task, plane, X, LOW);
    extend_side(task, plane, X, HIGH);
    extend_side(task, plane, Y, LOW);
    extend_side(task, plane, Y, HIGH);
}

// ---- Points

// The lowest index from `first` on that could stand for `index`. Others follow at the axis's size.
COOP__INLINE int first_image(const grid *grid, int axis, long index, int first) {
    long size = size_of(grid, axis);
    return first + (int)(((index - first) % size + size) % size);
}

static void serve_plane(const task *task, global item *plane) {
    const grid *grid = task->grid;
    const range *owned = task->tile->owned;
    range rows = task->rows, columns = task->columns;
    rows = HAS_RULE(Y, PERIODIC) ? rows : overlap(rows, 0, size_of(grid, Y));
    columns = HAS_RULE(X, PERIODIC) ? columns : overlap(columns, 0, size_of(grid, X));
    global const uint *starts = grid->plane_starts + task->plane.index;
    for (uint number = starts[0]; number < starts[1]; number++) {
        global const point *point = grid->points + number;
        if (point->field != task->node->array)
            continue;
        for (long y = first_image(grid, Y, point->cell[Y], rows.first); y < rows.end;
             y += size_of(grid, Y)) {
            for (long x = first_image(grid, X, point->cell[X], columns.first); x < columns.end;
                 x += size_of(grid, X)) {
                bool is_owned =
                    holds(owned[Z], task->z) && holds(owned[Y], y) && holds(owned[X], x);
                global item *value = plane + spot_of(task->tile, y, x);
                *value = after_point(grid, point, task->node->step, *value, is_owned);
            }
        }
    }
}
