// The CPU shape: one work-item streams a tile's planes through a single ring in local memory, which
// stays in its core's cache. The schedule comes as a table, so one build serves every depth.
//
// A plane's rows lie end to end, and a stage sweeps them as one run of vectors. Cells near the
// tile's sides read past them and come out wrong, so the tile's halo is as wide as that spreads.

// One of the schedule's nodes. A slot is counted from the ring's cursor, which moves on each turn.
typedef struct {
    int array, stage, step, ends_step; // `stage` is -1 for a load
    int margins[3][2];
    int slot;                                // for its new plane
    int sources[INPUT_COUNT + FIELD_COUNT]; // the slot of that same plane in each array it reads
} node;

typedef struct {
    int first, end;
} range;

typedef struct {
    range owned[3], held[3];
    int pitch, slot_bytes, slots, cursor;
    local uchar *ring;
} tile;

#define LANES_TYPE(n) unaligned##n##_lanes
#define DEFINE_LANES_TYPE(n, start, field)                                                         \
    typedef array##n##_lanes __attribute__((aligned(sizeof(array##n##_item)))) LANES_TYPE(n);
FOR_EACH_ARRAY(DEFINE_LANES_TYPE)

// ---- The tile

// The indices that a node needs along an axis. Beyond a side that does not wrap around, the cells
// that are read are set directly, so no others are needed.
COOP__INLINE range needed_along(const grid *grid, const tile *tile, int axis, const int *margins) {
    range needed = {tile->owned[axis].first - margins[LOW], tile->owned[axis].end + margins[HIGH]};
    if (axis != Z && !HAS_RULE(axis, PERIODIC)) {
        int below = RULE(axis, LOW) == FIXED ? 0 : RADIUS(axis);
        int above = RULE(axis, HIGH) == FIXED ? 0 : RADIUS(axis);
        needed.first = max(needed.first, -below);
        needed.end = min(needed.end, size_of(grid, axis) + above);
    }
    return needed;
}

COOP__INLINE local void *plane_in(const tile *tile, int slot) {
    slot += tile->cursor;
    slot += slot < 0 ? tile->slots : slot >= tile->slots ? -tile->slots : 0;
    return tile->ring + slot * tile->slot_bytes;
}

// Where a plane keeps a cell, in items.
COOP__INLINE int spot_of(const tile *tile, int y, int x) {
    return (y - tile->held[Y].first) * tile->pitch + (x - tile->held[X].first);
}

COOP__INLINE bool holds(range range, int index) {
    return index >= range.first && index < range.end;
}

COOP__INLINE range overlap(range a, int first, int end) {
    range common = {clamp(first, a.first, a.end), clamp(end, a.first, a.end)};
    return common;
}

// A node's work in one turn.
typedef struct {
    const grid *grid;
    const tile *tile;
    const node *node;
    int z;
    place plane;
    range rows, columns;
} task;

// ---- Global memory

// The last vector overlaps the one before it.
#define COPY_RUN(n, to_space, to, from_space, from, count)                                         \
    if ((count) < LANES) {                                                                         \
        for (int at = 0; at < (count); at++)                                                       \
            (to)[at] = (from)[at];                                                                 \
    } else {                                                                                       \
        for (int next = 0; next < (count); next += LANES) {                                        \
            int at = min(next, (count) - LANES);                                                   \
            *(to_space LANES_TYPE(n) *)((to) + at) =                                               \
                *(from_space const LANES_TYPE(n) *)((from) + at);                                  \
        }                                                                                          \
    }

#define DEFINE_LOAD(n)                                                                             \
    static void load##n(const task *task) {                                                        \
        const grid *grid = task->grid;                                                             \
        long stride = IS_STRIDED(n) ? offset_of(grid, n, 0, 0, 1) : 1;                             \
        range columns = task->columns, run = overlap(columns, 0, size_of(grid, X));                \
        local array##n##_item *plane = plane_in(task->tile, task->node->slot);                     \
        for (int y = task->rows.first; y < task->rows.end; y++) {                                  \
            global const array##n##_item *from =                                                   \
                grid->input##n + offset_of(grid, n, task->plane.index, index_within(grid, Y, y), 0); \
            local array##n##_item *to = plane + spot_of(task->tile, y, run.first);                 \
            for (int x = columns.first; x < run.first; x++)                                        \
                to[x - run.first] = from[index_within(grid, X, x) * stride];                       \
            if (stride == 1) {                                                                     \
                COPY_RUN(n, local, to, global, from + run.first, run.end - run.first)              \
            }                                                                                      \
            for (int x = stride == 1 ? run.end : run.first; x < columns.end; x++)                  \
                to[x - run.first] = from[index_within(grid, X, x) * stride];                       \
        }                                                                                          \
    }
FOR_EACH_INPUT(DEFINE_LOAD)

static void store(const task *task, local const item *plane) {
    range rows = task->tile->owned[Y], columns = task->tile->owned[X];
    global item *output = task->grid->outputs[task->node->array];
    for (int y = rows.first; y < rows.end; y++) {
        global item *to = output + offset_of(task->grid, 0, task->z, y, columns.first);
        local const item *from = plane + spot_of(task->tile, y, columns.first);
        COPY_RUN(0, global, to, local, from, columns.end - columns.first)
    }
}

// ---- Stages

// A plane beyond a reflecting side is computed as its image is, from planes in reverse order.
#define FIND_PLANES(n, start, field)                                                               \
    local const array##n##_item *planes##n[2 * RADIUS_Z + 1];                                      \
    _Pragma("unroll") for (int dz = -RADIUS_Z; dz <= RADIUS_Z; dz++) planes##n[RADIUS_Z + dz] =    \
        plane_in(tile, task->node->sources[n] + (task->plane.is_mirrored ? -dz : dz));

#define READ(reader, n, dz, dy, dx)                                                                \
    *(local const LANES_TYPE(n) *)(planes##n[RADIUS_Z + dz] + at + dy * pitch + dx)

#define DEFINE_SWEEP(stage, field)                                                                 \
    COOP__CALLED void sweep##stage(const task *task, local item *plane, SCALARS_SPACE const scalar_values *restrict scalars) {                          \
        const tile *tile = task->tile;                                                             \
        const grid *grid = task->grid;                                                             \
        FOR_EACH_ARRAY(FIND_PLANES)                                                                \
        range rows = task->rows;                                                                   \
        if (!HAS_RULE(Y, PERIODIC))                                                                \
            rows = overlap(rows, KEPT(field, Y, LOW), size_of(grid, Y) - KEPT(field, Y, HIGH));    \
        long pitch = tile->pitch, end = spot_of(tile, rows.end, tile->held[X].first);              \
        for (long at = spot_of(tile, rows.first, tile->held[X].first); at < end; at += LANES)      \
            *(local LANES_TYPE(0) *)(plane + at) = VALUE##stage(scalars, 0);                          \
    }
FOR_EACH_STAGE(DEFINE_SWEEP)
