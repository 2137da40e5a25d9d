// The CPU shape: the turns of a tile. See planes.cl.

#define CASE_OF_LOAD(n)                                                                            \
    case n:                                                                                        \
        load##n(task, plane);                                                                      \
        break;

#define CASE_OF_SWEEP(stage, field)                                                                \
    case stage:                                                                                    \
        sweep##stage(task, plane, is_in_array, task->grid->scalars);                               \
        break;

static void compute(const task *task, global item *plane, bool is_in_array) {
    const node *node = task->node;
    global const item *old = plane_in(task->tile, node->sources[node->array]);
    if (is_kept(task->grid, node->array, Z, task->plane.index)) {
        copy_box(task->tile, plane, old, task->rows, task->columns);
    } else {
        switch (node->stage) { FOR_EACH_STAGE(CASE_OF_SWEEP) }
        keep_sides(task, plane, old);
    }
    if (node->ends_step && HAS_POINTS(node->array))
        serve_plane(task, plane);
}

static inline bool is_result(const task *task) {
    const node *node = task->node;
    return node->ends_step && node->step == task->grid->job->steps - 1 &&
           holds(task->tile->owned[Z], task->z);
}

#define CASE_OF_INPUT(n)                                                                           \
    case n:                                                                                        \
        return IS_STRIDED(n) ? 0 : (global void *)(grid->input##n + first);

// A node's plane within its input or its output, if it can be used where it lies, or else null.
static global void *plane_in_array(const task *task) {
    const grid *grid = task->grid;
    const tile *tile = task->tile;
    const node *node = task->node;
    if (!tile->is_like_grid)
        return 0;
    long first = offset_of(grid, 0, task->z, tile->held[Y].first, tile->held[X].first);
    if (node->stage >= 0) {
        range spots = swept_spots(task, node->array, true);
        bool is_direct =
            is_result(task) && !node->is_read && spots.end - spots.first >= BATCH_ITEMS;
        return is_direct ? grid->outputs[node->array] + first : 0;
    }
    // Sweeps read a little past both ends, and that must stay within the array.
    long end = first + spot_of(tile, tile->held[Y].end - 1, tile->held[X].end);
    long cells = offset_of(grid, 0, size_of(grid, Z), 0, 0);
    if (first < LARGEST_RADIUS || end + BATCH_ITEMS + LARGEST_RADIUS > cells)
        return 0;
    switch (node->array) { FOR_EACH_INPUT(CASE_OF_INPUT) }
    return 0;
}

static void make_plane(const task *task, global void *plane) {
    const node *node = task->node;
    bool is_field = node->array < FIELD_COUNT;
    if (is_field && task->plane.is_filled) {
        fill_box(task->tile, plane, task->grid->job->fills[node->array], task->rows, task->columns);
        return;
    }
    if (node->stage >= 0)
        compute(task, plane, false);
    else
        switch (node->array) { FOR_EACH_INPUT(CASE_OF_LOAD) }
    if (is_field)
        extend_sides(task, plane);
    if (is_result(task))
        store(task, plane);
}

static void take_turn(const grid *grid, tile *tile, global const node *nodes, int node_count,
                      int front) {
    for (int number = 0; number < node_count; number++) {
        const node node = nodes[number];
        task task = {grid, tile, &node, front + node.margins[Z][HIGH]};
        if (task.z < tile->owned[Z].first - node.margins[Z][LOW])
            continue;
        if (node.stage >= 0 && is_in_place(grid, node.array))
            continue;
        place_of(grid, Z, task.z, &task.plane);
        task.rows = needed_along(grid, tile, Y, node.margins[Y]);
        task.columns = needed_along(grid, tile, X, node.margins[X]);
        int slot = slot_at(tile, node.slot);
        global void *in_array = plane_in_array(&task);
        tile->planes[slot] = in_array ? in_array : tile->ring + slot * tile->slot_bytes;
        if (!in_array)
            make_plane(&task, tile->planes[slot]);
        else if (node.stage >= 0)
            compute(&task, in_array, true);
    }
}

static inline bool is_like_grid(const grid *grid, const tile *tile) {
    const range *held = tile->held;
    int width = size_of(grid, X);
    return held[Y].first >= 0 && held[Y].end <= size_of(grid, Y) && held[X].first >= 0 &&
           held[X].end <= width &&
           (RANK < 3 ||
            (tile->pitch == width && tile->owned[X].end - tile->owned[X].first == width));
}

typedef struct {
    int node_count, slots, slot_bytes, ring_bytes, warm_up;
    int halo[3][2];
    int period, trimmed[2]; // planes that are not wanted, at both ends of each period
} ring_layout;

// No tile lies in two periods.
static inline range wanted_of(range planes, const ring_layout *layout) {
    int start = planes.first - planes.first % layout->period;
    return (range){max(planes.first, start + layout->trimmed[LOW]),
                   min(planes.end, start + layout->period - layout->trimmed[HIGH])};
}

COOP__CALLED void stream_tile(const grid *grid, const int *corner, const ring_layout *layout,
                              global const node *nodes, global uchar *ring) {
    tile tile = {.slots = layout->slots, .slot_bytes = layout->slot_bytes};
    tile.ring = ring + RING_PAD; // sweeps read a little past the first and the last plane
    for (int axis = Z; axis <= X; axis++) {
        tile.owned[axis] = (range){corner[axis], end_of_tile(grid, corner, axis)};
        if (axis == Z)
            tile.owned[Z] = wanted_of(tile.owned[Z], layout);
        tile.held[axis] = needed_along(grid, &tile, axis, layout->halo[axis]);
    }
    if (tile.owned[Z].first >= tile.owned[Z].end)
        return;
    tile.pitch = (tile.held[X].end - tile.held[X].first + LANES - 1) / LANES * LANES;
    tile.is_like_grid = is_like_grid(grid, &tile);
    for (int front = tile.owned[Z].first - layout->warm_up; front < tile.owned[Z].end; front++) {
        tile.next_stored = front + 1;
        tile.next_loaded = front + 1 + layout->halo[Z][HIGH];
        take_turn(grid, &tile, nodes, layout->node_count, front);
        tile.cursor = tile.cursor + 1 == tile.slots ? 0 : tile.cursor + 1;
    }
}

// `scratch` holds a counter of zero, which is left so, and a ring for each group. Groups take tiles
// by ticket, so that any of them may start late.
COOP__SERIAL_KERNEL kernel void stream(PARAMETERS, const ring_layout layout,
                                       global const node *nodes, global uchar *scratch) {
    const grid grid = GRID_OF_PARAMETERS;
    global uint *counter = (global uint *)scratch;
    global uchar *ring = scratch + RING_PAD + get_group_id(0) * layout.ring_bytes;
    uint tiles = given.tiles[Z] * given.tiles[Y] * given.tiles[X], ticket;
    while ((ticket = coop_atomic_add(counter, 1)) < tiles) {
        int corner[3];
        find_tile(&grid, ticket, corner);
        stream_tile(&grid, corner, &layout, nodes, ring);
    }
    if (ticket == tiles + get_num_groups(0) - 1)
        coop_atomic_store(counter, 0);
}
