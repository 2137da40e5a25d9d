// The CPU shape: one work-item streams a tile's planes through a single ring, which stays in its
// core's cache. That is larger than the local memory of some runtimes, so the ring is in a buffer.
// The schedule comes as a table, so one build serves every depth.
//
// A plane's rows lie end to end, and a stage sweeps them as one run of vectors. Cells near the
// tile's sides read past them and come out wrong, so the tile's halo is as wide as that spreads.
#include "generated.h"
#include "grid.cl"

// One of the schedule's nodes. A slot is counted from the ring's cursor, which moves on each turn.
typedef struct {
    int array, stage, step, ends_step; // `stage` is -1 for a load
    int is_read;                       // by a later node
    int margins[3][2];
    int slot;                               // for its new plane
    int sources[INPUT_COUNT + FIELD_COUNT]; // the slot of that same plane in each array it reads
} node;

typedef struct {
    int first, end;
} range;

typedef struct {
    range owned[3], held[3];
    int pitch, slot_bytes, slots, cursor;
    int next_loaded, next_stored; // planes
    bool is_like_grid;            // a plane's cells lie as they do in the arrays
    global uchar *ring;
    global void *planes[MOST_SLOTS]; // in the ring, or where that saves a copy, in an array
} tile;

// A node's work in one turn.
typedef struct {
    const grid *grid;
    const tile *tile;
    const node *node;
    int z;
    place plane;
    range rows, columns;
} task;

#define LANES_TYPE(n) unaligned##n##_lanes
#define DEFINE_LANES_TYPE(n, start, field)                                                         \
    typedef array##n##_lanes __attribute__((aligned(sizeof(array##n##_item)))) LANES_TYPE(n);
FOR_EACH_ARRAY(DEFINE_LANES_TYPE)

// ---- The tile

COOP__INLINE bool holds(range range, int index) {
    return index >= range.first && index < range.end;
}

COOP__INLINE range overlap(range a, int first, int end) {
    range common = {clamp(first, a.first, a.end), clamp(end, a.first, a.end)};
    return common;
}

// The indices that a node needs along an axis. Beyond a side that does not wrap around, the cells
// that are read are set directly, so no others are needed.
COOP__INLINE range needed_along(const grid *grid, const tile *tile, int axis, const int *margins) {
    range needed = {tile->owned[axis].first - margins[LOW], tile->owned[axis].end + margins[HIGH]};
    if (axis == Z || HAS_RULE(axis, PERIODIC))
        return needed;
    int below = RULE(axis, LOW) == FIXED ? 0 : RADIUS(axis);
    int above = RULE(axis, HIGH) == FIXED ? 0 : RADIUS(axis);
    return overlap(needed, -below, size_of(grid, axis) + above);
}

COOP__INLINE int slot_at(const tile *tile, int from_cursor) {
    int slot = tile->cursor + from_cursor;
    return slot + (slot < 0 ? tile->slots : slot >= tile->slots ? -tile->slots : 0);
}

COOP__INLINE global void *plane_in(const tile *tile, int from_cursor) {
    return tile->planes[slot_at(tile, from_cursor)];
}

// Where a plane keeps a cell, in items.
COOP__INLINE int spot_of(const tile *tile, int y, int x) {
    return (y - tile->held[Y].first) * tile->pitch + (x - tile->held[X].first);
}

// ---- Copies

// The last vector overlaps the one before it.
#define DEFINE_COPY(n)                                                                             \
    COOP__INLINE void copy_run##n(global array##n##_item *to, global const array##n##_item *from,  \
                                  long count) {                                                    \
        long last = count - LANES;                                                                 \
        if (last < 0) {                                                                            \
            _Pragma("nounroll") for (long at = 0; at < count; at++) to[at] = from[at];             \
            return;                                                                                \
        }                                                                                          \
        _Pragma("nounroll") for (long at = 0; at < last; at += LANES) *                            \
            (global LANES_TYPE(n) *)(to + at) = *(global const LANES_TYPE(n) *)(from + at);        \
        *(global LANES_TYPE(n) *)(to + last) = *(global const LANES_TYPE(n) *)(from + last);       \
    }
FOR_EACH_INPUT(DEFINE_COPY)

#define DEFINE_LOAD(n)                                                                             \
    static void load##n(const task *task, global array##n##_item *plane) {                         \
        const grid *grid = task->grid;                                                             \
        long stride = offset_of(grid, n, 0, 0, 1);                                                 \
        range columns = task->columns, run = overlap(columns, 0, size_of(grid, X));                \
        for (int y = task->rows.first; y < task->rows.end; y++) {                                  \
            long row = offset_of(grid, n, task->plane.index, index_within(grid, Y, y), 0);         \
            global const array##n##_item *from = grid->input##n + row;                             \
            global array##n##_item *to = plane + spot_of(task->tile, y, run.first);                \
            for (int x = columns.first; x < run.first; x++)                                        \
                to[x - run.first] = from[index_within(grid, X, x) * stride];                       \
            if (stride == 1)                                                                       \
                copy_run##n(to, from + run.first, run.end - run.first);                            \
            for (int x = stride == 1 ? run.end : run.first; x < columns.end; x++)                  \
                to[x - run.first] = from[index_within(grid, X, x) * stride];                       \
        }                                                                                          \
    }
FOR_EACH_INPUT(DEFINE_LOAD)

static void store(const task *task, global const item *plane) {
    range rows = task->tile->owned[Y], columns = task->tile->owned[X];
    global item *output = task->grid->outputs[task->node->array];
    for (int y = rows.first; y < rows.end; y++) {
        copy_run0(output + offset_of(task->grid, 0, task->z, y, columns.first),
                  plane + spot_of(task->tile, y, columns.first), columns.end - columns.first);
    }
}

#include "plane_sweeps.cl"
#include "plane_sides.cl"
#include "plane_stream.cl"
