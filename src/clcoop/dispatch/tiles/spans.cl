// For reduce, and where tiles cannot look back, each group takes a span of adjacent tiles. The
// spans depend on the size alone, so floats round the same at every run.

typedef struct {
    ulong first_tile, end_tile;
} tile_span;

COOP__INLINE ulong tiles_in_span(const tiled_arrays *arrays) {
    return max((tile_count(arrays) + MOST_SPANS - 1) / MOST_SPANS, 1UL);
}

COOP__INLINE uint span_count(const tiled_arrays *arrays) {
    return (uint)((tile_count(arrays) + tiles_in_span(arrays) - 1) / tiles_in_span(arrays));
}

// It is empty for the groups that a short list leaves over.
COOP__INLINE tile_span own_span(const tiled_arrays *arrays) {
    ulong first = get_group_id(0) * tiles_in_span(arrays);
    tile_span span = {first, min(first + tiles_in_span(arrays), tile_count(arrays))};
    return span;
}
