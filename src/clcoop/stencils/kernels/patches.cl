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
// Where it can, the first tile begins on the first row. Not so the first column, which would part
// each tile's stores from the memory's sectors.
#define SHIFT_DOWN (HAS_RULE(Y, PERIODIC) ? 0 : HALO_TOP)
#define ROWS_ABOVE (HALO_TOP - SHIFT_DOWN)
#define BIT(mask, number) (((mask) >> (number)) & 1)
#define PAIR_COUNTS(mask) ((mask) - (((mask) >> 1) & 0x55555555u))
#define NIBBLE_COUNTS(mask)                                                                        \
    ((PAIR_COUNTS(mask) & 0x33333333u) + ((PAIR_COUNTS(mask) >> 2) & 0x33333333u))
#define BIT_COUNT(mask) /* popcount is no constant expression */                                   \
    ((((NIBBLE_COUNTS(mask) + (NIBBLE_COUNTS(mask) >> 4)) & 0x0f0f0f0fu) * 0x01010101u) >> 24)
#define FOR_EACH_CELL(cell) _Pragma("unroll") for (int cell = 0; cell < CELLS; cell++)

#define HELD_MEMBER(node, n, ages, slots, shared) array##n##_item held##node[ages][CELLS];
#define AHEAD_MEMBER(n) array##n##_item ahead##n[CELLS];
typedef struct {
    int id;
    int top, left;                    // of its first cell, which may lie beyond the grid
    int rows[ROWS], columns[COLUMNS]; // within the grid
    uint owned;                       // a bit for each cell that it stores
    int first_plane, end_plane;       // and in which planes
    int front;                        // the plane that this turn finishes
    uint turn;
    FOR_EACH_NODE(HELD_MEMBER)
    FOR_EACH_INPUT(AHEAD_MEMBER) // the next turn's plane, which is on its way from memory
} patch;

