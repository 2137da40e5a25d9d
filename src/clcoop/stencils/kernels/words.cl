// One step on a GPU. A work-item takes a word of LANES cells from plane to plane. It keeps that
// word of the planes around in registers, and reads other neighbours through the cache.
//
// All words are aligned, whatever the grid's sides, since the arrays are seen as flat. A work-item
// strides by the whole words nearest to a row and to a plane, which shears the grid by SKEW_Y
// cells from row to row and SKEW_Z from plane to plane, and each read undoes that.
//
// Reads run on past the sides. Cells that keep their values are set here, and cells.cl then sets
// those near other sides, and the outer planes.
//
// The host also generates, for each array:
//   LOWEST0, HIGHEST0   the planes around a word that stay in registers
#include "generated.h"
#include "grid.cl"

#define FOR_EACH_LANE(lane) _Pragma("unroll") for (int lane = 0; lane < LANES; lane++)

typedef struct {
    int row_items, plane_items; // whole words
    int first_plane, end_plane; // in which all reads are within the arrays
    int tile_planes, tiles_across, tiles_down;
} sheared_grid;

#define DEFINE_WORD(n, start, field)                                                               \
    typedef union {                                                                                \
        array##n##_lanes lanes;                                                                    \
        array##n##_item items[LANES];                                                              \
    } word##n;
FOR_EACH_ARRAY(DEFINE_WORD)

#define HELD_MEMBER(n, start, field) word##n held##n[HIGHEST##n - LOWEST##n + 1];
typedef struct {
    int row_items, plane_items;
    long offset; // of the word, in each dense array
    int cell[3]; // its first
    FOR_EACH_ARRAY(HELD_MEMBER)
} column;

// To the cell that lies a few items on in memory, or back.
COOP__INLINE void move_on(const grid *grid, const int *from, int items, int *to) {
    int carry = items;
#pragma unroll
    for (int axis = X; axis >= Z; axis--) {
        int index = from[axis] + carry, size = size_of(grid, axis);
        carry = axis == Z ? 0 : items < 0 ? -(index < 0) : index >= size;
        to[axis] = index - carry * size;
    }
}

// A word never leaves its row unless the grid is sheared.
COOP__INLINE void find_lane(const grid *grid, const column *own, int lane, int *cell) {
    cell[Z] = own->cell[Z], cell[Y] = own->cell[Y], cell[X] = own->cell[X] + lane;
    if (SKEW_Y != 0 || SKEW_Z != 0)
        move_on(grid, own->cell, lane, cell);
}

COOP__INLINE long strided_offset(const grid *grid, const column *own, int array, int lane, int dz,
                                 int dy, int dx) {
    int cell[3];
    find_lane(grid, own, lane, cell);
    return offset_of(grid, array, clamp(cell[Z] + dz, 0, size_of(grid, Z) - 1),
                     clamp(cell[Y] + dy, 0, size_of(grid, Y) - 1),
                     clamp(cell[X] + dx, 0, size_of(grid, X) - 1));
}

