// What all of a stencil's kernels share: their arguments, the boundaries, and sources and probes.
//
// A grid has planes, rows and columns. A 2D one has one row a plane, and a 1D one a single plane.
// Arrays are numbered: the fields, the coefficients, and then the fields' new values.
//
// The host generates, beside the settings in capitals:
//   item, coordinate                the types of a field's cell, and of an index along an axis
//   array0_item, array0_lanes       one cell of each array, and LANES of them
//   scalar_values                   the function's scalars
//   STAGE0(result, scalars, reader) each stage's arithmetic, on READ(reader, array, dz, dy, dx)
//   FOR_EACH_INPUT(DO)              DO(array)
//   FOR_EACH_FIELD(DO)              DO(field)
//   FOR_EACH_ARRAY(DO)              DO(array, its member of `grid`, its field or -1)
//   FOR_EACH_STAGE(DO)              DO(stage, field)
//   FOR_EACH_MOVE(DO)               DO(field, the field whose old values it just takes)
//   PLUS(a, b)                      the sum of two items
//   KEPT(field, axis, side)         how many cells at that side keep their values
#include <clcoop/platform.h>

#pragma clang diagnostic ignored "-Wconstant-logical-operand"
#pragma clang diagnostic ignored "-Wunused-function"

enum { Z, Y, X };
enum { LOW, HIGH };
enum { FIXED, PERIODIC, CONSTANT, EDGE, REFLECT, SYMMETRIC };

#define RULE(axis, side) ((RULES >> 4 * (2 * (axis) + (side))) & 15)
#define RADIUS(axis) ((axis) == Z ? RADIUS_Z : (axis) == Y ? RADIUS_Y : RADIUS_X)
#define HAS_RULE(axis, rule) (RULE(axis, LOW) == (rule) || RULE(axis, HIGH) == (rule))
#define HAS_MIRROR(axis) (HAS_RULE(axis, REFLECT) || HAS_RULE(axis, SYMMETRIC))
#define HAS_FILL (HAS_RULE(Z, CONSTANT) || HAS_RULE(Y, CONSTANT) || HAS_RULE(X, CONSTANT))
#define HAS_POINTS(field) ((POINTED_FIELDS >> (field)) & 1)
#define IS_STRIDED(array) ((STRIDED_INPUTS >> (array)) & 1)
#define IS_FIELD(array) ((array) < FIELD_COUNT || (array) >= INPUT_COUNT)
#define NEW(field) (INPUT_COUNT + (field))

// ---- Arguments

typedef struct {
    long first_step, steps; // of this launch
    long size[3];
    long tile[3], tiles[3];
    long offsets[INPUT_COUNT + FIELD_COUNT];        // in items, as the strides are
    long strides[INPUT_COUNT - FIELD_COUNT + 1][3]; // of the coefficients; C has no empty arrays
    item fills[(FIELD_COUNT * sizeof(item) + 7) / 8 * 8 / sizeof(item)];
} job;

// Sorted by cell, with a cell's sources before its probes.
typedef struct {
    long cell[3];
    long first, stride; // of its values, from step to step
    int field, is_probe;
} point;

#if SCALARS_ARE_BUFFERED // there are too many for a kernel's arguments
#define SCALARS_SPACE constant
#define SCALARS_PARAMETER constant const scalar_values *scalars
#define SCALARS_ADDRESS scalars
#else
#define SCALARS_SPACE
#define SCALARS_PARAMETER const scalar_values scalars
#define SCALARS_ADDRESS &scalars
#endif

#define INPUT_PARAMETER(n) , global const array##n##_item *RESTRICT input##n
#define OUTPUT_PARAMETER(n) , global item *output##n
#define PARAMETERS                                                                                 \
    const job given, SCALARS_PARAMETER, global const point *points,                                \
        global const uint *plane_starts, global const item *amounts,                               \
        global item *records FOR_EACH_INPUT(INPUT_PARAMETER) FOR_EACH_FIELD(OUTPUT_PARAMETER)

#define INPUT_MEMBER(n) global const array##n##_item *input##n;
typedef struct {
    const job *job;
    SCALARS_SPACE const scalar_values *scalars;
    global const point *points;
    global const uint *plane_starts; // each plane's first point
    global const item *amounts;      // of the sources
    global item *records;            // of the probes
    FOR_EACH_INPUT(INPUT_MEMBER)
    global item *outputs[FIELD_COUNT];
} grid;

#define INPUT_START(n) input##n + given.offsets[n],
#define OUTPUT_START(n) output##n + given.offsets[NEW(n)],
// clang-format off
#define GRID_OF_PARAMETERS                                                                         \
    {&given, SCALARS_ADDRESS, points, plane_starts, amounts, records,                              \
     FOR_EACH_INPUT(INPUT_START) {FOR_EACH_FIELD(OUTPUT_START)}}
