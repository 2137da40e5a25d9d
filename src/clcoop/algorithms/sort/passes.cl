// The GPU's radix sort of long segments: a pass for each digit that the keys need, the lowest
// first. A group puts a tile in order in local memory, and writes each digit's items as one run.
//
// Where the runs go comes from look_back.cl, in the same launch, or else from counts.cl.
#include "generated.h"
#include "job.cl"

#define COOP_GROUP_NAME tile
#define COOP_GROUP_TYPE ulong
#define COOP_GROUP_OP(a, b) ((a) + (b))
#define COOP_GROUP_IDENTITY 0UL
#define COOP_GROUP_SIZE GROUP_SIZE
#define COOP_GROUP_ITEMS TILE_ROWS
#include <clcoop/group.h>

#define FOR_EACH_DIGIT(digit)                                                                      \
    for (uint digit = get_local_id(0); digit < COOP_DIGITS; digit += GROUP_SIZE)

#include "survey.cl"

// Replaces a count for each digit by the sum of the lower digits'. The caller's barriers go before
// and after.
COOP__INLINE void sum_lower_digits(COOP_LOCAL tile_scratch *scratch, COOP_LOCAL ulong *counts) {
    const uint each = (COOP_DIGITS + get_local_size(0) - 1) / get_local_size(0);
    uint first = get_local_id(0) * each, end = min(first + each, (uint)COOP_DIGITS);
    ulong sum = 0;
    for (uint digit = first; digit < end; digit++)
        sum += counts[digit];
    sum = tile_scan(scratch, sum).exclusive;
    for (uint digit = first; digit < end; digit++) {
        ulong count = counts[digit];
        counts[digit] = sum;
        sum += count;
    }
}

// Adds the digits of a tile's items to `counts`.
COOP__INLINE void count_tile(const sort_job *job, const sort_pass *pass, ulong first, uint length,
                             COOP_LOCAL uint *counts, key_spread *spread) {
    for (uint start = get_local_id(0); start < length; start += BATCH_ITEMS * GROUP_SIZE) {
        KEY_WORD items[BATCH_ITEMS];
        load_batch(&pass->from.keys, first, start, length, GROUP_SIZE, items);
#pragma unroll
        for (uint item = 0; item < BATCH_ITEMS; item++) {
            widen_spread(spread, key_in(job, items[item]));
            if (start + item * GROUP_SIZE < length)
                atomic_inc(counts + digit_of(job, pass, items[item]));
        }
    }
}

// ---- A tile

// Gaps put the items of a digit on different banks even if the keys count up or down.
#define SLOT_OF(place) ((place) + (place) / COOP_DIGITS)

typedef struct {
    tile__ranking ranking;
    union {
        KEY_WORD keys[SLOT_OF(TILE_ITEMS)];
        VALUE_WORD values[SLOT_OF(TILE_ITEMS)];
    } staged;
    ulong targets[COOP_DIGITS]; // an item goes to its digit's target plus its rank in the tile
} pass_scratch;

typedef struct {
    ulong first, segment_start;
    uint length;
    uint digits[TILE_ROWS], team_ranks[TILE_ROWS];
    VALUE_WORD values[TILE_ROWS];
} held_tile;

// Stages the keys, and counts their digits. Places past the end get the last digit and rank.
COOP__INLINE void read_tile(const sort_job *job, const sort_pass *pass,
                            COOP_LOCAL pass_scratch *scratch, held_tile *tile) {
    KEY_WORD items[TILE_ROWS];
    ulong own_first = tile->first + tile_place(0);
    FOR_EACH_ROW (row)
        items[row] = tile_place(row) < tile->length
                         ? *keys_at(&pass->from.keys, own_first + (tile_place(row) - tile_place(0)))
                         : 0;
    keys_prefetch(&pass->from.keys, job->segments.size, tile->first / TILE_ITEMS + PREFETCH_TILES);
    FOR_EACH_ROW (row) {
        scratch->staged.keys[SLOT_OF(tile_place(row))] = items[row];
        tile->digits[row] =
            tile_place(row) < tile->length ? digit_of(job, pass, items[row]) : COOP_DIGITS - 1;
    }
    tile__count_digits(&scratch->ranking, tile->digits, tile->team_ranks);
}