#define DEFINE_READS(n, start, field)                                                              \
    COOP__INLINE void load##n(const grid *grid, const column *own, int dz, int dy, int words,      \
                              word##n *word) {                                                     \
        global const array##n##_item *first =                                                      \
            grid->start + own->offset + (long)dz * own->plane_items + dy * own->row_items;         \
        if (sizeof(array##n##_item) == sizeof(item))                                               \
            word->lanes = ((global const array##n##_lanes *)first)[words];                         \
        else                                                                                       \
            FOR_EACH_LANE(lane) word->items[lane] = first[words * LANES + lane];                   \
    }                                                                                              \
                                                                                                   \
    /* Of the planes that are held, those from `first` up to `end`. */                             \
    COOP__INLINE void hold##n(const grid *grid, column *own, int first, int end) {                 \
        _Pragma("unroll") for (int dz = LOWEST##n; dz <= HIGHEST##n; dz++) {                       \
            if (dz >= first && dz < end && !IS_STRIDED(n))                                         \
                load##n(grid, own, dz, 0, 0, &own->held##n[dz - LOWEST##n]);                       \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    COOP__INLINE void fetch##n(const grid *grid, const column *own, int dz, int dy, int words,     \
                               word##n *word) {                                                    \
        if (dy == 0 && words == 0 && dz >= LOWEST##n && dz <= HIGHEST##n)                          \
            word->lanes = own->held##n[dz - LOWEST##n].lanes;                                      \
        else                                                                                       \
            load##n(grid, own, dz, dy, words, word);                                               \
    }                                                                                              \
                                                                                                   \
    COOP__INLINE array##n##_lanes read##n(const grid *grid, const column *own, int dz, int dy,     \
                                          int dx) {                                                \
        word##n read, two[2];                                                                      \
        if (IS_STRIDED(n)) {                                                                       \
            FOR_EACH_LANE(lane)                                                                    \
            read.items[lane] = grid->start[strided_offset(grid, own, n, lane, dz, dy, dx)];        \
            return read.lanes;                                                                     \
        }                                                                                          \
        int items = dx + dy * SKEW_Y + dz * SKEW_Z, shift = modulo(items, LANES);                  \
        fetch##n(grid, own, dz, dy, floor_divide(items, LANES), &two[0]);                          \
        if (shift != 0)                                                                            \
            fetch##n(grid, own, dz, dy, floor_divide(items, LANES) + 1, &two[1]);                  \
        FOR_EACH_LANE(lane)                                                                        \
        read.items[lane] = two[(shift + lane) / LANES].items[(shift + lane) % LANES];              \
        return read.lanes;                                                                         \
    }
FOR_EACH_ARRAY(DEFINE_READS)

#define READ(reader, n, dz, dy, dx) read##n(grid, own, dz, dy, dx)

COOP__INLINE void keep_sides(const grid *grid, const column *own, int field, array0_lanes old_lanes,
                             word0 *new) {
    word0 old = {old_lanes};
    FOR_EACH_LANE(lane) {
        int cell[3];
        find_lane(grid, own, lane, cell);
        bool keeps = is_kept(grid, field, Y, cell[Y]) | is_kept(grid, field, X, cell[X]);
        new->items[lane] = keeps ? old.items[lane] : new->items[lane];
    }
}

#define HOLD_OLDER(n, start, field) hold##n(&grid, &own, LOWEST##n, HIGHEST##n);
#define HOLD_NEWEST(n, start, field) hold##n(grid, own, HIGHEST##n, HIGHEST##n + 1);
#define PREFETCH(n, start, field)                                                                  \
    if ((PREFETCHED_ARRAYS >> n) & 1)                                                              \
        coop_prefetch(grid->start + own->offset + (long)(HIGHEST##n + 1) * own->plane_items);
#define AGE(n, start, field)                                                                       \
    _Pragma("unroll") for (int plane = 0; plane < HIGHEST##n - LOWEST##n; plane++)                 \
        own->held##n[plane]                                                                        \
            .lanes = own->held##n[plane + 1].lanes;

#define COMPUTE(stage, field)                                                                      \
    word0 result##field;                                                                           \
    STAGE##stage(result##field.lanes, grid->scalars, 0);                                           \
    keep_sides(grid, own, field, READ(0, field, 0, 0, 0), &result##field);
#define STORE(stage, field)                                                                        \
    if (!is_in_place(grid, field))                                                                 \
        *(global array0_lanes *)(grid->outputs[field] + own->offset) = result##field.lanes;

// With no store between them, reads share their loads.
COOP__INLINE void step_word(const grid *grid, column *own, bool is_last) {
    FOR_EACH_ARRAY(HOLD_NEWEST)
    if (!is_last) {
        FOR_EACH_ARRAY(PREFETCH)
    }
    FOR_EACH_STAGE(COMPUTE)
    FOR_EACH_STAGE(STORE)
    FOR_EACH_ARRAY(AGE)
    own->offset += own->plane_items;
    own->cell[Z]++;
    if (SKEW_Z != 0)
        move_on(grid, own->cell, -SKEW_Z, own->cell);
}

COOP__INLINE void locate(const grid *grid, int plane, int spot, column *own) {
    int width = size_of(grid, X), plane_cells = size_of(grid, Y) * width;
    own->offset = (long)plane * own->plane_items + spot;
    if (SKEW_Z != 0) {
        spot -= plane * SKEW_Z;
        int planes = floor_divide(spot, plane_cells);
        plane += planes;
        spot -= planes * plane_cells;
    }
    own->cell[Z] = plane;
    own->cell[Y] = RANK < 3 ? 0 : (uint)spot / width;
    own->cell[X] = spot - own->cell[Y] * width;
}

kernel void step_words(PARAMETERS, const sheared_grid sheared) {
    const grid grid = GRID_OF_PARAMETERS;
    uint id = get_local_id(0), tile = get_group_id(0), line = tile / sheared.tiles_across;
    int x = (tile % sheared.tiles_across * GROUP_WIDTH + id % GROUP_WIDTH) * LANES;
    int y = RANK < 3 ? 0 : line % sheared.tiles_down * GROUP_HEIGHT + id / GROUP_WIDTH;
    int z = sheared.first_plane + line / sheared.tiles_down * sheared.tile_planes;
    int spot = y * sheared.row_items + x, end = min(z + sheared.tile_planes, sheared.end_plane);
    if (x >= sheared.row_items || spot >= sheared.plane_items)
        return;
    column own = {sheared.row_items, sheared.plane_items};
    locate(&grid, z, spot, &own);
    FOR_EACH_ARRAY(HOLD_OLDER)
#pragma unroll 1
    for (; z < end; z++)
        step_word(&grid, &own, z + 1 == end);
}
