#define COOP_TILE_NAME patch
#define COOP_TILE_TYPE int
#define COOP_TILE_WIDTH 32
#define COOP_TILE_HEIGHT 8
#define COOP_TILE_HALO 1
#include <clcoop/tile.h>

kernel void slope(global const int *in, long width, long height, global int *out) {
    COOP_LOCAL patch_tile tile;
    long left = get_group_id(0) * 32, top = get_group_id(1) * 8;
    patch_load(&tile, in, coop_extent_2d(width, height), left, top, COOP_BOUNDARY_PERIODIC, 0);
    COOP_FOR_TILE_2D (patch, x, y)
        if (left + x < width && top + y < height)
            out[(top + y) * width + left + x] =
                *patch_at(&tile, x + 1, y) - *patch_at(&tile, x, y - 1);
}
