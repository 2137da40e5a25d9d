// One step, with a work-item for each cell and nothing kept on the chip. It suits any stencil.
#include "generated.h"
#include "grid.cl"

// What the indices around a cell's stand for, along each axis.
typedef struct {
    place places[3][2 * LARGEST_RADIUS + 1];
} neighbourhood;

#define AROUND(axis, move) around->places[axis][LARGEST_RADIUS + (move)]

COOP__INLINE void look_along(const grid *grid, int axis, coordinate index, neighbourhood *around) {
    // A cell that would read beyond a fixed side keeps its value, and reads nothing.
    bool is_inside = (RULE(axis, LOW) == FIXED || index >= RADIUS(axis)) &&
                     (RULE(axis, HIGH) == FIXED || index < size_of(grid, axis) - RADIUS(axis));
#pragma unroll
    for (int move = -RADIUS(axis); move <= RADIUS(axis); move++)
        AROUND(axis, move) = (place){index + move, false, false};
    if (is_inside)
        return;
#pragma unroll
    for (int move = -RADIUS(axis); move <= RADIUS(axis); move++)
        place_of(grid, axis, index + move, &AROUND(axis, move));
}

#define DEFINE_READ(n, start, field)                                                               \
    COOP__INLINE array##n##_item read##n(const grid *grid, const neighbourhood *around, int dz,    \
                                         int dy, int dx) {                                         \
        const place *z = &AROUND(Z, dz), *y = &AROUND(Y, dy), *x = &AROUND(X, dx);                 \
        global const array##n##_item *row =                                                        \
            grid->start + offset_of(grid, n, z->index, y->index, 0);                               \
        array##n##_item value = row[offset_of(grid, n, 0, 0, x->index)];                           \
        if (HAS_FILL && field >= 0 && (z->is_filled || y->is_filled || x->is_filled))              \
            value = grid->job->fills[field < 0 ? 0 : field];                                       \
        return value;                                                                              \
    }
FOR_EACH_ARRAY(DEFINE_READ)

#define READ(reader, n, dz, dy, dx) read##n(grid, around, dz, dy, dx)
#define RUN_STAGE(stage, field)                                                                    \
    if (stage >= first_stage && stage < end_stage && !is_in_place(grid, field)) {                  \
        item value;                                                                                \
        if (is_kept(grid, field, Z, z) || is_kept(grid, field, Y, y) ||                            \
            is_kept(grid, field, X, x))                                                            \
            value = grid->input##field[offset_of(grid, field, z, y, x)];                           \
        else                                                                                       \
            STAGE##stage(value, grid->scalars, 0);                                                 \
        grid->outputs[field][offset_of(grid, field, z, y, x)] = value;                             \
    }

// Of the stages from `first_stage` up to `end_stage`, none reads another's new values.
COOP__INLINE void step_cell(const grid *grid, coordinate z, coordinate y, coordinate x,
                            int first_stage, int end_stage) {
    neighbourhood cells, *around = &cells;
    look_along(grid, Z, z, around);
    look_along(grid, Y, y, around);
    look_along(grid, X, x, around);
    FOR_EACH_STAGE(RUN_STAGE)
}

// The cells within so many of each side, which may be all. They are numbered: those of the outer
// planes, those in the outer rows of other planes, and then those at the ends of other rows.
typedef struct {
    long firsts[4]; // of the three parts, and their end
    long thickness[3][2];
} shell;

COOP__INLINE void find_cell(const grid *grid, const shell *shell, coordinate number,
                            coordinate *cell) {
    int part = (number >= shell->firsts[Y]) + (number >= shell->firsts[X]);
    number -= part == Z ? 0 : part == Y ? shell->firsts[Y] : shell->firsts[X];
#pragma unroll
    for (int axis = X; axis >= Z; axis--) {
        coordinate low = shell->thickness[axis][LOW], outer = low + shell->thickness[axis][HIGH];
        coordinate inner = size_of(grid, axis) - outer;
        coordinate count = axis > part ? outer + inner : axis == part ? outer : inner;
        coordinate index = axis == Z ? number : number % count;
        number /= count;
        cell[axis] = index + (axis < part ? low : axis == part && index >= low ? inner : 0);
    }
}

kernel void step_cells(PARAMETERS, const shell shell, int first_stage, int end_stage) {
    const grid grid = GRID_OF_PARAMETERS;
    if (get_global_id(0) >= (size_t)shell.firsts[3])
        return;
    coordinate cell[3];
    find_cell(&grid, &shell, get_global_id(0), cell);
    step_cell(&grid, cell[Z], cell[Y], cell[X], first_stage, end_stage);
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
