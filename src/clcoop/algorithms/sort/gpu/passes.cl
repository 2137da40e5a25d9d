// The GPU's radix sort of long segments: a pass for each digit that the keys need, the lowest
// first. A group puts a tile in order in local memory, and writes each digit's items as one run.
//
// Where the runs go comes from look_back.cl, in the same launch, or else from counts.cl.
#include "generated.h"
#include "../job.cl"

#define COOP_GROUP_NAME tile
#define COOP_GROUP_TYPE INDEX_WORD
#define COOP_GROUP_OP(a, b) ((a) + (b))
#define COOP_GROUP_IDENTITY 0
#define COOP_GROUP_SIZE GROUP_SIZE
#define COOP_GROUP_ITEMS TILE_ROWS
#include <clcoop/group.h>

#define FOR_EACH_DIGIT(digit)                                                                      \
    for (uint digit = get_local_id(0); digit < COOP_DIGITS; digit += GROUP_SIZE)

#include "survey.cl"

// Replaces each count by the sum of those before it. The caller's barriers go before and after.
COOP__INLINE void sum_counts(COOP_LOCAL tile_scratch *scratch, COOP_LOCAL INDEX_WORD *counts,
                             uint length, uint group_size) {
    const uint each = (length + group_size - 1) / group_size;
    uint first = get_local_id(0) * each, end = min(first + each, length);
    INDEX_WORD sum = 0;
    for (uint index = first; index < end; index++)
        sum += counts[index];
    sum = tile_scan(scratch, sum).exclusive;
    for (uint index = first; index < end; index++) {
        INDEX_WORD count = counts[index];
        counts[index] = sum;
        sum += count;
    }
}

// Adds the digits of a tile's items to `counts`, which has one more for places past the end.
COOP__INLINE void count_tile(const sort_job *job, const sort_pass *pass, ulong first, uint length,
                             COOP_LOCAL uint *counts, key_spread *spread) {
    for (uint start = get_local_id(0); start < length; start += BATCH_ITEMS * GROUP_SIZE) {
        KEY_WORD items[BATCH_ITEMS];
        load_batch(&pass->from.keys, first, start, length, GROUP_SIZE, items);
        FOR_EACH_IN_BATCH (item) {
            widen_spread(spread, key_of(items[item]));
            bool exists = start + item * GROUP_SIZE < length;
            atomic_inc(counts + (exists ? digit_of(job, pass, items[item]) : COOP_DIGITS));
        }
    }
}

// ---- A tile
//
// A test of each row against the tile's length would also keep the rows' loads from overlapping. So
// steps that take `is_whole` are compiled twice.

// Gaps put the items of a digit on different banks even if the keys count up or down.
#define SLOT_OF(place) ((place) + (place) / COOP_DIGITS)

// If teams begin at a gap, the rows' slots lie at constant distances.
COOP__INLINE uint own_slot(uint row) {
    return COOP__TEAM * TILE_ROWS % COOP_DIGITS
               ? SLOT_OF(tile_place(row))
               : SLOT_OF(tile_place(0)) + SLOT_OF(row * COOP__TEAM);
}

typedef struct {
    tile__ranking ranking;
    union {
        KEY_WORD keys[SLOT_OF(TILE_ITEMS)];
        VALUE_WORD values[SLOT_OF(TILE_ITEMS)];
    } staged;
    INDEX_WORD targets[COOP_DIGITS]; // an item goes to its digit's target plus its rank in the tile
} pass_scratch;

typedef struct {
    ulong first, segment_start;
    uint length;
    uint digits[TILE_ROWS], team_ranks[TILE_ROWS];
    uint ranked_digits[(TILE_ROWS + 3) / 4]; // those of the keys that it has written, as bytes
    KEY_WORD ranked[TILE_ROWS];
} held_tile;

COOP__INLINE ulong own_index(const held_tile *tile, uint row) {
    return tile->first + tile_place(0) + row * COOP__TEAM;
}

COOP__INLINE bool has_row(const held_tile *tile, uint row) {
    return (int)(row * COOP__TEAM) < (int)tile->length - (int)tile_place(0);
}

// Places past the end get the last digit, and so the last ranks.
COOP__INLINE void stage_keys(const sort_job *job, const sort_pass *pass,
                             COOP_LOCAL pass_scratch *scratch, held_tile *tile, bool is_whole) {
    KEY_WORD items[TILE_ROWS];
    FOR_EACH_ROW (row)
        items[row] =
            is_whole || has_row(tile, row) ? *keys_at(&pass->from.keys, own_index(tile, row)) : 0;
    keys_prefetch(&pass->from.keys, job->segments.size, tile->first + PREFETCH_TILES * TILE_ITEMS);
    FOR_EACH_ROW (row) {
        scratch->staged.keys[own_slot(row)] = items[row];
        bool exists = is_whole || has_row(tile, row);
        tile->digits[row] = digit_of(job, pass, items[row]) | (exists ? 0 : COOP_DIGITS - 1);
    }
}

