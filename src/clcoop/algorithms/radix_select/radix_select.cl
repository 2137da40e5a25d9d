// Radix select: finds the key of a given rank in each row, one digit in each pass, the highest
// first. A row may have several queries. The entry files are quantile.cl and top_k.cl.
//
// The first pass also notes each tile's bounds, so later ones read only tiles that may matter.
#include <clcoop/private/tiles/tiles.h>
#include "../sort/keys.cl"
#include "../sort/bounds.cl"

#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>

#define COOP_GROUP_NAME counts
#define COOP_GROUP_TYPE ulong2
#define COOP_GROUP_OP(a, b) ((a) + (b))
#define COOP_GROUP_IDENTITY (ulong2)0
#include <clcoop/group.h>

#define DIGITS (1u << DIGIT_BITS)
#define BATCH_ITEMS 16 // of a work-item, whose loads are under way at once

typedef struct {
    ulong prefix; // the digits so far, followed by zeros
    ulong rank;   // among the keys that begin with those
} query_state;

typedef struct {
    x_view x;
    ulong rows, row_length;
    uint queries, spans;          // of each row. A group takes a span of tiles
    sort_key flip;                // inverts the keys, to begin with the largest
    global query_state *states;   // [pass, and the end][row][query]
    global coop__counter *counts; // [pass][row][query][digit]
    global key_bounds *bounds;    // [row][tile]
    global uint *has_nan;         // [row]
} selection;

#define SELECTION_PARAMETERS                                                                       \
    VIEW_PARAMETERS(x), global const coop__length *length, ulong most, ulong rows, uint queries,   \
        uint spans, uint descends, global query_state *states, global coop__counter *counts,       \
        global key_bounds *bounds, global uint *has_nan
#define SELECTION                                                                                  \
    {VIEW_OF(x), rows,   size_of(length, most),                                                    \
     queries,    spans,  descends ? LAST_KEY : 0,                                                  \
     states,     counts, bounds,                                                                   \
     has_nan}

COOP__INLINE sort_key key_at(const selection *job, ulong row, ulong index) {
    return key_of(*x_at(&job->x, row * job->row_length + index)) ^ job->flip;
}

// The place of a query's state before a pass, and of its counts in that pass.
COOP__INLINE ulong query_slot(const selection *job, uint pass, ulong row, uint query) {
    return (pass * job->rows + row) * job->queries + query;
}

COOP__INLINE tile_span span_of(const selection *job, uint span) {
    ulong tiles = tile_count(job->row_length);
    tile_span own = {span * tiles / job->spans, (span + 1) * tiles / job->spans};
    return own;
}

COOP__INLINE global key_bounds *bounds_at(const selection *job, ulong row, ulong tile) {
    return job->bounds + row * tile_count(job->row_length) + tile;
}

// For the entry's first kernel, with a group for each query of each row.
COOP__INLINE void begin_query(const selection *job, ulong rank) {
    for (uint pass = 0; pass < PASSES; pass++)
        for (uint digit = get_local_id(0); digit < DIGITS; digit += GROUP_SIZE)
            job->counts[(query_slot(job, pass, 0, 0) + get_group_id(0)) * DIGITS + digit].count = 0;
    query_state first = {0, rank};
    for (uint pass = get_local_id(0); pass <= PASSES; pass += GROUP_SIZE)
        job->states[query_slot(job, pass, 0, 0) + get_group_id(0)] = first;
    if (get_local_id(0) == 0 && get_group_id(0) % job->queries == 0)
        job->has_nan[get_group_id(0) / job->queries] = false;
}

// Neighbouring queries with the same prefix share the counts of the first.
COOP__INLINE uint counting_query(const selection *job, uint pass, ulong row, uint query) {
    global const query_state *states = job->states + query_slot(job, pass, row, 0);
    while (query > 0 && states[query - 1].prefix == states[query].prefix)
        query--;
    return query;
}

COOP__INLINE uint shift_of(uint pass) {
    return sub_sat((uint)KEY_BITS, DIGIT_BITS * (pass + 1));
}

// Counts the digits of the keys from `wanted.low` to `wanted.high`, and returns the bounds of all.
COOP__INLINE key_bounds count_tile(const selection *job, ulong row, ulong tile, key_bounds wanted,
                                   uint shift, COOP_LOCAL uint *counts) {
    key_bounds bounds = no_bounds();
    uint length = tile_length(job->row_length, tile);
    for (uint start = get_local_id(0); start < length; start += BATCH_ITEMS * GROUP_SIZE) {
        sort_key keys[BATCH_ITEMS];
        bool is_whole = start + (BATCH_ITEMS - 1) * GROUP_SIZE < length;
        uint held = is_whole ? BATCH_ITEMS : (length - start + GROUP_SIZE - 1) / GROUP_SIZE;
        if (is_whole)
#pragma unroll
            for (uint item = 0; item < BATCH_ITEMS; item++)
                keys[item] = key_at(job, row, tile * TILE_ITEMS + start + item * GROUP_SIZE);
        else
#pragma unroll
            for (uint item = 0; item < BATCH_ITEMS; item++)
                keys[item] =
                    key_at(job, row, tile * TILE_ITEMS + start + min(item, held - 1) * GROUP_SIZE);
#pragma unroll
        for (uint item = 0; item < BATCH_ITEMS; item++) {
            bounds = widened(bounds, keys[item]);
            sort_key above = keys[item] - wanted.low;
            if (above > wanted.high - wanted.low || item >= held)
                continue;
            if (GROUP_SIZE == 1)
                counts[above >> shift]++;
            else
                atomic_inc(counts + (above >> shift));
        }
    }
    return bounds;
}

