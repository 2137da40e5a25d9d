// Part of arena.h: CPU cores that share a counter take turns at its cache line. So a thread that
// makes many calls claims a chunk, and serves them from that.
//
// A chunk is a share of what its thread has had in this launch, and serves blocks of up to a share
// of itself. So its unused end is at most that share too, and the arena's reserve covers all gaps.

#define COOP__CHUNK_SHARE 16

// Counts the rest of a chunk as a gap.
static inline void coop__drop_chunk(global coop__arena_state *state, ulong chunk) {
    uint rest = sub_sat((uint)(chunk >> 32), (uint)chunk);
    if (rest)
        coop__counter_add(&state->gaps, rest);
}

// A block from the counter, with a new chunk behind it if the thread has earned one.
COOP__CALLED ulong coop__claim_with_chunk(coop__arena arena, global coop__arena_stripe *own,
                                          uint grains, bool is_used_up) {
    global coop__arena_state *state = arena.state;
    ulong served = min(coop_atomic_load64(&own->served), (ulong)arena.room);
    uint size = (uint)served / COOP__CHUNK_SHARE, limit = size / COOP__CHUNK_SHARE;
    bool renews = (is_used_up || coop_atomic_load64(&own->limit) == 0) && grains <= limit &&
                  coop__agree_on_chunks(state, COOP__CHUNKS_TAKEN) == COOP__CHUNKS_TAKEN;
    size = renews ? size : grains;
    coop_atomic_add64(&own->served, size);
    ulong first = coop__arena_claim(arena, size);
    if (renews && first == COOP__NO_PLACE)
        coop__counter_add(&state->surplus, size - grains);
    renews &= first != COOP__NO_PLACE;
    if (renews || is_used_up) {
        coop_atomic_store64(&own->limit, renews ? limit : 0);
        ulong chunk = renews ? (first + size) << 32 | (first + grains) : 0;
        coop__drop_chunk(state, atom_xchg(&own->chunk, chunk));
    }
    return first;
}

// The chunk is still changed by atomics, since two threads can have one number.
static inline ulong coop__arena_take(coop__arena arena, uint grains) {
    if (!arena.has_reserve || grains == 0)
        return coop__arena_claim(arena, grains);
    global coop__arena_stripe *own =
        &arena.state->stripes[coop__thread_number(arena.state->thread_keys)];
    bool suits_chunk = grains <= coop_atomic_load64(&own->limit);
    if (suits_chunk) {
        ulong chunk = coop_atomic_add64(&own->chunk, grains);
        if ((uint)chunk + grains <= chunk >> 32)
            return (uint)chunk;
        coop__drop_chunk(arena.state, chunk);
    }
    return coop__claim_with_chunk(arena, own, grains, suits_chunk);
}