// Stages the keys, and counts their digits.
COOP__INLINE void read_tile(const sort_job *job, const sort_pass *pass,
                            COOP_LOCAL pass_scratch *scratch, held_tile *tile) {
    if (tile->length == TILE_ITEMS)
        stage_keys(job, pass, scratch, tile, true);
    else
        stage_keys(job, pass, scratch, tile, false);
    tile__count_digits(&scratch->ranking, tile->digits, tile->team_ranks);
}

// Of the tile's items, without the places past its end.
COOP__INLINE uint count_of(COOP_LOCAL pass_scratch *scratch, const held_tile *tile, uint digit) {
    COOP_LOCAL ushort *starts = scratch->ranking.coop__starts;
    return min((uint)starts[digit + 1], tile->length) - starts[digit];
}

COOP__INLINE KEY_WORD ranked_key(COOP_LOCAL pass_scratch *scratch, uint row) {
    uint place = scratch->ranking.coop__order[row * GROUP_SIZE + get_local_id(0)];
    return scratch->staged.keys[SLOT_OF(place)];
}

// All that needs no targets. Keys with values are taken at once, and keys alone as they are
// written, which is the quicker way for each.
COOP__INLINE void order_tile(const sort_job *job, const sort_pass *pass,
                             COOP_LOCAL pass_scratch *scratch, held_tile *tile) {
    tile__order_digits(&scratch->ranking, tile->digits, tile->team_ranks);
#if HAS_VALUES
    if (!HAS_INDICES || !pass->is_first)
        values_prefetch(&pass->from.values, job->segments.size, tile->first);
    FOR_EACH_ROW (row)
        tile->ranked[row] = ranked_key(scratch, row);
#endif
}

// Writes those of the first `count` ranks.
COOP__INLINE void write_keys(const sort_job *job, const sort_pass *pass,
                             COOP_LOCAL pass_scratch *scratch, held_tile *tile, uint count,
                             bool is_whole) {
    FOR_EACH_ROW (row) {
        KEY_WORD item = HAS_VALUES ? tile->ranked[row] : ranked_key(scratch, row);
        uint rank = row * GROUP_SIZE + get_local_id(0), digit = digit_of(job, pass, item);
        tile->ranked_digits[row / 4] =
            (row % 4 ? tile->ranked_digits[row / 4] : 0) + (digit << row % 4 * 8);
        INDEX_WORD index = scratch->targets[digit] + rank;
        if (is_whole || rank < count)
            *keys_at(&pass->to.keys, index) = item;
    }
}

COOP__INLINE void stage_values(const sort_pass *pass, COOP_LOCAL pass_scratch *scratch,
                               const held_tile *tile) {
    VALUE_WORD values[TILE_ROWS];
    if (HAS_INDICES && pass->is_first)
        FOR_EACH_ROW (row)
            values[row] = index_value(own_index(tile, row), tile->segment_start);
    else
        FOR_EACH_ROW (row)
            values[row] =
                has_row(tile, row) ? *values_at(&pass->from.values, own_index(tile, row)) : 0;
    FOR_EACH_ROW (row)
        scratch->staged.values[own_slot(row)] = values[row];
}

COOP__INLINE void write_values(const sort_job *job, const sort_pass *pass,
                               COOP_LOCAL pass_scratch *scratch, const held_tile *tile,
                               bool is_last, bool is_whole) {
    FOR_EACH_ROW (row) {
        uint rank = row * GROUP_SIZE + get_local_id(0);
        uint digit = tile->ranked_digits[row / 4] >> row % 4 * 8 & (COOP_DIGITS - 1);
        // As volatile it is read again, and does not take a register since the keys were written.
        uint place = ((volatile local ushort *)scratch->ranking.coop__order)[rank];
        VALUE_WORD value = scratch->staged.values[SLOT_OF(place)];
        INDEX_WORD index = scratch->targets[digit] + rank;
        if (!is_whole && rank >= tile->length)
            continue;
        if (HAS_INDICES && is_last)
            store_final_value(job, index, value);
        else
            *values_at(&pass->to.values, index) = value;
    }
}

// It follows a barrier, so the targets are there to see, and values may take the keys' room.
COOP__INLINE void write_tile(const sort_job *job, const sort_pass *pass,
                             COOP_LOCAL pass_scratch *scratch, held_tile *tile) {
    uint written = HAS_INDICES && pass->is_last && job->flags & DROPS_KEYS ? 0 : tile->length;
    if (written == TILE_ITEMS)
        write_keys(job, pass, scratch, tile, written, true);
    else
        write_keys(job, pass, scratch, tile, written, false);
#if HAS_VALUES
    stage_values(pass, scratch, tile);
    group_barrier(); // everyone sees the values
    if (tile->length < TILE_ITEMS)
        write_values(job, pass, scratch, tile, pass->is_last, false);
    else if (HAS_INDICES && pass->is_last)
        write_values(job, pass, scratch, tile, true, true);
    else
        write_values(job, pass, scratch, tile, false, true);
#endif
}

#if LOOKS_BACK
#include "look_back.cl"
#else
#include "counts.cl"
#endif