#if GROUP_SIZE == 1 && IS_FLOAT
// The same for a CPU's later passes over floats. Their magnitudes rule most out, and are quicker to
// work out than keys. Flipping a key moves its magnitude by one.
COOP__INLINE void count_floats(const selection *job, ulong row, ulong tile, key_bounds wanted,
                               uint shift, COOP_LOCAL uint *counts) {
    sort_key nearest = clamp(SIGN_KEY, wanted.low, wanted.high);
    sort_key least = sub_sat(abs_diff(nearest, SIGN_KEY), (sort_key)1);
    sort_key most = max(abs_diff(wanted.low, SIGN_KEY), abs_diff(wanted.high, SIGN_KEY)) + 1;
    sort_key width = (most >= NAN_KEY(KEY_BYTES) - SIGN_KEY ? SIGN_KEY : most) - least;
    ulong first = row * job->row_length + tile * TILE_ITEMS,
          end = first + tile_length(job->row_length, tile);
#pragma unroll 4
    for (ulong index = first; index < end; index++) {
        KEY_WORD item = *x_at(&job->x, index);
        if ((item & (SIGN_KEY - 1)) - least > width)
            continue;
        sort_key above = (key_of(item) ^ job->flip) - wanted.low;
        if (above <= wanted.high - wanted.low)
            counts[above >> shift]++;
    }
}
#endif

// A group for each query of each span of each row. A span's groups are adjacent, to share the
// cache.
COOP__INLINE void count_span(const selection *job, uint pass, bool is_first,
                             COOP_LOCAL uint *counts, COOP_LOCAL bounds_scratch *scratch) {
    uint query = get_group_id(0) % job->queries, span = get_group_id(0) / job->queries % job->spans;
    ulong row = get_group_id(0) / job->queries / job->spans,
          slot = query_slot(job, pass, row, query);
    if (counting_query(job, pass, row, query) != query)
        return;
    key_bounds wanted = {0, LAST_KEY};
    if (!is_first) {
        wanted.low = job->states[slot].prefix;
        wanted.high = wanted.low + (((sort_key)1 << shift_of(pass - 1)) - 1);
    }
    for (uint digit = get_local_id(0); digit < DIGITS; digit += GROUP_SIZE)
        counts[digit] = 0;
    group_barrier(); // the counts are zero
    tile_span tiles = span_of(job, span);
    for (ulong tile = tiles.first_tile; tile < tiles.end_tile; tile++) {
        global key_bounds *noted = bounds_at(job, row, tile);
        if (!is_first && (noted->low > wanted.high || noted->high < wanted.low))
            continue;
#if GROUP_SIZE == 1 && IS_FLOAT
        if (!is_first) {
            count_floats(job, row, tile, wanted, shift_of(pass), counts);
            continue;
        }
#endif
        key_bounds found = count_tile(job, row, tile, wanted, shift_of(pass), counts);
        if (is_first && GROUP_SIZE > 1)
            found = bounds_reduce(scratch, found);
        if (is_first && get_local_id(0) == 0) {
            *noted = found;
            if (IS_FLOAT && found.high == NAN_KEY(KEY_BYTES))
                atomic_or(job->has_nan + row, true);
        }
    }
    group_barrier(); // all have counted
    for (uint digit = get_local_id(0); digit < DIGITS; digit += GROUP_SIZE)
        if (counts[digit])
            coop__counter_add(job->counts + slot * DIGITS + digit, counts[digit]);
}

SCALAR_KERNEL count_first_digits(SELECTION_PARAMETERS, uint pass) {
    COOP_LOCAL uint own_counts[DIGITS];
    COOP_LOCAL bounds_scratch scratch;
    const selection job = SELECTION;
    count_span(&job, 0, true, own_counts, &scratch);
}

SCALAR_KERNEL count_later_digits(SELECTION_PARAMETERS, uint pass) {
    COOP_LOCAL uint own_counts[DIGITS];
    const selection job = SELECTION;
    count_span(&job, pass, false, own_counts, 0);
}

// A group for each query of each row.
SCALAR_KERNEL choose_digit(SELECTION_PARAMETERS, uint pass) {
    COOP_LOCAL counts_scratch scratch;
    const selection job = SELECTION;
    const uint query = get_group_id(0) % queries, each = DIGITS / GROUP_SIZE,
               first = get_local_id(0) * each;
    const ulong row = get_group_id(0) / queries;
    query_state state = states[query_slot(&job, pass, row, query)];
    global const coop__counter *own =
        counts + query_slot(&job, pass, row, counting_query(&job, pass, row, query)) * DIGITS +
        first;
    ulong before = 0;
    for (uint digit = 0; digit < each; digit++)
        before += own[digit].count;
    before = counts_scan(&scratch, (ulong2)(before, 0)).exclusive.x;
    for (uint digit = 0; digit < each; before += own[digit++].count) {
        query_state next = {state.prefix | (ulong)(first + digit) << shift_of(pass),
                            state.rank - before};
        if (next.rank < own[digit].count)
            states[query_slot(&job, pass + 1, row, query)] = next;
    }
}
