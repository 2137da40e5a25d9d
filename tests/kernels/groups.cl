// x -> scale * x + shift. Composing these is associative but not commutative.
typedef struct {
    uint scale, shift;
} affine;

static affine compose(affine first, affine second) {
    affine both = {first.scale * second.scale, first.shift * second.scale + second.shift};
    return both;
}

#define COOP_GROUP_NAME chain
#define COOP_GROUP_TYPE affine
#define COOP_GROUP_OP(a, b) compose(a, b)
#define COOP_GROUP_IDENTITY {1, 0}
#include <clcoop/group.h>

#define COOP_GROUP_NAME min
#define COOP_GROUP_TYPE char
#define COOP_GROUP_OP(a, b) min(a, b)
#define COOP_GROUP_IDENTITY CHAR_MAX
#include <clcoop/group.h>

#define COOP_GROUP_NAME vector_sum
#define COOP_GROUP_TYPE float4
#define COOP_GROUP_OP(a, b) a + b
#define COOP_GROUP_IDENTITY 0.0f
#include <clcoop/group.h>

typedef struct {
    ushort bins[101];
} histogram;

static histogram merge(histogram a, histogram b) {
    for (int bin = 0; bin < 101; bin++)
        a.bins[bin] += b.bins[bin];
    return a;
}

#define COOP_GROUP_NAME merged
#define COOP_GROUP_TYPE histogram
#define COOP_GROUP_OP(a, b) merge(a, b)
#define COOP_GROUP_IDENTITY {{0}}
#include <clcoop/group.h>

#define COOP_GROUP_NAME plain
#define COOP_GROUP_TYPE long
#include <clcoop/group.h>

static size_t place(void) {
    return coop_group_id() * coop_group_size() + coop_local_id();
}

kernel void scan_chain(global const affine *in, global affine *out) {
    COOP_LOCAL chain_scratch scratch;
    chain_prefix prefix = chain_scan(&scratch, in[place()]);
    out[4 * place()] = prefix.exclusive;
    out[4 * place() + 1] = prefix.inclusive;
    out[4 * place() + 2] = prefix.total;
    out[4 * place() + 3] = chain_reduce(&scratch, prefix.inclusive);
}

kernel void reduce(global char *bytes, global float4 *vectors) {
    local min_scratch byte_scratch;
    local vector_sum_scratch vector_scratch;
    bytes[place()] = min_reduce(&byte_scratch, bytes[place()]);
    vectors[place()] = vector_sum_reduce(&vector_scratch, vectors[place()]);
}

kernel void scan_large(global histogram *items) {
    local merged_scratch scratch;
    items[place()] = merged_scan(&scratch, items[place()]).inclusive;
}

// Gives four results a work-item: the broadcast, its rank, the count kept, and a packed value.
kernel void share(global const long *in, uint source, uint room, global long *out) {
    local plain_scratch scratch;
    local coop_rank_scratch rank_scratch;
    COOP_LOCAL long packed[65];
    coop_leader_write(packed[room], -2);
    long value = in[place()];
    out[4 * place()] = plain_broadcast(&scratch, value, source);
    out[4 * place() + 1] = coop_group_rank(&rank_scratch, value % 3 == 0).rank;
    uint count = plain_compact(&scratch, value % 3 == 0, value, packed, room);
    out[4 * place() + 2] = count;
    out[4 * place() + 3] = packed[coop_local_id() < min(count, room) ? coop_local_id() : room];
}

kernel void take_tickets(global uint *counter, global uint *group_tickets, global uint *out) {
    COOP_LOCAL uint ticket;
    coop_leader_write(ticket, coop_atomic_add(counter, 1));
    coop_leader_write(group_tickets[coop_group_id()], ticket);
    out[place()] = ticket + group_tickets[coop_group_id()];
}

// Static, called twice and too long for a compiler to want to inline it.
static uint scramble(local chain_scratch *scratch, uint value) {
    affine item = {1, value};
    item = chain_scan(scratch, item).inclusive;
    item = chain_scan(scratch, item).exclusive;
    return item.shift;
}

kernel void through_helper(global uint *values) {
    local chain_scratch scratch;
    values[place()] = scramble(&scratch, scramble(&scratch, values[place()]));
}

// Each work-item's wave and lane, its prefixes and total in the wave, and the last lane's value.
kernel void within_waves(global const affine *items, global uint2 *places, global affine *out) {
    ulong id = coop_group_id() * coop_group_size() + coop_local_id();
    chain_prefix prefix = chain_wave_scan(items[id]);
    places[id] = (uint2)(coop_wave_id(), coop_lane_id());
    out[5 * id] = prefix.exclusive;
    out[5 * id + 1] = prefix.inclusive;
    out[5 * id + 2] = prefix.total;
    out[5 * id + 3] = chain_wave_reduce(items[id]);
    out[5 * id + 4] = chain_wave_broadcast(items[id], coop_lane_count() - 1);
}

kernel void prefetching(global int *items) {
    coop_prefetch(items + get_global_size(0) - 1 - get_global_id(0));
    items[get_global_id(0)] += 1;
}
