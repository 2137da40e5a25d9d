// Part of chunks.cl, for inputs that are dense across the rows, along the second axis. A tile is
// TILE_HEIGHT rows of TILE_WIDTH items, so it has whole cache lines of these and of the others.
// Each row's piece starts up to TILE_LEAD items early, so that no store splits a sector.

#define JOB_SIZE                                                                                   \
    (layout.ACROSS_ROW.length * layout.down.length * (layout.row_count / layout.height) *          \
     TILE_ITEMS)

// The place of a tile's item, and how many rows there are from its own on.
COOP__INLINE chunk_place place_in_tile(const fuse_job *job, ulong tile, uint down, uint across,
                                       long *rows_left) {
    flat_index rest = (flat_index)tile;
    ulong column = take_index(&job->layout.ACROSS_ROW, &rest) * (ulong)TILE_WIDTH + across;
    ulong row = take_index(&job->layout.down, &rest) * (ulong)TILE_HEIGHT + down;
    chunk_place place = row_at(job, 2, rest);
#pragma unroll
    for (int array = 0; array < ARRAY_COUNT; array++)
        place.rows[array] += row * job->layout.strides[array][1];
    *rows_left = job->layout.height - row;
    place.first = column;
    place.row_items = *rows_left > 0 ? place.row_items : 0;
    place.slot = down * STAGE_PITCH + TILE_LEAD + across;
    return place;
}

