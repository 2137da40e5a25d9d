// The GPU shape: where a work-item stands in its group's tile, and what it keeps there.
//
// It has a patch of ROWS x COLUMNS cells in every plane. Each node of the schedule keeps its
// latest planes of that patch in registers, and a ring of planes in local memory for the cells
// that other work-items read. Cells near the tile's sides read past them and come out wrong, so
// the tile's halo is as wide as that spreads.
//
// The host also generates:
//   FOR_EACH_NODE(DO)   DO(node, array, ages, slots, shared), where `shared` has a bit for each
//                       cell of the patch that is in the ring
//   LEAD5, SOURCE5_0    how many planes node 5 is ahead, and the node in which it reads array 0
#include "generated.h"
#include "grid.cl"

#define CELLS (ROWS * COLUMNS)
#define GROUP_SIZE (GROUP_WIDTH * GROUP_HEIGHT)
#define BIT(mask, number) (((mask) >> (number)) & 1)
#define PAIR_COUNTS(mask) ((mask) - (((mask) >> 1) & 0x55555555u))
#define NIBBLE_COUNTS(mask)                                                                        \
    ((PAIR_COUNTS(mask) & 0x33333333u) + ((PAIR_COUNTS(mask) >> 2) & 0x33333333u))
#define BIT_COUNT(mask) /* popcount is no constant expression */                                   \
    ((((NIBBLE_COUNTS(mask) + (NIBBLE_COUNTS(mask) >> 4)) & 0x0f0f0f0fu) * 0x01010101u) >> 24)
#define FOR_EACH_CELL(cell) _Pragma("unroll") for (int cell = 0; cell < CELLS; cell++)

// A bit for each cell of the patch, or for each plane in flight with the newest in bit 0.
typedef struct {
    uint filled, kept[FIELD_COUNT];
} marks;

#define HELD_MEMBER(node, n, ages, slots, shared) array##n##_item held##node[ages][CELLS];
#define AHEAD_MEMBER(n) array##n##_item ahead##n[CELLS];
typedef struct {
    int id;
    int rows[ROWS], columns[COLUMNS]; // within the grid
    int spot;                         // of its first cell within a plane, as if it had no sides
    uint owned;                       // the cells that it stores
    int first_plane, end_plane;       // and in which planes
    marks cells, planes;
    uint mirrored_rows, mirrored_columns, mirrored_planes, pointed_planes;
    int front; // the plane that this turn finishes
    uint turn;
    FOR_EACH_NODE(HELD_MEMBER)
    FOR_EACH_INPUT(AHEAD_MEMBER) // the next turn's plane, which is on its way from memory
} patch;

// Within a slot, each shared cell has a word for every work-item, so no two lanes meet in a bank.
#define RING_MEMBER(node, n, ages, slots, shared)                                                  \
    array##n##_item ring##node[slots][(shared) ? BIT_COUNT(shared) * GROUP_SIZE + 2 * RING_PAD : 1];
typedef struct {
    FOR_EACH_NODE(RING_MEMBER)
} rings;

// ---- Places

// Finds the places of `count` indices from `first`, and marks the cells at each.
COOP__INLINE void locate_along(const grid *grid, patch *own, int axis, const int *corner, int first,
                               int count, int *indices, uint *mirrored) {
#pragma unroll
    for (int number = 0; number < count; number++) {
        uint cells = axis == X ? COLUMN_CELLS << number : ROW_CELLS << number * COLUMNS;
        int index = first + number;
        place found;
        place_of(grid, axis, index, &found);
        indices[number] = found.index;
        *mirrored |= found.is_mirrored ? cells : 0;
        own->cells.filled |= found.is_filled ? cells : 0;
        own->owned &=
            index >= corner[axis] && index < end_of_tile(grid, corner, axis) ? ~0u : ~cells;
#pragma unroll
        for (int field = 0; field < FIELD_COUNT; field++)
            own->cells.kept[field] |= is_kept(grid, field, axis, found.index) ? cells : 0;
    }
}

COOP__INLINE void mark_newest_plane(const grid *grid, patch *own, int plane) {
    place found;
    place_of(grid, Z, plane, &found);
    own->mirrored_planes = own->mirrored_planes << 1 | found.is_mirrored;
    own->planes.filled = own->planes.filled << 1 | found.is_filled;
#pragma unroll
    for (int field = 0; field < FIELD_COUNT; field++)
        own->planes.kept[field] =
            own->planes.kept[field] << 1 | is_kept(grid, field, Z, found.index);
    if (POINTED_FIELDS) {
        global const uint *starts = grid->plane_starts + found.index;
        own->pointed_planes = own->pointed_planes << 1 | (starts[0] != starts[1]);
    }
}

