// Tiles: all work-items of a group, of any size and shape, move a box of an array between global
// and local memory. Define these and include this header, once for each kind of tile:
//
//     #define COOP_TILE_NAME patch
//     #define COOP_TILE_TYPE float
//     #define COOP_TILE_WIDTH 32
//     #define COOP_TILE_HEIGHT 8  // for 2D and 3D; COOP_TILE_DEPTH for 3D
//     #define COOP_TILE_HALO 1    // optional; or COOP_TILE_HALO_X, _Y and _Z
//     #include <clcoop/tile.h>
//
// That gives patch_tile, patch_load, patch_at, patch_store and, in 2D, patch_store_transposed. The
// whole group must reach each load and store, which begin and end on a barrier.
//
// With COOP_TILE_ITEMS, beside or in place of the width, it gives patch_load_striped,
// patch_load_blocked and their stores, for so many items in each work-item's private memory.
#ifndef COOP__TILE_H
#define COOP__TILE_H

#include <clcoop/private/group/loops.h>

// An array's size, and how many items lie from row to row and from plane to plane.
typedef struct {
    long width, height, depth;
    long row_pitch, plane_pitch;
} coop_extent;

static inline coop_extent coop_extent_3d(long width, long height, long depth) {
    coop_extent extent = {width, height, depth, width, width * height};
    return extent;
}

static inline coop_extent coop_extent_2d(long width, long height) {
    return coop_extent_3d(width, height, 1);
}

static inline coop_extent coop_extent_1d(long width) {
    return coop_extent_3d(width, 1, 1);
}

// What a load gives for cells outside the array a b c d.
typedef enum {
    COOP_BOUNDARY_CONSTANT,  // f f | a b c d | f f, with the load's `fill`
    COOP_BOUNDARY_EDGE,      // a a | a b c d | d d
    COOP_BOUNDARY_PERIODIC,  // c d | a b c d | a b
    COOP_BOUNDARY_REFLECT,   // c b | a b c d | c b
    COOP_BOUNDARY_SYMMETRIC, // b a | a b c d | d c
} coop_boundary;

// The index within `length` that stands for `index`, however far outside, or -1 for the fill.
static inline long coop__index_within(long index, long length, coop_boundary boundary) {
    if (index >= 0 && index < length)
        return index;
    if (boundary == COOP_BOUNDARY_CONSTANT || length <= 0)
        return -1;
    if (boundary == COOP_BOUNDARY_EDGE)
        return index < 0 ? 0 : length - 1;
    long period = boundary == COOP_BOUNDARY_PERIODIC    ? length
                  : boundary == COOP_BOUNDARY_SYMMETRIC ? 2 * length
                                                        : max(2 * length - 2, 1L);
    index += index < 0 ? period : 0;
    if (index < 0 || index >= 2 * period) // dividing is slow, and rarely needed
        index = index % period + period;
    index -= index >= period ? period : 0;
    return index < length ? index : period - index - (boundary == COOP_BOUNDARY_SYMMETRIC);
}

static inline long coop__offset_of(const coop_extent *extent, long x, long y, long z) {
    return z * extent->plane_pitch + y * extent->row_pitch + x;
}

// Whether the array holds the indices from `first - margin` to `first + count + margin`.
static inline bool coop__spans(long length, long first, int count, int margin) {
    return first >= margin && first <= length - count - margin;
}

// A GPU moves 16 bytes at a time where it can. These are the items in such a word.
#define COOP__WORD_ITEMS(type) (16 % sizeof(type) == 0 ? 16 / sizeof(type) : 1)

// Whether each row of a box that starts at `first` starts on a word.
static inline bool coop__rows_are_aligned(const global void *first, const coop_extent *extent,
                                          int word_items, int rank) {
    long pitches = (rank > 1 ? extent->row_pitch : 0) | (rank > 2 ? extent->plane_pitch : 0);
    return (size_t)first % 16 == 0 && (pitches & (word_items - 1)) == 0;
}

// How a kernel sees a tile's cells. Loops over volatile ones are not vectorised, so a CPU runtime
// that does not need that care goes without. The moves keep it: as gathers they are slower.
#if COOP__CPU && defined(COOP__SOUND_BARRIERS)
#define COOP__CELLS_LOCAL local
#else
#define COOP__CELLS_LOCAL COOP_LOCAL
#endif

