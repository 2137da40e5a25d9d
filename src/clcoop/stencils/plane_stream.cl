// The CPU shape: the boundaries and points of a plane, and the turns of a tile. See planes.cl.

// ---- Boundaries

static inline void copy_box(const tile *tile, local item *to, local const item *from, range rows,
                            range columns) {
    for (int y = rows.first; y < rows.end && columns.first < columns.end; y++) {
        int spot = spot_of(tile, y, columns.first);
        COPY_RUN(0, local, to + spot, local, from + spot, columns.end - columns.first)
    }
}

static inline void fill_box(const tile *tile, local item *plane, item fill, range rows,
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

static void keep_sides(const task *task, local item *plane, local const item *old) {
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
COOP__INLINE void extend_side(const task *task, local item *plane, int axis, int side) {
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
            copy_box(task->tile, plane, plane + distance * (axis == Y ? task->tile->pitch : 1), rows,
                     columns);
    }
}

static void extend_sides(const task *task, local item *plane) {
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

static void serve_plane(const task *task, local item *plane) {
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
                bool is_owned = holds(owned[Z], task->z) && holds(owned[Y], y) && holds(owned[X], x);
                local item *value = plane + spot_of(task->tile, y, x);
                *value = after_point(grid, point, task->node->step, *value, is_owned);
            }
        }
    }
}

// ---- Turns

#define CASE_OF_LOAD(n)                                                                            \
    case n:                                                                                        \
        load##n(task);                                                                             \
        break;

#define CASE_OF_SWEEP(stage, field)                                                                \
    case stage:                                                                                    \
        sweep##stage(task, plane, task->grid->scalars);                                                                 \
        break;

static void compute(const task *task, local item *plane) {
    const node *node = task->node;
    local const item *old = plane_in(task->tile, node->sources[node->array]);
    if (is_kept(task->grid, node->array, Z, task->plane.index)) {
        copy_box(task->tile, plane, old, task->rows, task->columns);
    } else {
        switch (node->stage) { FOR_EACH_STAGE(CASE_OF_SWEEP) }
        keep_sides(task, plane, old);
    }
    if (node->ends_step && HAS_POINTS(node->array))
        serve_plane(task, plane);
}

static void make_plane(const task *task) {
    const node *node = task->node;
    local item *plane = plane_in(task->tile, node->slot);
    bool is_field = node->array < FIELD_COUNT;
    if (is_field && task->plane.is_filled) {
        fill_box(task->tile, plane, task->grid->job->fills[node->array], task->rows, task->columns);
        return;
    }
    if (node->stage >= 0)
        compute(task, plane);
    else
        switch (node->array) { FOR_EACH_INPUT(CASE_OF_LOAD) }
    if (is_field)
        extend_sides(task, plane);
    bool is_result = node->ends_step && node->step == task->grid->job->steps - 1;
    if (is_result && holds(task->tile->owned[Z], task->z))
        store(task, plane);
}

static void take_turn(const grid *grid, const tile *tile, global const node *nodes, int node_count,
                      int front) {
    for (int number = 0; number < node_count; number++) {
        const node node = nodes[number];
        task task = {grid, tile, &node, front + node.margins[Z][HIGH]};
        if (task.z < tile->owned[Z].first - node.margins[Z][LOW])
            continue;
        place_of(grid, Z, task.z, &task.plane);
        task.rows = needed_along(grid, tile, Y, node.margins[Y]);
        task.columns = needed_along(grid, tile, X, node.margins[X]);
        make_plane(&task);
    }
}

typedef struct {
    int node_count, slots, slot_bytes, ring_pad, warm_up;
    int halo[3][2];
} ring_layout;

COOP__CALLED void stream_tile(const grid *grid, const int *corner, const ring_layout *layout,
                              global const node *nodes, local uchar *ring) {
    tile tile = {.slots = layout->slots, .slot_bytes = layout->slot_bytes};
    tile.ring = ring + layout->ring_pad; // sweeps read a little past the first and the last plane
    for (int axis = Z; axis <= X; axis++) {
        tile.owned[axis] = (range){corner[axis], end_of_tile(grid, corner, axis)};
        tile.held[axis] = needed_along(grid, &tile, axis, layout->halo[axis]);
    }
    tile.pitch = (tile.held[X].end - tile.held[X].first + LANES - 1) / LANES * LANES;
    for (int front = corner[Z] - layout->warm_up; front < tile.owned[Z].end; front++) {
        take_turn(grid, &tile, nodes, layout->node_count, front);
        tile.cursor = tile.cursor + 1 == tile.slots ? 0 : tile.cursor + 1;
    }
}

kernel __attribute__((reqd_work_group_size(1, 1, 1))) void stream(
    PARAMETERS, const ring_layout layout, global const node *nodes, local long16 *ring) {
    const grid grid = GRID_OF_PARAMETERS;
    int corner[3];
    find_tile(&grid, corner);
    stream_tile(&grid, corner, &layout, nodes, (local uchar *)ring);
}