// A CPU's own prefetcher follows no rows that are so short.
#define ROWS_AHEAD 4
#define PREFETCH_ROW(name, number, access)                                                         \
    if (job->layout.strides[number][0] == sizeof(name##_stored))                                   \
        coop__prefetch_ahead((size_t)DENSE_BYTE(name, number, 0) +                                 \
                             ROWS_AHEAD * job->layout.strides[number][1]);

COOP__INLINE void prefetch_later_row(const fuse_job *job, const chunk_place *place) {
#if LANES > 1 && TILE_WIDTH <= 512
    FOR_EACH_ARRAY(PREFETCH_ROW);
#endif
}

COOP__INLINE chunk_place locate(const fuse_job *job, ulong tile, uint own) {
    long rows_left;
    uint item = own * CHUNK_ITEMS;
    chunk_place place = place_in_tile(job, tile, item / TILE_WIDTH, item % TILE_WIDTH, &rows_left);
    uint lead = TILE_LEAD ? lead_of(job, &place) : 0;
    place.first -= lead;
    place.slot -= lead;
    prefetch_later_row(job, &place);
    return place;
}

#if HAS_STAGE

// A crossed input's item, so far from the tile's corner.
#define CROSSED_BYTE(name, number, down, across)                                                   \
    (job->name + corner->rows[number] + corner->first * job->layout.strides[number][0] +           \
     (across) * job->layout.strides[number][0] + (down) * sizeof(name##_stored))
#define CROSSED_ITEM(name, number, down, across)                                                   \
    (*(global const name##_stored *)CROSSED_BYTE(name, number, down, across))

#if GROUP_SIZE == 1

#define BLOCK_SIDE 16
#define FOR_EACH_LINE(line) _Pragma("unroll") for (uint line = 0; line < BLOCK_SIDE; line++)

// Four rounds of sorting even items from odd ones transpose 16 vectors.
#define STAGE_BLOCK(name, number, access)                                                          \
    {                                                                                              \
        name##_lanes lines[BLOCK_SIDE], sorted[BLOCK_SIDE];                                        \
        FOR_EACH_LINE (line) {                                                                     \
            lines[line] =                                                                          \
                *(global const name##_word *)CROSSED_BYTE(name, number, down, left + line);        \
            coop__prefetch_ahead(                                                                  \
                (size_t)CROSSED_BYTE(name, number, down, left + line + BLOCK_SIDE));               \
        }                                                                                          \
        _Pragma("unroll") for (int turn = 0; turn < 4; turn++) {                                   \
            FOR_EACH_LINE (line) {                                                                 \
                name##_lanes one = lines[2 * line % 16], other = lines[2 * line % 16 + 1];         \
                sorted[line] = line < 8 ? (name##_lanes)(one.even, other.even)                     \
                                        : (name##_lanes)(one.odd, other.odd);                      \
            }                                                                                      \
            FOR_EACH_LINE (line)                                                                   \
                lines[line] = sorted[line];                                                        \
        }                                                                                          \
        FOR_EACH_LINE (line)                                                                       \
            *(name##_word *)&stage->name[(down + line) * STAGE_PITCH + left] = lines[line];        \
    }

#define STAGE_ITEM(name, number, access)                                                           \
    stage->name[row * STAGE_PITCH + column] = CROSSED_ITEM(name, number, row, column);

// A few rows whose items take turns, as the colours of pixels do, have steps that the compiler
// knows.
#define IS_INTERLEAVED(name, number, access)                                                       \
    &(job->layout.strides[number][0] == TILE_HEIGHT * sizeof(name##_stored))
#define STAGE_INTERLEAVED(name, number, access)                                                    \
    for (long column = 0; column < width; column++) {                                              \
        _Pragma("unroll") for (long row = 0; row < TILE_HEIGHT; row++)                             \
            stage->name[row * STAGE_PITCH + column] =                                              \
            (&CROSSED_ITEM(name, number, 0, 0))[column * TILE_HEIGHT + row];                       \
    }

COOP__INLINE void stage_items(const fuse_job *job, fuse_stage *stage, const chunk_place *corner,
                              uint height, uint width) {
#if TILE_HEIGHT < BLOCK_SIDE
    if ((height == TILE_HEIGHT) FOR_EACH_STAGED_INPUT(IS_INTERLEAVED)) {
        FOR_EACH_STAGED_INPUT(STAGE_INTERLEAVED);
        return;
    }
#endif
    for (uint left = 0; left < width; left += BLOCK_SIDE) {
        uint down = 0, right = min(left + BLOCK_SIDE, width);
#if LANES == BLOCK_SIDE
        for (; (right == left + BLOCK_SIDE) & (down + BLOCK_SIDE <= height); down += BLOCK_SIDE) {
            FOR_EACH_STAGED_INPUT(STAGE_BLOCK);
        }
#endif
        for (uint row = down; row < height; row++) {
            for (uint column = left; column < right; column++) {
                FOR_EACH_STAGED_INPUT(STAGE_ITEM);
            }
        }
    }
}

#else

#define OWN_ITEMS ((TILE_HEIGHT * STAGE_WIDTH + GROUP_SIZE - 1) / GROUP_SIZE)
#define ITEMS_AT_ONCE (OWN_ITEMS <= 20 ? OWN_ITEMS : 16)
#define FOR_EACH_IN_TURN(turn) _Pragma("unroll") for (uint turn = 0; turn < ITEMS_AT_ONCE; turn++)
#define DOWN(turn) ((first + (turn) * GROUP_SIZE) % TILE_HEIGHT)
#define ACROSS(turn) ((first + (turn) * GROUP_SIZE) / TILE_HEIGHT)

// Neighbouring work-items take neighbouring rows.
#define STAGE_SOME(name, number, access)                                                           \
    {                                                                                              \
        name##_item items[ITEMS_AT_ONCE];                                                          \
        FOR_EACH_IN_TURN (turn)                                                                    \
            items[turn] = (DOWN(turn) < height) & (ACROSS(turn) - skipped < width - skipped)       \
                              ? CROSSED_ITEM(name, number, DOWN(turn), ACROSS(turn))               \
                              : (name##_item)0;                                                    \
        FOR_EACH_IN_TURN (turn) {                                                                  \
            if (ACROSS(turn) < STAGE_WIDTH)                                                        \
                stage->name[DOWN(turn) * STAGE_PITCH + ACROSS(turn)] = items[turn];                \
        }                                                                                          \
    }

COOP__INLINE void stage_items(const fuse_job *job, COOP_LOCAL fuse_stage *stage,
                              const chunk_place *corner, uint height, uint width) {
    uint skipped = (uint)max(-corner->first, 0L); // the columns before the rows begin
#pragma unroll
    for (uint batch = 0; batch < OWN_ITEMS; batch += ITEMS_AT_ONCE) {
        uint first = (uint)get_local_id(0) % GROUP_SIZE + batch * GROUP_SIZE;
        FOR_EACH_STAGED_INPUT(STAGE_SOME);
    }
    group_barrier(); // each work-item takes items that others have staged
}

#endif

COOP__INLINE void fill_stage(const fuse_job *job, STAGE_SPACE fuse_stage *stage, ulong tile) {
    long rows_left;
    chunk_place corner = place_in_tile(job, tile, 0, 0, &rows_left);
    corner.first -= TILE_LEAD;
    uint width = (uint)min(corner.row_items - corner.first, (long)STAGE_WIDTH);
    stage_items(job, stage, &corner, (uint)min(rows_left, (long)TILE_HEIGHT), width);
}

#endif