// Shares out a box. On a GPU neighbouring work-items take neighbouring cells, which coalesces their
// loads. On a CPU they take turns on one core, so each takes whole rows.
#define COOP__RUN(width) (COOP__CPU ? (width) : 1)
#define COOP__FOR_BOX(width, height, depth, x, y, z)                                               \
    for (uint coop__cell = coop_local_id() * COOP__RUN(width);                                     \
         coop__cell < coop__loop_count((width) * (height) * (depth));                              \
         coop__cell += coop_group_size() * COOP__RUN(width))                                       \
        for (int x = COOP__CPU ? 0 : coop__cell % (width), y = coop__cell / (width) % (height),    \
                 z = coop__cell / ((width) * (height)), coop__end = x + COOP__RUN(width);          \
             x < coop__end; x++)

#define COOP__FOR_TILE(name, rank, x, y, z)                                                        \
    COOP__FOR_BOX (COOP__JOIN(name, COOP__JOIN(__width_in_, rank)), COOP__JOIN(name, __height),    \
                   COOP__JOIN(name, __depth), x, y, z)

// Run the statement that follows once, somewhere in the group, for each cell of the tile without
// its halo. The indices are ints from 0. The statement may not hold a barrier or `break`.
#define COOP_FOR_TILE_1D(name, x) COOP__FOR_TILE(name, 1d, x, coop__y, coop__z)
#define COOP_FOR_TILE_2D(name, x, y) COOP__FOR_TILE(name, 2d, x, y, coop__z)
#define COOP_FOR_TILE_3D(name, x, y, z) COOP__FOR_TILE(name, 3d, x, y, z)

#endif

#if defined(COOP_TILE_NAME) || defined(COOP_TILE_TYPE) || defined(COOP_TILE_WIDTH) ||              \
    defined(COOP_TILE_ITEMS)

#if !defined(COOP_TILE_NAME) || !defined(COOP_TILE_TYPE)
#error "define both COOP_TILE_NAME and COOP_TILE_TYPE before including clcoop/tile.h"
#elif !defined(COOP_TILE_WIDTH) && !defined(COOP_TILE_ITEMS)
#error "define COOP_TILE_WIDTH or COOP_TILE_ITEMS before including clcoop/tile.h"
#elif defined(COOP_TILE_DEPTH) && !defined(COOP_TILE_HEIGHT)
#error "COOP_TILE_DEPTH needs COOP_TILE_HEIGHT"
#elif defined(COOP_TILE_HALO_Y) && !defined(COOP_TILE_HEIGHT) ||                                   \
    defined(COOP_TILE_HALO_Z) && !defined(COOP_TILE_DEPTH)
#error "the tile has a halo along an axis that it lacks"
#else

#ifdef __clang__ // a tile's sizes are constants, and conditions on them are meant
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wconstant-logical-operand"
#endif

#define COOP__TILE(suffix) COOP__JOIN(COOP_TILE_NAME, suffix)
#define COOP__CELL COOP__TILE(__cell)
typedef COOP_TILE_TYPE COOP__CELL;

enum { COOP__TILE(__word_items) = COOP__WORD_ITEMS(COOP__CELL) };
#define COOP__HAS_WORDS (!COOP__CPU && 16 % sizeof(COOP__CELL) == 0)
typedef union {
    uint4 word;
    COOP__CELL cells[COOP__TILE(__word_items)];
} COOP__TILE(__word);

#ifdef COOP_TILE_WIDTH
#include <clcoop/private/tile/local.h>
#endif
#ifdef COOP_TILE_ITEMS
#include <clcoop/private/tile/private.h>
#endif

#ifdef __clang__
#pragma clang diagnostic pop
#endif
#undef COOP__HAS_WORDS
#undef COOP__CELL
#undef COOP__TILE
#endif

#undef COOP_TILE_NAME
#undef COOP_TILE_TYPE
#undef COOP_TILE_WIDTH
#undef COOP_TILE_HEIGHT
#undef COOP_TILE_DEPTH
#undef COOP_TILE_HALO
#undef COOP_TILE_HALO_X
#undef COOP_TILE_HALO_Y
#undef COOP_TILE_HALO_Z
#undef COOP_TILE_ITEMS
#endif
