// Part of arena.h: CPU cores that share a counter take turns at its cache line. So a thread that
// makes many calls claims a chunk, and serves them from that.
//
// A chunk is a share of what its thread has had in this launch, and serves blocks of up to a share
// of itself. So its unused end is at most that share too, and the arena's reserve covers all gaps.
//
// Two threads can have one number, as do the lanes of a vectorised kernel. So a chunk is changed by
// atomics, and only the one caller that straddles its end replaces it.

#define COOP__CHUNK_SHARE 16
#define COOP__LARGEST_CHUNK (1u << 20) // grains, so that no additions at once carry into its end

// A block from the counter, with a new chunk behind it if the caller `straddles` the last one's end
// or the thread has earned its first.
COOP__CALLED ulong coop__claim_with_chunk(coop__arena arena, global coop__arena_stripe *own,
                                          uint grains, bool straddles) {
    global coop__arena_state *state = arena.state;
    ulong served = min(coop_atomic_load64(&own->served), (ulong)arena.room);
    uint size = min((uint)served / COOP__CHUNK_SHARE, COOP__LARGEST_CHUNK);
    uint limit = size / COOP__CHUNK_SHARE;
    bool renews = grains <= limit &&
                  coop__agree_on_chunks(state, COOP__CHUNKS_TAKEN) == COOP__CHUNKS_TAKEN &&
                  (straddles || coop_atomic_cas64(&own->has_chunk, 0, 1) == 0);
    size = renews ? size : grains;
    coop_atomic_add64(&own->served, size);
    ulong first = coop__arena_claim(arena, size);
    if (renews && first == COOP__NO_PLACE) {
        coop__counter_add(&state->surplus, size - grains);
    } else if (renews) {
        atom_xchg(&own->chunk, (first + size) << 32 | (first + grains));
        atom_max(&own->limit, (ulong)limit); // only now, since no call may find the chunk missing
    }
    return first;
}

static inline ulong coop__arena_take(coop__arena arena, uint grains) {
    if (!arena.has_reserve || grains == 0)
        return coop__arena_claim(arena, grains);
    global coop__arena_stripe *own =
        &arena.state->stripes[coop__thread_number(arena.state->thread_keys)];
    bool straddles = false;
    if (grains <= coop_atomic_load64(&own->limit)) {
        ulong chunk = coop_atomic_add64(&own->chunk, grains);
        uint next = (uint)chunk, end = (uint)(chunk >> 32);
        if (COOP__IS_LIKELY(next + grains <= end))
            return next;
        straddles = next <= end;
        if (straddles)
            coop__counter_add(&arena.state->gaps, end - next);
        else if (next - end > COOP__LARGEST_CHUNK) // its renewal is late, and `next` must not wrap
            coop_atomic_store64(&own->limit, 0);
    }
    return coop__claim_with_chunk(arena, own, grains, straddles);
}
