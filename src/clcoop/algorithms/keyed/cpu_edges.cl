// Part of cpu.cl: the intervals of a block of values.
//
// Where edges are uneven, a linear guess says little, and a table does better. Its index, the cell,
// comes from the high bits of a value's distance from the narrowest interval, as a float. Cells
// thus widen with the distance, as logarithmic intervals do. A cell's number never falls as a value
// grows, so a value has reached the edges in all earlier cells, and none in a later one.

typedef COOP__JOIN(EDGE_VALUE, 8) edge_values;

typedef struct {
    uint8 low, high;
} bin_guesses;

DEFINE_GUESS(guess_intervals, bin_guesses, 8)

typedef struct {
    global uint *lowest_bins; // of each cell, and of one more; null if the linear guess is better
    edge_values origin;
    uint least_bits, shift, half_cells;
} cell_table;

COOP__INLINE float8 distances(edge_values one, edge_values other) {
    return fabs(DISTANCE(one < other ? other : one, one < other ? one : other, 8));
}

COOP__INLINE uint8 cells_of(const cell_table *table, edge_values values) {
    uint8 bits = sub_sat(as_uint8(distances(values, table->origin)), (uint8)table->least_bits);
    uint8 steps = min(bits >> table->shift, (uint8)(table->half_cells - 1));
    return table->half_cells + (convert_int8(values < table->origin) ? ~steps : steps);
}

// The cells reach from a part of the narrowest interval to just beyond the farthest finite edge.
COOP__INLINE void fit_cells(cell_table *table, const key_list *list) {
    float narrowest = FLT_MAX, farthest = 0;
    for (uint bin = 0; bin < list->guide.last_bin; bin++) {
        float width = distances(list->edges[bin], list->edges[bin + 1]).s0;
        if (width > 0 && width < narrowest) {
            narrowest = width;
            table->origin = list->edges[bin];
        }
    }
    for (uint bin = 0; bin <= list->guide.last_bin; bin++) {
        float reach = distances(list->edges[bin], table->origin).s0;
        farthest = reach > farthest && isfinite(reach) ? reach : farthest;
    }
    table->least_bits = as_uint(narrowest / 16);
    uint bits = sub_sat(as_uint(farthest), table->least_bits);
    table->shift = 32 - clz(bits / (table->half_cells - 1));
}

// `room` has a word for each of the `cells`, and one more.
COOP__INLINE cell_table make_table(const key_list *list, global uint *room, uint cells) {
    cell_table table = {0, (edge_values)0, 0, 0, cells / 2};
    if ((list->guide.high_bias - list->guide.low_bias) * cells < 8.0f * list->bins)
        return table;
    fit_cells(&table, list);
    uint cell = 0;
    for (uint bin = 1; bin <= list->guide.last_bin; bin++)
        for (uint last = cells_of(&table, list->edges[bin]).s0; cell <= last; cell++)
            room[cell] = bin - 1;
    for (; cell <= cells; cell++)
        room[cell] = list->guide.last_bin;
    table.lowest_bins = room;
    return table;
}

COOP__INLINE bin_guesses look_up_intervals(const key_list *list, const cell_table *table,
                                           edge_values values) {
    uint8 cells = cells_of(table, values);
#define PAIR(lane) vload2(0, table->lowest_bins + cells.s##lane)
    uint16 pairs = (uint16)(PAIR(0), PAIR(1), PAIR(2), PAIR(3), PAIR(4), PAIR(5), PAIR(6), PAIR(7));
    int8 is_inside = IS_INSIDE(&list->guide, values, 8);
    bin_guesses guesses = {is_inside ? pairs.even : list->bins, is_inside ? pairs.odd : list->bins};
    return guesses;
}

COOP__INLINE uint either_of(uint8 lanes) {
    uint4 halves = lanes.lo | lanes.hi;
    return halves.x | halves.y | halves.z | halves.w;
}

COOP__INLINE void find_bins(const key_list *list, const cell_table *table, ulong first,
                            uint *bins) {
    edge_value values[BLOCK_KEYS];
    uint highs[BLOCK_KEYS];
    uint8 widths = 0, doubts = 0;
#pragma unroll
    for (uint place = 0; place < BLOCK_KEYS; place++)
        values[place] = EDGE_VALUE_OF(*keys_at(&list->keys, first + place));
#pragma unroll
    for (uint part = 0; part < BLOCK_KEYS / 8; part++) {
        edge_values some = vload8(part, values);
        bin_guesses guesses = table->lowest_bins ? look_up_intervals(list, table, some)
                                                 : guess_intervals(&list->guide, some, list->bins);
        vstore8(guesses.low, part, bins);
        vstore8(guesses.high, part, highs);
        widths |= guesses.high - guesses.low;
        doubts |= as_uint8(guesses.low != guesses.high) & (uint8)(1, 2, 4, 8, 16, 32, 64, 128)
                                                              << 8 * part;
    }
    // The searches take their steps together, so that none waits for its own last.
    for (uint step = 0x80000000UL >> clz(either_of(widths)); step; step /= 2) {
        for (uint rest = either_of(doubts); rest; rest &= rest - 1) {
            uint place = coop__lowest_bit(rest), next = min(bins[place] + step, highs[place]);
            bins[place] += (next - bins[place]) * (list->edges[next] <= values[place]);
        }
    }
}
