// Part of tile.h: a tile in local memory, and its calls. Within, every tile has three axes.

#ifndef COOP_TILE_HALO
#define COOP_TILE_HALO 0
#endif
#ifndef COOP_TILE_HALO_X
#define COOP_TILE_HALO_X COOP_TILE_HALO
#endif
#ifndef COOP_TILE_HALO_Y
#define COOP_TILE_HALO_Y COOP_TILE_HALO
#endif
#ifndef COOP_TILE_HALO_Z
#define COOP_TILE_HALO_Z COOP_TILE_HALO
#endif

#if defined(COOP_TILE_DEPTH)
#define COOP__RANK 3
#define COOP__WIDTH COOP__TILE(__width_in_3d) // so a loop of another rank does not build
#define COOP__INDICES(type) type x, type y, type z
#define COOP__XYZ x, y, z
#elif defined(COOP_TILE_HEIGHT)
#define COOP__RANK 2
#define COOP__WIDTH COOP__TILE(__width_in_2d)
#define COOP__INDICES(type) type x, type y
#define COOP__XYZ x, y, 0
#define COOP_TILE_DEPTH 1
#else
#define COOP__RANK 1
#define COOP__WIDTH COOP__TILE(__width_in_1d)
#define COOP__INDICES(type) type x
#define COOP__XYZ x, 0, 0
#define COOP_TILE_HEIGHT 1
#define COOP_TILE_DEPTH 1
#endif

#define COOP__HEIGHT COOP__TILE(__height)
#define COOP__DEPTH COOP__TILE(__depth)
#define COOP__HALO(axis) COOP__TILE(__halo_##axis)
#define COOP__COLUMNS (COOP__WIDTH + 2 * COOP__HALO(x))
#define COOP__ROWS (COOP__HEIGHT + 2 * COOP__HALO(y))
#define COOP__PLANES (COOP__DEPTH + 2 * COOP__HALO(z))
// With an odd pitch, the cells of a column lie in different banks of a GPU's local memory.
#define COOP__PITCH (COOP__COLUMNS | (COOP__RANK > 1))
#define COOP__CELLS ((long)COOP__PITCH * COOP__ROWS * COOP__PLANES)

enum {
    COOP__WIDTH = (COOP_TILE_WIDTH),
    COOP__HEIGHT = (COOP_TILE_HEIGHT),
    COOP__DEPTH = (COOP_TILE_DEPTH),
    COOP__TILE(__halo_x) = (COOP_TILE_HALO_X),
    COOP__TILE(__halo_y) = COOP__RANK > 1 ? (COOP_TILE_HALO_Y) : 0,
    COOP__TILE(__halo_z) = COOP__RANK > 2 ? (COOP_TILE_HALO_Z) : 0,
};
typedef char COOP__TILE(__sides_must_be_positive)
    [COOP__WIDTH > 0 && COOP__HEIGHT > 0 && COOP__DEPTH > 0 ? 1 : -1];
typedef char COOP__TILE(__halo_must_not_be_negative)
    [(COOP__HALO(x) | COOP__HALO(y) | COOP__HALO(z)) >= 0 ? 1 : -1];
typedef char COOP__TILE(__must_fit_in_local_memory)
    [COOP__CELLS * sizeof(COOP__CELL) <= COOP__LOCAL_BYTES ? 1 : -1];

// Declare one as `COOP_LOCAL name_tile tile;` at the top of the kernel.
typedef struct {
    COOP__CELL coop__cells[COOP__CELLS];
} COOP__TILE(_tile);
#define COOP__TILE_PARAMETER COOP_LOCAL COOP__TILE(_tile) *tile

COOP__INLINE COOP_LOCAL COOP__CELL *COOP__TILE(__at)(COOP__TILE_PARAMETER, int x, int y, int z) {
    int row = (z + COOP__HALO(z)) * COOP__ROWS + y + COOP__HALO(y);
    return tile->coop__cells + (row * COOP__PITCH + x + COOP__HALO(x));
}

// A cell's address. The halo lies below 0, and from the tile's side on.
COOP__INLINE COOP__CELLS_LOCAL COOP__CELL *COOP__TILE(_at)(COOP__TILE_PARAMETER,
                                                           COOP__INDICES(int)) {
    return (COOP__CELLS_LOCAL COOP__CELL *)COOP__TILE(__at)(tile, COOP__XYZ);
}

#include <clcoop/private/tile/moves.h>

// Fills the tile and its halo. Its cell 0 is the array's at the given indices, which may be any.
COOP__INLINE void COOP__TILE(_load)(COOP__TILE_PARAMETER, const global COOP__CELL *array,
                                    coop_extent extent, COOP__INDICES(long), coop_boundary boundary,
                                    COOP__CELL fill) {
    // Everyone has finished with the tile's old cells, and with writing the array.
    coop__group_barrier();
    COOP__TILE(__load)(tile, array, &extent, COOP__XYZ, boundary, fill);
    // Everyone sees all cells, and may overwrite what they came from.
    coop__group_barrier();
}

COOP__INLINE void COOP__TILE(__store_together)(COOP__TILE_PARAMETER, global COOP__CELL *array,
                                               const coop_extent *extent, long x, long y, long z,
                                               bool is_transposed) {
    // Everyone has finished writing cells, and reading what they will replace.
    coop__group_barrier();
    COOP__TILE(__store)(tile, array, extent, x, y, z, is_transposed);
    // The cells have been read and may be reused, and the group sees them in the array.
    coop__group_barrier();
}

// Writes the tile without its halo, and without the cells that fall outside the array.
COOP__INLINE void COOP__TILE(_store)(COOP__TILE_PARAMETER, global COOP__CELL *array,
                                     coop_extent extent, COOP__INDICES(long)) {
    COOP__TILE(__store_together)(tile, array, &extent, COOP__XYZ, false);
}

#if COOP__RANK == 2
// The same with the tile's columns as rows. The extent and indices are those of this array.
COOP__INLINE void COOP__TILE(_store_transposed)(COOP__TILE_PARAMETER, global COOP__CELL *array,
                                                coop_extent extent, long x, long y) {
    COOP__TILE(__store_together)(tile, array, &extent, x, y, 0, true);
}
#endif

#undef COOP__TILE_PARAMETER
#undef COOP__CELLS
#undef COOP__PITCH
#undef COOP__PLANES
#undef COOP__ROWS
#undef COOP__COLUMNS
#undef COOP__HALO
#undef COOP__DEPTH
#undef COOP__HEIGHT
#undef COOP__XYZ
#undef COOP__INDICES
#undef COOP__WIDTH
#undef COOP__RANK