// Of the tile's items, without the places past its end.
COOP__INLINE uint count_of(COOP_LOCAL pass_scratch *scratch, const held_tile *tile, uint digit) {
    COOP_LOCAL ushort *starts = scratch->ranking.coop__starts;
    return min((uint)starts[digit + 1], tile->length) - starts[digit];
}

// Ranks the keys, and starts to load the values, which are not needed for a while.
COOP__INLINE void order_tile(const sort_job *job, const sort_pass *pass,
                             COOP_LOCAL pass_scratch *scratch, held_tile *tile) {
    tile__order_digits(&scratch->ranking, tile->digits, tile->team_ranks);
#if HAS_VALUES
    ulong own_first = tile->first + get_local_id(0);
    int reach = (int)tile->length - (int)get_local_id(0);
    if (HAS_INDICES && pass->is_first)
        FOR_EACH_ROW (row)
            tile->values[row] = index_value(own_first + row * GROUP_SIZE, tile->segment_start);
    else
        FOR_EACH_ROW (row)
            tile->values[row] = (int)(row * GROUP_SIZE) < reach
                                    ? *values_at(&pass->from.values, own_first + row * GROUP_SIZE)
                                    : 0;
#endif
}

COOP__INLINE void write_values(const sort_job *job, const sort_pass *pass,
                               COOP_LOCAL pass_scratch *scratch, const held_tile *tile,
                               const uint *packed_digits, bool is_last) {
    FOR_EACH_ROW (row) {
        uint rank = row * GROUP_SIZE + get_local_id(0);
        uint digit = packed_digits[row / 4] >> row % 4 * 8 & (COOP_DIGITS - 1);
        // As volatile it is read again, and does not take a register since the keys were written.
        uint place = ((volatile local ushort *)scratch->ranking.coop__order)[rank];
        VALUE_WORD value = scratch->staged.values[SLOT_OF(place)];
        ulong index = scratch->targets[digit] + rank;
        if (rank < tile->length && is_last)
            store_final_value(job, index, value);
        if (rank < tile->length && !is_last)
            *values_at(&pass->to.values, index) = value;
    }
}

// Everyone must be able to see the targets.
COOP__INLINE void write_tile(const sort_job *job, const sort_pass *pass,
                             COOP_LOCAL pass_scratch *scratch, const held_tile *tile) {
    uint packed_digits[(TILE_ROWS + 3) / 4] = {0};
    uint written = HAS_INDICES && pass->is_last && job->flags & DROPS_KEYS ? 0 : tile->length;
    FOR_EACH_ROW (row) {
        uint rank = row * GROUP_SIZE + get_local_id(0), place = scratch->ranking.coop__order[rank];
        KEY_WORD item = scratch->staged.keys[SLOT_OF(place)];
        uint digit = digit_of(job, pass, item);
        packed_digits[row / 4] |= digit << row % 4 * 8;
        ulong index = scratch->targets[digit] + rank;
        if (rank < written)
            *keys_at(&pass->to.keys, index) = item;
    }
#if HAS_VALUES
    group_barrier(); // the keys have been read, and the values take their room
    FOR_EACH_ROW (row)
        scratch->staged.values[SLOT_OF(row * GROUP_SIZE + (uint)get_local_id(0))] =
            tile->values[row];
    group_barrier(); // everyone sees the values
    if (HAS_INDICES && pass->is_last)
        write_values(job, pass, scratch, tile, packed_digits, true);
    else
        write_values(job, pass, scratch, tile, packed_digits, false);
#endif
}

#if LOOKS_BACK
#include "look_back.cl"
#else
#include "counts.cl"
#endif
