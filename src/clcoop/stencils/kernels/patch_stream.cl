// The GPU shape: a group streams its tile's planes through the schedule. See patches.cl.
//
// The host also generates:
//   FOR_EACH_LOAD(DO)                      DO(node, array)
//   TURN(COMPUTE, WAIT)                    COMPUTE(node, stage, field, step, ends_step), in order

typedef union {
    WORD_TYPE word;
    item items[WORD_ITEMS];
} word;

// ---- Global memory

// Of a cell that lies within the grid, in an array that is not strided.
COOP__INLINE long plain_offset(const grid *grid, const patch *own, int plane, int cell) {
    int spot = own->spot + cell / COLUMNS * size_of(grid, X);
    return offset_of(grid, 0, plane, 0, 0) + spot + cell % COLUMNS;
}

// Of any cell. With `align`, of the word that holds it.
COOP__INLINE long offset_in_patch(const grid *grid, const patch *own, int array, int plane,
                                  int cell, int align, bool is_careful) {
    if (!is_careful && !IS_STRIDED(array))
        return plain_offset(grid, own, plane, cell);
    return offset_of(grid, array, plane, own->rows[cell / COLUMNS],
                     own->columns[cell % COLUMNS] & -align);
}

// Rows are whole words, so one is wholly inside the grid or outside. One that is outside is only
// right if it wraps around, or if nothing depends on its cells.
COOP__INLINE bool loads_words(int array, int item_bytes, bool is_careful) {
    bool needs_cells = HAS_MIRROR(X) || (HAS_RULE(X, CONSTANT) && array >= FIELD_COUNT);
    return WORD_ITEMS > 1 && item_bytes == sizeof(item) && !IS_STRIDED(array) &&
           !(is_careful && needs_cells);
}

#define DEFINE_FETCH(n)                                                                            \
    COOP__INLINE void fetch##n(const grid *grid, patch *own, int plane, bool is_careful) {         \
        union {                                                                                    \
            WORD_TYPE word;                                                                        \
            array##n##_item items[WORD_ITEMS];                                                     \
        } loaded = {0};                                                                            \
        int z = is_careful ? index_within(grid, Z, plane) : plane;                                 \
        int items = loads_words(n, sizeof(array##n##_item), is_careful) ? WORD_ITEMS : 1;          \
        FOR_EACH_CELL (cell) {                                                                     \
            global const array##n##_item *address =                                                \
                grid->input##n + offset_in_patch(grid, own, n, z, cell, items, is_careful);        \
            if (items == 1)                                                                        \
                loaded.items[cell % WORD_ITEMS] = *address;                                        \
            else if (cell % WORD_ITEMS == 0)                                                       \
                loaded.word = *(global const WORD_TYPE *)address;                                  \
            own->ahead##n[cell] = loaded.items[cell % WORD_ITEMS];                                 \
        }                                                                                          \
        /* Registers hold one plane that is on its way, and the cache can hold more. */            \
        if (PREFETCH_PLANES > 0 && !IS_STRIDED(n) && z + PREFETCH_PLANES < size_of(grid, Z)) {     \
            _Pragma("unroll") for (int cell = 0; cell < CELLS; cell += COLUMNS)                    \
                coop_prefetch(grid->input##n + offset_in_patch(grid, own, n, z + PREFETCH_PLANES,  \
                                                               cell, items, is_careful));          \
        }                                                                                          \
    }
FOR_EACH_INPUT(DEFINE_FETCH)

COOP__INLINE bool is_stored(const patch *own, int lead) {
    return own->front + lead >= own->first_plane && own->front + lead < own->end_plane;
}

COOP__INLINE void store(const grid *grid, const patch *own, int field, int lead,
                        const item *plane) {
    word stored = {0};
    uint owned = is_stored(own, lead) ? own->owned : 0;
    FOR_EACH_CELL (cell) {
        long offset = plain_offset(grid, own, own->front + lead, cell - cell % WORD_ITEMS);
        stored.items[cell % WORD_ITEMS] = plane[cell];
        if (cell % WORD_ITEMS == WORD_ITEMS - 1 && BIT(owned, cell))
            *(global WORD_TYPE *)(grid->outputs[field] + offset) = stored.word;
    }
}

// ---- What only careful turns do

COOP__INLINE uint filled_cells(const patch *own, int lead) {
    return HAS_FILL ? own->cells.filled | cells_if(own->planes.filled, lead) : 0;
}

// A launch of fewer steps than the depth passes its cells through the rest unchanged.
COOP__INLINE uint kept_cells(const grid *grid, const patch *own, int field, int lead, int step) {
    if (step > 0 && step >= (int)grid->job->steps)
        return ~0u;
    return own->cells.kept[field] | cells_if(own->planes.kept[field], lead);
}

COOP__INLINE void serve_plane(const grid *grid, const patch *own, int field, int lead, int step,
                              item *plane) {
    if (!cells_if(own->pointed_planes, lead) || step >= (int)grid->job->steps)
        return;
    global const uint *starts = grid->plane_starts + index_within(grid, Z, own->front + lead);
    uint owned = is_stored(own, lead) ? own->owned : 0, real = ~filled_cells(own, lead);
    for (uint number = starts[0]; number < starts[1]; number++) {
        global const point *point = grid->points + number;
        int y = point->field == field ? point->cell[Y] : -1, x = point->cell[X];
        uint hits = 0;
        FOR_EACH_CELL (cell) {
            bool is_hit = own->rows[cell / COLUMNS] == y && own->columns[cell % COLUMNS] == x;
            hits |= (uint)is_hit << cell;
        }
        if ((hits &= real) == 0)
            continue;
        FOR_EACH_CELL (cell) {
            if (BIT(hits, cell))
                plane[cell] = after_point(grid, point, step, plane[cell], BIT(owned, cell));
        }
    }
}

