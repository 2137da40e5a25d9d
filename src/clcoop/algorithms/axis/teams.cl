// How a GPU shares out columns. A team of TEAM_SIZE work-items takes OWN_COLUMNS of them, and of
// each one part. In a step each member loads STEP_ITEMS items of each. Neighbouring work-items take
// neighbouring items: those of one column if LIE_ALONG_ROWS, and else of different ones.

#define TEAMS (GROUP_SIZE / TEAM_SIZE)
#define STRIP_COLUMNS (TEAMS * OWN_COLUMNS) // a group's
#define STEP_ITEMS (TILE_ROWS * CHUNK_ITEMS)
#define FOR_EACH_OWN(own) _Pragma("unroll") for (uint own = 0; own < OWN_COLUMNS; own++)
#define FOR_EACH_IN_STEP(item) _Pragma("unroll") for (uint item = 0; item < STEP_ITEMS; item++)

typedef struct {
    uint team, member;
    ulong first_column; // the group's
    uint part;
} team_place;

COOP__INLINE team_place place_of(uint group, uint strips) {
    uint id = (uint)get_local_id(0);
    team_place place = {LIE_ALONG_ROWS ? id / TEAM_SIZE : id % TEAMS,
                        LIE_ALONG_ROWS ? id % TEAM_SIZE : id / TEAMS,
                        group % strips * (ulong)STRIP_COLUMNS, group / strips};
    return place;
}

COOP__INLINE ulong own_column(team_place place, uint own) {
    return place.first_column + (own * TEAMS + place.team);
}

// A member's items of one column. None is converted until all loads are under way.
typedef struct {
    x_chunk rows[TILE_ROWS];
    ulong first; // the index of the first
    uint gap;    // from one chunk to the next
    uint reach;  // those that lie so far beyond the first do not exist
} loaded_step;

COOP__INLINE uint reach_between(ulong first, ulong end) {
    return (uint)min(sub_sat(end, first), (ulong)UINT_MAX);
}

COOP__INLINE loaded_step load_step(const column_list *columns, ulong column, ulong first, uint gap,
                                   uint reach) {
    const scan_job job = column_at(columns, column);
    loaded_step step;
    step.first = first;
    step.gap = gap;
    step.reach = reach;
    x_fetched fetched[TILE_ROWS];
    FOR_EACH_ROW (row) {
        fetched[row] = x_no_items();
        if (row * gap < step.reach)
            fetched[row] = x_fetch(&job.x, first + row * gap);
    }
    FOR_EACH_ROW (row)
        step.rows[row] = x_items_of(&job.x, fetched[row]);
    return step;
}

COOP__INLINE op_value value_in(const loaded_step *step, uint item) {
    uint row = item / CHUNK_ITEMS, beyond = row * step->gap;
    if (beyond >= step->reach)
        return op_identity();
    return read_at(step->rows[row].items[item % CHUNK_ITEMS],
                   step->first + beyond + item % CHUNK_ITEMS);
}

// NVIDIA's compiler can hang on a struct that goes straight from local memory into a call.
#define fetch scan_fetch_staged
