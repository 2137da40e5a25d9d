// One tile of RANK axes, with the sizes and the halos that the defines give.
#define COOP_TILE_NAME box
#define COOP_TILE_TYPE ITEM
#define COOP_TILE_ITEMS 16
#define COOP_TILE_WIDTH SIDE_X
#define COOP_TILE_HALO_X HALO_X
#if RANK > 1
#define COOP_TILE_HEIGHT SIDE_Y
#define COOP_TILE_HALO HALO_Y
#endif
#if RANK > 2
#define COOP_TILE_DEPTH SIDE_Z
#define COOP_TILE_HALO_Z HALO_Z
#endif
#include <clcoop/tile.h>

#if RANK == 1
#define PLACE(x, y, z) x
#define FOR_EACH(x, y, z) COOP_FOR_TILE_1D (box, x)
#elif RANK == 2
#define PLACE(x, y, z) x, y
#define FOR_EACH(x, y, z) COOP_FOR_TILE_2D (box, x, y)
#else
#define PLACE(x, y, z) x, y, z
#define FOR_EACH(x, y, z) COOP_FOR_TILE_3D (box, x, y, z)
#endif

// The array is the first `size.x` items of each row of `size.w`.
coop_extent extent_of(long4 size) {
    coop_extent extent = coop_extent_3d(size.w, size.y, size.z);
    extent.width = size.x;
    return extent;
}

// Each group loads the tile at its corner, and the last work-item copies it out, halo and all.
kernel void look(global const ITEM *array, long4 size, global const long4 *corners, int boundary,
                 global ITEM *seen) {
    COOP_LOCAL box_tile tile;
    long4 at = corners[coop_group_id()];
    box_load(&tile, array, extent_of(size), PLACE(at.x, at.y, at.z), boundary, 99);
    seen += coop_group_id() * (SIDE_X + 2 * HALO_X) * (SIDE_Y + 2 * HALO_Y) * (SIDE_Z + 2 * HALO_Z);
    if (coop_local_id() == coop_group_size() - 1)
        for (int z = -HALO_Z; z < SIDE_Z + HALO_Z; z++)
            for (int y = -HALO_Y; y < SIDE_Y + HALO_Y; y++)
                for (int x = -HALO_X; x < SIDE_X + HALO_X; x++)
                    *seen++ = *box_at(&tile, PLACE(x, y, z));
}

// One group takes the tiles in turn, and adds 1 to their cells.
kernel void bump(global const ITEM *array, long4 size, global const long4 *corners, int count,
                 global ITEM *out, global ITEM *transposed) {
    COOP_LOCAL box_tile tile;
    for (int turn = 0; turn < count; turn++) {
        long4 at = corners[turn];
        box_load(&tile, array, extent_of(size), PLACE(at.x, at.y, at.z), COOP_BOUNDARY_EDGE, 0);
        FOR_EACH (x, y, z)
            *box_at(&tile, PLACE(x, y, z)) += 1;
        box_store(&tile, out, extent_of(size), PLACE(at.x, at.y, at.z));
#if RANK == 2
        box_store_transposed(&tile, transposed, coop_extent_2d(size.y, size.x), at.y, at.x);
#endif
    }
}

// What is loaded striped is stored blocked, and the reverse.
kernel void spread(global const ITEM *array, long size, long first, global ITEM *striped,
                   global ITEM *blocked, global ITEM *copies) {
    ITEM items[16];
    long all = 16 * coop_group_size();
    box_load_striped(items, array, size, first, 99);
    box_store_blocked(items, striped, all, 0);
    box_store_striped(items, copies, size, first);
    box_load_blocked(items, array, size, first, 99);
    box_store_striped(items, blocked, all, 0);
    box_store_blocked(items, copies + size, size, first);
}
