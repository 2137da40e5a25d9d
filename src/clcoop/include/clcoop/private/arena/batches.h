// Part of arena.h, for NVIDIA: one counter serves about one warp a nanosecond. So the warps of a
// crowded launch add in batches, after the aggregating funnels of Roh et al.
//
// A warp joins its compute unit's open batch. The first to do so leads: it closes the batch, adds
// the sum to the counter, and publishes the earlier value. The others wait for that. Their leader
// is running, and waits only for the readers of an older result.

#define COOP__MOST_JOINED (1u << 14) // grains of a lane, so that a batch's sum has 32 bits

// A batch and a result both hold 32 bits of grains, then a number of warps, and then a serial.
#define COOP__ONE_WARP (1ul << 32)
#define COOP__BATCH_SHIFT 46
#define COOP__SERIALS (1u << (64 - COOP__BATCH_SHIFT))
#define COOP__MOST_POLLS (1u << 24)

static inline uint coop__warps_in(ulong word) {
    return (uint)(word % (1ul << COOP__BATCH_SHIFT) / COOP__ONE_WARP);
}

// The results take turns. Each is named by how often its place has been used.
static inline ulong coop__result_name(uint serial) {
    return (ulong)(serial % COOP__SERIALS / COOP__BATCH_RESULTS) << COOP__BATCH_SHIFT;
}

// Waits until the `bits` of a result are `expected`. It gives a place that no arena has if they
// never are, which takes a stray write.
static inline uint coop__await_result(global coop__arena_state *state, global ulong *result,
                                      ulong bits, ulong expected) {
#pragma unroll 1
    for (uint polls = 0; polls < COOP__MOST_POLLS; polls++) {
        ulong seen = coop_atomic_load64(result);
        if ((seen & bits) == expected)
            return (uint)seen;
    }
    coop__report(&state->status, COOP__DAMAGED, 0);
    return UINT_MAX;
}

// As an addition to the counter, but that any value from UINT_MAX on stands for the others.
static inline ulong coop__add_in_batch(global coop__arena_state *state, uint grains) {
    uint unit;
    __asm__("mov.u32 %0, %%smid;" : "=r"(unit));
    global coop__arena_stripe *stripe = &state->stripes[unit % COOP__THREADS];
    ulong before = coop_atomic_add64(&stripe->batch, COOP__ONE_WARP + grains);
    uint serial = (uint)(before >> COOP__BATCH_SHIFT);
    global ulong *result = &stripe->results[serial % COOP__BATCH_RESULTS];
    ulong name = coop__result_name(serial + COOP__BATCH_RESULTS);
    if (coop__warps_in(before) > 0) {
        ulong first = coop__await_result(state, result, ULONG_MAX << COOP__BATCH_SHIFT, name);
        coop_atomic_add64(result, -COOP__ONE_WARP);
        return first + (uint)before;
    }
    ulong older = coop_atomic_load64(result); // early, so that it overlaps with the atomics
    ulong batch = atom_xchg(&stripe->batch, (ulong)(serial + 1) << COOP__BATCH_SHIFT);
    ulong first = coop_atomic_add64(&state->claimed.count, (uint)batch);
    if ((older & -COOP__ONE_WARP) != coop__result_name(serial))
        coop__await_result(state, result, -COOP__ONE_WARP, coop__result_name(serial));
    ulong readers = (coop__warps_in(batch) - 1) * COOP__ONE_WARP;
    coop_atomic_store64(result, name | readers | coop__saturated(first));
    return first;
}

// The counter's earlier value, as if the lanes of a whole warp had taken turns.
static inline ulong coop__add_for_warp(coop__arena arena, uint grains) {
    uint up_to_own = coop__warp_prefix(grains), first = 0;
    if (coop__lower_lanes() == INT_MAX) // the last lane, which has the sum
        first = coop__saturated(arena.is_crowded
                                    ? coop__add_in_batch(arena.state, up_to_own)
                                    : coop_atomic_add64(&arena.state->claimed.count, up_to_own));
    return (ulong)coop_lane_shuffle(first, 31) + (up_to_own - grains);
}