// ---- Turns

#define FETCH(node, n) fetch##n(grid, own, own->front + LEAD##node, true);

#define LOAD(node, n)                                                                              \
    if (is_careful && n < FIELD_COUNT) {                                                           \
        FOR_EACH_CELL (cell) {                                                                     \
            if (BIT(filled_cells(own, LEAD##node), cell))                                          \
                own->ahead##n[cell] = grid->job->fills[n < FIELD_COUNT ? n : 0];                   \
        }                                                                                          \
    }                                                                                              \
    push##node(own, shared_planes, own->ahead##n);                                                 \
    if (RANK > 1)                                                                                  \
        fetch##n(grid, own, own->front + LEAD##node + 1, is_careful);

#define COMPUTE(node, stage, field, step, ends_step)                                               \
    {                                                                                              \
        item plane[CELLS];                                                                         \
        uint kept = is_careful ? kept_cells(grid, own, field, LEAD##node, step) : 0;               \
        uint filled = is_careful ? filled_cells(own, LEAD##node) : 0;                              \
        FOR_EACH_CELL (cell) {                                                                     \
            item computed, old = READ(node, field, 0, 0, 0);                                       \
            STAGE##stage(computed, grid->scalars, node);                                           \
            plane[cell] = BIT(filled, cell) ? grid->job->fills[field]                              \
                          : BIT(kept, cell) ? old                                                  \
                                            : computed;                                            \
        }                                                                                          \
        if (is_careful && ends_step && HAS_POINTS(field))                                          \
            serve_plane(grid, own, field, LEAD##node, step, plane);                                \
        push##node(own, shared_planes, plane);                                                     \
        if (ends_step && step == DEPTH - 1)                                                        \
            store(grid, own, field, LEAD##node, plane);                                            \
    }

// The next node reads, from other work-items, a plane that was made in this turn.
#define WAIT barrier(CLK_LOCAL_MEM_FENCE);

// A careful turn heeds the boundaries and points, and a plain one has none to heed.
COOP__INLINE void take_turn(const grid *grid, patch *own, COOP_LOCAL rings *shared_planes,
                            bool is_careful) {
    if (is_careful)
        mark_newest_plane(grid, own, own->front + MOST_LEAD);
    FOR_EACH_LOAD(LOAD)
    TURN(COMPUTE, WAIT)
    // The next turn reads the planes that this one wrote, and overwrites the oldest that it read.
    barrier(CLK_LOCAL_MEM_FENCE);
    own->front++;
    own->turn++;
}

// After so many turns each plane is back in the registers where it began, so none is moved.
COOP__INLINE void take_turns(const grid *grid, patch *own, COOP_LOCAL rings *shared_planes,
                             bool is_careful) {
#pragma unroll
    for (int turn = 0; turn < UNROLLED_TURNS; turn++)
        take_turn(grid, own, shared_planes, is_careful);
}

// Whether no boundary touches the `count` indices from `first`.
COOP__INLINE bool is_clear(const grid *grid, int axis, int first, int count) {
    bool clear = first >= 0 && first + count <= size_of(grid, axis);
#pragma unroll
    for (int field = 0; field < FIELD_COUNT; field++)
        clear &=
            !is_kept(grid, field, axis, first) && !is_kept(grid, field, axis, first + count - 1);
    return clear;
}

COOP__INLINE bool is_plain_tile(const grid *grid, const int *corner) {
    return HAS_PLAIN_TURNS && grid->job->steps == DEPTH &&
           is_clear(grid, Y, corner[Y] - HALO_TOP, GROUP_HEIGHT * ROWS) &&
           is_clear(grid, X, corner[X] - HALO_LEFT, GROUP_WIDTH * COLUMNS);
}

// About the planes that the next turns make or fetch.
COOP__INLINE bool are_plain_planes(const grid *grid, int front) {
    int count = RANK == 1 ? 1 : MOST_LEAD + UNROLLED_TURNS + 1;
    return is_clear(grid, Z, front, count) &&
           (!POINTED_FIELDS || grid->plane_starts[front] == grid->plane_starts[front + count]);
}

COOP__INLINE void fetch_first_planes(const grid *grid, patch *own){FOR_EACH_LOAD(FETCH)}

#if COOP__NVIDIA &&                                                                                \
    GROUP_SIZE <= 256 // given the size, it would ignore the host's limit on registers
#define SIZED
#else
#define SIZED __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1)))
#endif

kernel SIZED void stream(PARAMETERS) {
    COOP_LOCAL rings shared_planes;
    const grid grid = GRID_OF_PARAMETERS;
    int corner[3];
    find_tile(&grid, get_group_id(0), corner);
    patch own = {0};
    locate_patch(&grid, corner, &own);
    fetch_first_planes(&grid, &own);
    bool is_plain = is_plain_tile(&grid, corner);
    while (own.front < own.end_plane) {
        if (is_plain && are_plain_planes(&grid, own.front))
            take_turns(&grid, &own, &shared_planes, false);
        else
            take_turns(&grid, &own, &shared_planes, true);
    }
}