// clang-format on

COOP__INLINE coordinate size_of(const grid *grid, int axis) {
    bool is_lacking = (axis == Y && RANK < 3) || (axis == Z && RANK < 2);
    return is_lacking ? 1 : (coordinate)grid->job->size[axis];
}

// Rounds down, also below zero.
COOP__INLINE int floor_divide(int number, int divisor) {
    return (number - (number < 0 ? divisor - 1 : 0)) / divisor;
}

COOP__INLINE int modulo(int number, int divisor) {
    return number - floor_divide(number, divisor) * divisor;
}

// Where an array keeps a cell of the grid, in items. A field's rows are multiples of PITCH_ITEMS.
COOP__INLINE long offset_of(const grid *grid, int array, coordinate z, coordinate y, coordinate x) {
    if (array < INPUT_COUNT && IS_STRIDED(array)) {
        const long *strides = grid->job->strides[array < FIELD_COUNT ? 0 : array - FIELD_COUNT];
        return z * strides[Z] + y * strides[Y] + x * strides[X];
    }
    coordinate pitch = size_of(grid, X);
    if (PITCH_ITEMS > 1 && IS_FIELD(array))
        pitch = (pitch + PITCH_ITEMS - 1) & -PITCH_ITEMS;
    return (long)z * (size_of(grid, Y) * pitch) + (y * pitch + x);
}

// Whether the host has given a field the memory of the one whose values it takes.
#define CASE_OF_MOVE(taker, source)                                                                \
    if (field == taker)                                                                            \
        return grid->outputs[taker] == grid->input##source;
COOP__INLINE bool is_in_place(const grid *grid, int field) {
    FOR_EACH_MOVE(CASE_OF_MOVE)
    return false;
}

// ---- Boundaries

// The cell of the grid that an index stands for.
typedef struct {
    coordinate index;
    bool is_filled;   // it lies beyond a constant side, and `index` is the nearest cell
    bool is_mirrored; // it has the cell's neighbours in reverse order
} place;

COOP__INLINE void place_of(const grid *grid, int axis, coordinate index, place *found) {
    coordinate size = size_of(grid, axis);
    found->is_filled = found->is_mirrored = false;
    while (index < 0 || index >= size) {
        int rule = index < 0 ? RULE(axis, LOW) : RULE(axis, HIGH), gap = rule == SYMMETRIC;
        if (rule == PERIODIC) {
            index += index < 0 ? size : -size;
        } else if (rule == SYMMETRIC || (rule == REFLECT && size > 1)) {
            index = index < 0 ? -index - gap : (size - 1) - (index - size + 1) + gap;
            found->is_mirrored = !found->is_mirrored;
        } else {
            index = index < 0 ? 0 : size - 1;
            found->is_filled = rule == CONSTANT;
        }
    }
    found->index = index;
}

COOP__INLINE coordinate index_within(const grid *grid, int axis, coordinate index) {
    place found;
    place_of(grid, axis, index, &found);
    return found.index;
}

// Whether a field keeps its value at this index of the grid.
COOP__INLINE bool is_kept(const grid *grid, int field, int axis, coordinate index) {
    return HAS_RULE(axis, FIXED) && (index < KEPT(field, axis, LOW) ||
                                     index >= size_of(grid, axis) - KEPT(field, axis, HIGH));
}

// ---- Sources and probes

// A cell's value once a point there has had its turn. Tiles overlap, and only one may record.
COOP__INLINE item after_point(const grid *grid, global const point *point, int step, item value,
                              bool may_record) {
    long offset = point->first + (grid->job->first_step + step) * point->stride;
    if (!point->is_probe)
        return PLUS(value, grid->amounts[offset]);
    if (may_record)
        grid->records[offset] = value;
    return value;
}

// ---- Tiles

// The first cell of a tile along each axis. Neighbours along a row run together.
COOP__INLINE void find_tile(const grid *grid, uint number, coordinate *corner) {
    const job *job = grid->job;
    uint across = job->tiles[X], down = job->tiles[Y];
    corner[X] = (coordinate)(number % across * job->tile[X]);
    corner[Y] = (coordinate)(number / across % down * job->tile[Y]);
    corner[Z] = (coordinate)(number / across / down * job->tile[Z]);
}

COOP__INLINE coordinate end_of_tile(const grid *grid, const coordinate *corner, int axis) {
    return corner[axis] +
           min((coordinate)grid->job->tile[axis], size_of(grid, axis) - corner[axis]);
}
