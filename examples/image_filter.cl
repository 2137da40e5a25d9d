// Each pixel becomes a weighted sum of those around it. A group loads each of its pixels once.
#define COOP_TILE_NAME patch
#define COOP_TILE_TYPE float
#define COOP_TILE_WIDTH WIDTH
#define COOP_TILE_HEIGHT HEIGHT
#define COOP_TILE_HALO RADIUS
#include <clcoop/tile.h>

// `restrict` lets a CPU's compiler work on many cells of a row at once.
kernel void filter(global const float *in, long width, long height, constant float *weights,
                   global float *restrict out) {
    COOP_LOCAL patch_tile tile;
    long left = get_group_id(0) * WIDTH, top = get_group_id(1) * HEIGHT;
    patch_load(&tile, in, coop_extent_2d(width, height), left, top, BOUNDARY, 0);
    COOP_FOR_TILE_2D (patch, x, y) {
        float sum = 0;
        for (int down = -RADIUS; down <= RADIUS; down++) {
#pragma unroll
            for (int right = -RADIUS; right <= RADIUS; right++)
                sum += weights[(down + RADIUS) * (2 * RADIUS + 1) + right + RADIUS] *
                       *patch_at(&tile, x + right, y + down);
        }
        if (left + x < width && top + y < height)
            out[(top + y) * width + left + x] = sum;
    }
}
