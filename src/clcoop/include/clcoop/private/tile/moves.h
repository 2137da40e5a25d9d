// Part of tile.h: each work-item's share of a load or a store. There are no barriers here.

// A load of a tile that lies within the array, on a GPU. Each work-item asks for several pieces
// before it waits for the first. A piece is one cell or one word, and words reach a little further
// than the halo does.
#define COOP__PIECES_IN_FLIGHT 4
COOP__INLINE void COOP__TILE(__load_pieces)(COOP__TILE_PARAMETER, const global COOP__CELL *corner,
                                            const coop_extent *extent, const bool is_word) {
    const int piece_items = is_word ? COOP__TILE(__word_items) : 1;
    const int margin = (COOP__HALO(x) + piece_items - 1) / piece_items * piece_items;
    const uint across = (COOP__WIDTH + 2 * margin + piece_items - 1) / piece_items;
    const uint pieces = across * COOP__ROWS * COOP__PLANES, stride = coop_group_size();
    for (uint first = coop_local_id(); first < pieces; first += COOP__PIECES_IN_FLIGHT * stride) {
        COOP__TILE(__word) held[COOP__PIECES_IN_FLIGHT];
        int3 places[COOP__PIECES_IN_FLIGHT];
#pragma unroll
        for (uint turn = 0; turn < COOP__PIECES_IN_FLIGHT; turn++) {
            uint piece = first + turn * stride < pieces ? first + turn * stride : first;
            uint row = piece / across;
            int x = (int)(piece % across) * piece_items - margin;
            int y = (int)(COOP__RANK > 2 ? row % COOP__ROWS : row) - COOP__HALO(y);
            int z = (int)(COOP__RANK > 2 ? row / COOP__ROWS : 0) - COOP__HALO(z);
            const global COOP__CELL *source = corner + coop__offset_of(extent, x, y, z);
            places[turn] = (int3)(x, y, z);
            if (is_word)
                held[turn].word = *(const global uint4 *)source;
            else
                held[turn].cells[0] = *source;
        }
#pragma unroll
        for (uint turn = 0; turn < COOP__PIECES_IN_FLIGHT; turn++) {
#pragma unroll
            for (int item = 0; item < piece_items; item++) {
                int3 place = places[turn];
                bool is_in_tile = margin == COOP__HALO(x) ||
                                  (uint)(place.x + item + COOP__HALO(x)) < COOP__COLUMNS;
                if (is_in_tile && first + turn * stride < pieces)
                    *COOP__TILE(__at)(tile, place.x + item, place.y, place.z) =
                        held[turn].cells[item];
            }
        }
    }
}
#undef COOP__PIECES_IN_FLIGHT

// A load of any tile. Unless `is_inside`, each cell goes through the boundary rule.
COOP__INLINE void COOP__TILE(__load_cells)(COOP__TILE_PARAMETER, const global COOP__CELL *array,
                                           const coop_extent *extent, long first_x, long first_y,
                                           long first_z, coop_boundary boundary, COOP__CELL fill,
                                           const bool is_inside) {
    COOP__FOR_BOX (COOP__COLUMNS, COOP__ROWS, COOP__PLANES, column, row, plane) {
        int x = column - COOP__HALO(x), y = row - COOP__HALO(y), z = plane - COOP__HALO(z);
        long from_x = first_x + x, from_y = first_y + y, from_z = first_z + z;
        if (!is_inside) {
            from_x = coop__index_within(from_x, extent->width, boundary);
            from_y = coop__index_within(from_y, extent->height, boundary);
            from_z = coop__index_within(from_z, extent->depth, boundary);
        }
        COOP__CELL cell = fill;
        if (is_inside || (from_x | from_y | from_z) >= 0)
            cell = array[coop__offset_of(extent, from_x, from_y, from_z)];
        *COOP__TILE(__at)(tile, x, y, z) = cell;
    }
}

COOP__INLINE void COOP__TILE(__load)(COOP__TILE_PARAMETER, const global COOP__CELL *array,
                                     const coop_extent *extent, long x, long y, long z,
                                     coop_boundary boundary, COOP__CELL fill) {
    const int word_items = COOP__TILE(__word_items);
    const int word_margin = (COOP__HALO(x) + word_items - 1) / word_items * word_items;
    const global COOP__CELL *corner = array + coop__offset_of(extent, x, y, z);
    bool is_inside = coop__spans(extent->width, x, COOP__WIDTH, COOP__HALO(x)) &&
                     coop__spans(extent->height, y, COOP__HEIGHT, COOP__HALO(y)) &&
                     coop__spans(extent->depth, z, COOP__DEPTH, COOP__HALO(z));
    bool takes_words = COOP__HAS_WORDS && COOP__WIDTH % word_items == 0 &&
                       coop__spans(extent->width, x, COOP__WIDTH, word_margin) &&
                       coop__rows_are_aligned(corner, extent, word_items, COOP__RANK);
    if (!is_inside)
        COOP__TILE(__load_cells)(tile, array, extent, x, y, z, boundary, fill, false);
    else if (COOP__CPU)
        COOP__TILE(__load_cells)(tile, array, extent, x, y, z, boundary, fill, true);
    else if (takes_words)
        COOP__TILE(__load_pieces)(tile, corner, extent, true);
    else
        COOP__TILE(__load_pieces)(tile, corner, extent, false);
}

// The cell that goes to these indices from the corner.
COOP__INLINE COOP__CELL COOP__TILE(__leaving)(COOP__TILE_PARAMETER, int x, int y, int z,
                                              const bool is_transposed) {
    return *COOP__TILE(__at)(tile, is_transposed ? y : x, is_transposed ? x : y, z);
}

COOP__INLINE void COOP__TILE(__store)(COOP__TILE_PARAMETER, global COOP__CELL *array,
                                      const coop_extent *extent, long first_x, long first_y,
                                      long first_z, const bool is_transposed) {
    const int width = is_transposed ? COOP__HEIGHT : COOP__WIDTH;
    const int height = is_transposed ? COOP__WIDTH : COOP__HEIGHT;
    const int word_items = COOP__TILE(__word_items), across = (width + word_items - 1) / word_items;
    global COOP__CELL *corner = array + coop__offset_of(extent, first_x, first_y, first_z);
    bool is_inside = coop__spans(extent->width, first_x, width, 0) &&
                     coop__spans(extent->height, first_y, height, 0) &&
                     coop__spans(extent->depth, first_z, COOP__DEPTH, 0);
    if (is_inside && COOP__HAS_WORDS && width % word_items == 0 &&
        coop__rows_are_aligned(corner, extent, word_items, COOP__RANK)) {
        COOP__FOR_BOX (across, height, COOP__DEPTH, piece, y, z) {
            COOP__TILE(__word) held;
            int x = piece * word_items;
#pragma unroll
            for (int item = 0; item < COOP__TILE(__word_items); item++)
                held.cells[item] = COOP__TILE(__leaving)(tile, x + item, y, z, is_transposed);
            *(global uint4 *)(corner + coop__offset_of(extent, x, y, z)) = held.word;
        }
        return;
    }
    COOP__FOR_BOX (width, height, COOP__DEPTH, x, y, z) {
        if (is_inside || (coop__spans(extent->width, first_x + x, 1, 0) &&
                          coop__spans(extent->height, first_y + y, 1, 0) &&
                          coop__spans(extent->depth, first_z + z, 1, 0)))
            corner[coop__offset_of(extent, x, y, z)] =
                COOP__TILE(__leaving)(tile, x, y, z, is_transposed);
    }
}