// Where lanes shuffle, only whole rows of a patch are shared, and each lies in one piece. A slot
// has such a piece, or else a cell, for every work-item in turn, so no two lanes meet in a bank.
#define PIECE (SHUFFLES ? COLUMNS : 1)
#define RING_MEMBER(node, n, ages, slots, shared)                                                  \
    array##n##_item                                                                                \
        ring##node[slots][(shared) ? BIT_COUNT(shared) * GROUP_SIZE + 2 * RING_PAD * PIECE : 1]    \
        __attribute__((aligned(PIECE * sizeof(array##n##_item))));
typedef struct {
    FOR_EACH_NODE(RING_MEMBER)
} rings;

// ---- Places

// Finds the places of `count` indices from `first`, and which cells at each are the tile's own. A
// side that does not wrap around needs no halo, so the tiles there own all up to it.
COOP__INLINE void locate_along(const grid *grid, patch *own, int axis, int corner, int first,
                               int count, int *indices) {
    int tile = grid->job->tile[axis];
    int shift = axis == Y ? SHIFT_DOWN : 0, start = corner == 0 ? 0 : corner + shift;
    int end =
        corner == (grid->job->tiles[axis] - 1) * tile ? size_of(grid, axis) : corner + shift + tile;
#pragma unroll
    for (int number = 0; number < count; number++) {
        uint cells = axis == X ? COLUMN_CELLS << number : ROW_CELLS << number * COLUMNS;
        int index = first + number;
        indices[number] = index_within(grid, axis, index);
        own->owned &= index >= start && index < end ? ~0u : ~cells;
    }
}

COOP__INLINE void locate_patch(const grid *grid, const int *corner, patch *own) {
    own->id = get_local_id(0);
    own->owned = ~0u;
    own->top = RANK < 3 ? 0 : corner[Y] + own->id / GROUP_WIDTH * ROWS - ROWS_ABOVE;
    own->left = corner[X] + own->id % GROUP_WIDTH * COLUMNS - HALO_LEFT;
    locate_along(grid, own, Y, corner[Y], own->top, ROWS, own->rows);
    locate_along(grid, own, X, corner[X], own->left, COLUMNS, own->columns);
    own->first_plane = corner[Z];
    own->end_plane = end_of_tile(grid, corner, Z);
    own->front = corner[Z] - WARM_UP;
    if (!HAS_RULE(Z, PERIODIC)) // nothing is read of the planes before the first
        own->front = max(own->front, -MOST_LEAD);
    own->turn = 64; // above any age
}

#include "patch_sides.cl"

// ---- Reading nodes

// For one cell of the patch, in the plane that is `lead` ahead.
#define READER                                                                                     \
    const grid *grid, const patch *own, COOP_LOCAL rings *shared_planes, bool is_careful,          \
        int cell, int lead
#define AS_READER grid, own, shared_planes, is_careful, cell, lead

// Gives `read`, an expression in `move`. Where that passes a side, it gives what stands for it.
#define READ_ALONG(n, axis, wanted, read)                                                          \
    int move = wanted, side = move < 0 ? LOW : HIGH;                                               \
    array##n##_item value = read;                                                                  \
    if (wanted == 0 || !heeds(is_careful, axis) || !has_stand_ins(axis, side))                     \
        return value;                                                                              \
    _Pragma("unroll") for (int further = 0; further < RADIUS(axis); further += PATCH_SIDE(axis)) { \
        int distance = least_distance(axis, side, cell) + further;                                 \
        if (distance >= (side == LOW ? -wanted : wanted) || distance >= SHORT_LENGTH(axis))        \
            continue;                                                                              \
        move = folded(axis, side, distance, wanted);                                               \
        bool is_filled = RULE(axis, side) == CONSTANT && n < FIELD_COUNT;                          \
        array##n##_item stand_in = is_filled ? (array##n##_item)fill_of(grid, n) : read;           \
        value = distance_to(grid, own, axis, side, cell, lead) == distance ? stand_in : value;     \
    }                                                                                              \
    return value

// From the work-item `across` further along the row, which is in the same wave.
#if SHUFFLES
#define SHUFFLED(value, across) as_float(coop__lane_shuffle_by(as_uint((float)(value)), across))
#else
#define SHUFFLED(value, across) (value)
#endif

#define DEFINE_NODE(node, n, ages, slots, shared)                                                  \
    /* A cell of the work-item that is `further` on. */                                            \
    COOP__INLINE COOP_LOCAL array##n##_item *in_ring##node(                                        \
        const patch *own, COOP_LOCAL rings *shared_planes, int age, int cell, int further) {       \
        int rank = BIT_COUNT(shared & ((1u << cell) - 1));                                         \
        int piece = rank / PIECE * GROUP_SIZE + RING_PAD + further;                                \
        return shared_planes->ring##node[(own->turn - age) % slots] + own->id * PIECE +            \
               piece * PIECE + rank % PIECE;                                                       \
    }                                                                                              \
                                                                                                   \
    COOP__INLINE void push##node(patch *own, COOP_LOCAL rings *shared_planes,                      \
                                 const array##n##_item *plane) {                                   \
        FOR_EACH_CELL (cell) {                                                                     \
            _Pragma("unroll") for (int age = ages - 1; age > 0; age--)                             \
                own->held##node[age][cell] = own->held##node[age - 1][cell];                       \
            own->held##node[0][cell] = plane[cell];                                                \
            if (BIT(shared, cell))                                                                 \
                *in_ring##node(own, shared_planes, 0, cell, 0) = plane[cell];                      \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    COOP__INLINE array##n##_item peek##node(READER, int age, int dy, int dx) {                     \
        int row = cell / COLUMNS + dy, column = cell % COLUMNS + dx;                               \
        int down = floor_divide(row, ROWS), across = floor_divide(column, COLUMNS);                \
        int theirs = modulo(row, ROWS) * COLUMNS + modulo(column, COLUMNS);                        \
        if (down == 0 && across == 0)                                                              \
            return own->held##node[age][theirs];                                                   \
        if (down == 0 && SHUFFLES)                                                                 \
            return SHUFFLED(own->held##node[age][theirs], across);                                 \
        return *in_ring##node(own, shared_planes, age, theirs, down * GROUP_WIDTH + across);       \
    }                                                                                              \
                                                                                                   \
    COOP__INLINE array##n##_item in_row##node(READER, int age, int dy, int dx) {                   \
        READ_ALONG(n, X, dx, peek##node(AS_READER, age, dy, move));                                \
    }                                                                                              \
                                                                                                   \
    COOP__INLINE array##n##_item in_plane##node(READER, int age, int dy, int dx) {                 \
        READ_ALONG(n, Y, dy, in_row##node(AS_READER, age, move, dx));                              \
    }                                                                                              \
                                                                                                   \
    COOP__INLINE array##n##_item read##node(READER, int dz, int dy, int dx) {                      \
        READ_ALONG(n, Z, dz, in_plane##node(AS_READER, LEAD##node - lead - move, dy, dx));         \
    }
FOR_EACH_NODE(DEFINE_NODE)

#define READ(reader, n, dz, dy, dx) COOP__JOIN(read, SOURCE##reader##_##n)(AS_READER, dz, dy, dx)

#include "patch_stream.cl"
