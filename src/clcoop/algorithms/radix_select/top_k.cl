// The kernels of top_k. The one query finds the last key to keep. All lower keys are then
// collected, and as many of the first equal ones as make `k`, in the order of their indices.
#include "generated.h"
#include "radix_select.cl"

SCALAR_KERNEL begin(SELECTION_PARAMETERS, ulong k) {
    const selection job = SELECTION;
    begin_query(&job, k - 1);
}

// A tally is of the lower keys and of the equal ones.
COOP__INLINE ulong2 tally_of(const selection *job, ulong row, ulong first, uint start, uint end,
                             uint step, sort_key last_key) {
    uint lower = 0, equal = 0;
#pragma unroll 8
    for (uint place = start; place < end; place += step) {
        sort_key key = key_at(job, row, first + place);
        lower += key < last_key;
        equal += key == last_key;
    }
    return (ulong2)(lower, equal);
}

// This and the next have a group for each span of each row.
SCALAR_KERNEL tally_spans(SELECTION_PARAMETERS, global ulong2 *tallies) {
    COOP_LOCAL counts_scratch scratch;
    const selection job = SELECTION;
    ulong row = get_group_id(0) / spans;
    sort_key last_key = states[query_slot(&job, PASSES, row, 0)].prefix;
    tile_span tiles = span_of(&job, get_group_id(0) % spans);
    ulong2 tally = 0;
    for (ulong tile = tiles.first_tile; tile < tiles.end_tile; tile++)
        if (bounds_at(&job, row, tile)->low <= last_key)
            tally += tally_of(&job, row, tile * TILE_ITEMS, get_local_id(0),
                              tile_length(job.row_length, tile), GROUP_SIZE, last_key);
    tally = counts_reduce(&scratch, tally);
    if (get_local_id(0) == 0)
        tallies[get_group_id(0)] = tally;
}

// Each work-item takes a run of a tile's items.
SCALAR_KERNEL collect(SELECTION_PARAMETERS, global const ulong2 *tallies, ulong k,
                      global KEY_WORD *kept_items, global long *kept_indices) {
    COOP_LOCAL counts_scratch scratch;
    const selection job = SELECTION;
    const ulong row = get_group_id(0) / spans;
    const uint span = get_group_id(0) % spans, run_items = TILE_ITEMS / GROUP_SIZE;
    const query_state last = states[query_slot(&job, PASSES, row, 0)];
    if (job.row_length < k || all(tallies[get_group_id(0)] == 0))
        return;
    ulong2 before = 0;
    for (uint earlier = get_local_id(0); earlier < span; earlier += GROUP_SIZE)
        before += tallies[row * spans + earlier];
    before = counts_reduce(&scratch, before);
    tile_span tiles = span_of(&job, span);
    for (ulong tile = tiles.first_tile; tile < tiles.end_tile; tile++) {
        sort_key lowest = bounds_at(&job, row, tile)->low;
        if (lowest > last.prefix || (lowest == last.prefix && before.y > last.rank))
            continue;
        ulong first = tile * TILE_ITEMS;
        uint start = get_local_id(0) * run_items,
             end = min(start + run_items, tile_length(job.row_length, tile));
        ulong2 tally = tally_of(&job, row, first, start, end, 1, last.prefix);
        counts_prefix in_tile = counts_scan(&scratch, tally);
        ulong2 seen = before + in_tile.exclusive;
        before += in_tile.total;
        end = any(tally != 0) ? end : start;
        for (uint place = start; place < end; place++) {
            KEY_WORD item = *x_at(&job.x, row * job.row_length + first + place);
            sort_key key = key_of(item) ^ job.flip;
            if (key > last.prefix)
                continue;
            if (key < last.prefix || seen.y <= last.rank) {
                ulong slot = row * k + seen.x + min(seen.y, last.rank + 1);
                kept_items[slot] = item;
                kept_indices[slot] = first + place;
            }
            seen += (ulong2)(key < last.prefix, key == last.prefix);
        }
        extra_barrier();
    }
    extra_barrier();
}