// `own` must be all zeros.
COOP__INLINE void locate_patch(const grid *grid, const int *corner, patch *own) {
    own->id = get_local_id(0);
    own->owned = ~0u;
    int top = RANK < 3 ? 0 : corner[Y] + own->id / GROUP_WIDTH * ROWS - HALO_TOP;
    int left = corner[X] + own->id % GROUP_WIDTH * COLUMNS - HALO_LEFT;
    own->spot = top * size_of(grid, X) + left;
    locate_along(grid, own, Y, corner, top, ROWS, own->rows, &own->mirrored_rows);
    locate_along(grid, own, X, corner, left, COLUMNS, own->columns, &own->mirrored_columns);
    own->first_plane = corner[Z];
    own->end_plane = end_of_tile(grid, corner, Z);
    own->front = corner[Z] - WARM_UP;
    own->turn = 64; // above any age
    for (int lead = 0; lead < MOST_LEAD; lead++)
        mark_newest_plane(grid, own, own->front + lead);
}

// A mask of all cells or none, by the mark of the plane that is `lead` ahead.
COOP__INLINE uint cells_if(uint planes, int lead) {
    return BIT(planes, MOST_LEAD - lead) ? ~0u : 0;
}

// ---- Reading nodes

// Rounds down, also below zero.
COOP__INLINE int patches_to(int index, int side) {
    return (index + LARGEST_RADIUS * side) / side - LARGEST_RADIUS;
}

// A cell beyond a reflecting side is computed as its image is, from neighbours in reverse order.
#define EITHER_WAY(type, axis, move, mirrored, forwards, backwards)                                \
    type value = forwards;                                                                         \
    if (is_careful && HAS_MIRROR(axis) && move != 0) {                                             \
        type image = backwards;                                                                    \
        value = BIT(mirrored, cell) ? image : value;                                               \
    }                                                                                              \
    return value

#define READER const patch *own, COOP_LOCAL rings *shared_planes, bool is_careful, int cell
#define AS_READER own, shared_planes, is_careful, cell

#define DEFINE_NODE(node, n, ages, slots, shared)                                                  \
    COOP__INLINE COOP_LOCAL array##n##_item *in_ring##node(                                        \
        const patch *own, COOP_LOCAL rings *shared_planes, int age, int cell) {                    \
        int rank = BIT_COUNT(shared & ((1u << cell) - 1));                                         \
        return shared_planes->ring##node[(own->turn - age) % slots] + own->id + RING_PAD +         \
               rank * GROUP_SIZE;                                                                  \
    }                                                                                              \
                                                                                                   \
    COOP__INLINE void push##node(patch *own, COOP_LOCAL rings *shared_planes,                      \
                                 const array##n##_item *plane) {                                   \
        FOR_EACH_CELL (cell) {                                                                     \
            _Pragma("unroll") for (int age = ages - 1; age > 0; age--)                             \
                own->held##node[age][cell] = own->held##node[age - 1][cell];                       \
            own->held##node[0][cell] = plane[cell];                                                \
            if (BIT(shared, cell))                                                                 \
                *in_ring##node(own, shared_planes, 0, cell) = plane[cell];                         \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    COOP__INLINE array##n##_item peek##node(READER, int age, int dy, int dx) {                     \
        int row = cell / COLUMNS + dy, column = cell % COLUMNS + dx;                               \
        int down = patches_to(row, ROWS), across = patches_to(column, COLUMNS);                    \
        int theirs = (row - down * ROWS) * COLUMNS + column - across * COLUMNS;                    \
        if (down == 0 && across == 0)                                                              \
            return own->held##node[age][theirs];                                                   \
        return in_ring##node(own, shared_planes, age, theirs)[down * GROUP_WIDTH + across];        \
    }                                                                                              \
                                                                                                   \
    COOP__INLINE array##n##_item in_row##node(READER, int age, int dy, int dx) {                   \
        EITHER_WAY(array##n##_item, X, dx, own->mirrored_columns,                                  \
                   peek##node(AS_READER, age, dy, dx), peek##node(AS_READER, age, dy, -dx));       \
    }                                                                                              \
                                                                                                   \
    COOP__INLINE array##n##_item in_plane##node(READER, int age, int dy, int dx) {                 \
        EITHER_WAY(array##n##_item, Y, dy, own->mirrored_rows,                                     \
                   in_row##node(AS_READER, age, dy, dx), in_row##node(AS_READER, age, -dy, dx));   \
    }                                                                                              \
                                                                                                   \
    /* For a reader that is `lead` planes ahead. */                                                \
    COOP__INLINE array##n##_item read##node(READER, int lead, int dz, int dy, int dx) {            \
        EITHER_WAY(array##n##_item, Z, dz, cells_if(own->mirrored_planes, lead),                   \
                   in_plane##node(AS_READER, LEAD##node - lead - dz, dy, dx),                      \
                   in_plane##node(AS_READER, LEAD##node - lead + dz, dy, dx));                     \
    }
FOR_EACH_NODE(DEFINE_NODE)

#define READ(reader, n, dz, dy, dx)                                                                \
    COOP__JOIN(read, SOURCE##reader##_##n)(AS_READER, LEAD##reader, dz, dy, dx)

#include "patch_stream.cl"
