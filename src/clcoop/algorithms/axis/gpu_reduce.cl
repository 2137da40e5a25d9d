// The total of each part of each column, on a GPU. A part's number is its total's index in `out`.
#include "generated.h"
#include "../scan/columns.cl"
#include "teams.cl"

COOP__INLINE op_value total_of(const loaded_step *step) {
#if FINDS_EXTREME && !READS_TOTALS
    x_stored best = step->rows[0].items[0];
    uint beyond = 0;
    FOR_EACH_ROW (row) {
        FOR_EACH_ITEM (item) {
            if ((row * step->gap < step->reach) & beats(step->rows[row].items[item], best)) {
                best = step->rows[row].items[item];
                beyond = row * step->gap + item;
            }
        }
    }
    return step->reach ? read_at(best, step->first + beyond) : op_identity();
#else
    op_value total = value_in(step, 0);
#pragma unroll
    for (uint item = 1; item < STEP_ITEMS; item++)
        total = op_combine(total, value_in(step, item));
    return total;
#endif
}

COOP__INLINE void take_step(const column_list *columns, team_place place, ulong first, uint gap,
                            uint reach, op_value *totals) {
    loaded_step steps[OWN_COLUMNS];
    FOR_EACH_OWN (own) // past the last column it takes that again, which spares a test
        steps[own] =
            load_step(columns, min(own_column(place, own), columns->count - 1), first, gap, reach);
    FOR_EACH_OWN (own)
        totals[own] = op_combine(totals[own], total_of(steps + own));
}

// Members take chunks in turn or, if order matters, each a run of its own. Summing each step apart
// keeps rounding errors small.
COOP__INLINE void find_own_totals(const column_list *columns, team_place place, uint part_length,
                                  op_value *totals) {
    uint run = op_COMMUTES ? CHUNK_ITEMS : (part_length + TEAM_SIZE - 1) / TEAM_SIZE;
    uint gap = op_COMMUTES ? TEAM_SIZE * CHUNK_ITEMS : CHUNK_ITEMS;
    ulong start = place.part * (ulong)part_length, first = start + place.member * run;
    ulong end = min(start + part_length, columns->first.size);
    if (!op_COMMUTES)
        end = min(end, first + run);
    FOR_EACH_OWN (own)
        totals[own] = op_identity();
    // Steps that are whole for all members need no tests. Several columns take only one step.
    uint last = (TILE_ROWS - 1) * gap + op_COMMUTES * (TEAM_SIZE - 1 - place.member) * CHUNK_ITEMS;
#pragma unroll 1
    for (; (OWN_COLUMNS == 1) & (first + last < end); first += TILE_ROWS * gap)
        take_step(columns, place, first, gap, UINT_MAX, totals);
    if ((OWN_COLUMNS > 1) | (first < end))
        take_step(columns, place, first, gap, reach_between(first, end), totals);
}

COOP__INLINE void store_total(const column_list *columns, ulong column, uint part, op_value total) {
    if (column >= columns->count)
        return;
    const scan_job job = column_at(columns, column);
    scan_store(&job, part, total);
}

TILE_KERNEL reduce_columns(COLUMN_PARAMETERS, uint strips, uint part_length) {
    const column_list columns = COLUMN_LIST;
    team_place place = place_of((uint)get_group_id(0), strips);
    op_value totals[OWN_COLUMNS];
    find_own_totals(&columns, place, part_length, totals);
#if TEAM_SIZE == 1
    FOR_EACH_OWN (own)
        store_total(&columns, own_column(place, own), place.part, totals[own]);
#else
    COOP_LOCAL op_value shared[STRIP_COLUMNS][TEAM_SIZE | 1]; // odd, to avoid bank conflicts
    FOR_EACH_OWN (own)
        shared[own * TEAMS + place.team][place.member] = totals[own];
    group_barrier(); // each column has all its members' totals
    extra_barrier();
    for (uint column = (uint)get_local_id(0); column < STRIP_COLUMNS; column += GROUP_SIZE) {
        op_value total = shared[column][0];
#pragma unroll 8
        for (uint member = 1; member < TEAM_SIZE; member++)
            total = op_combine(total, fetch(&shared[column][member]));
        store_total(&columns, place.first_column + column, place.part, total);
    }
#endif
}
