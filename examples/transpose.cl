// Each group reads a square along its rows and writes it along its columns, so both are coalesced.
#define COOP_TILE_NAME square
#define COOP_TILE_TYPE ITEM
#define COOP_TILE_WIDTH SIDE
#define COOP_TILE_HEIGHT SIDE
#include <clcoop/tile.h>

kernel void transpose(global const ITEM *in, long width, long height, global ITEM *out) {
    COOP_LOCAL square_tile tile;
    long x = get_group_id(0) * SIDE, y = get_group_id(1) * SIDE;
    square_load(&tile, in, coop_extent_2d(width, height), x, y, COOP_BOUNDARY_CONSTANT, 0);
    square_store_transposed(&tile, out, coop_extent_2d(height, width), y, x);
}
