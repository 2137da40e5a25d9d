// Part of platform.h: lanes that make the same call at the same moment, so that one can act for
// all.
//
// Unlike the calls of lanes.h, these are legal in divergent code. Only NVIDIA promises that lanes
// which were found together meet again. Everywhere else a work-item is its own only peer.
#ifndef COOP__PEERS_H
#define COOP__PEERS_H

typedef uint coop__peers;

#if COOP__NVIDIA

// The lanes that are here now with the same `subject`. All must reach each later use of the result.
static inline coop__peers coop__peers_at(volatile global void *subject) {
    coop__peers peers;
    __asm__ volatile("{ .reg .b32 here; activemask.b32 here; match.any.sync.b64 %0, %1, here; }"
                     : "=r"(peers)
                     : "l"(subject));
    return peers;
}

static inline coop__peers coop__peers_before(coop__peers peers) {
    uint lower_lanes;
    __asm__("mov.u32 %0, %%lanemask_lt;" : "=r"(lower_lanes));
    return peers & lower_lanes;
}

// Those of `peers` that vote yes.
static inline coop__peers coop__peers_that(coop__peers peers, bool vote) {
    coop__peers voters;
    __asm__ volatile("{ .reg .pred vote; setp.ne.u32 vote, %1, 0;"
                     "  vote.sync.ballot.b32 %0, vote, %2; }"
                     : "=r"(voters)
                     : "r"((uint)vote), "r"(peers));
    return voters & peers;
}

// The first peer's `value`. The warp barrier puts its memory accesses before the others' next ones.
static inline uint coop__from_first_peer(coop__peers peers, uint value) {
    __asm__ volatile("bar.warp.sync %2; shfl.sync.idx.b32 %0, %0, %1, 31, %2;"
                     : "+r"(value)
                     : "r"(31 - clz(peers & -peers)), "r"(peers)
                     : "memory");
    return value;
}

#else

static inline coop__peers coop__peers_at(volatile global void *subject) {
    (void)subject;
    return 1;
}

static inline coop__peers coop__peers_before(coop__peers peers) {
    (void)peers;
    return 0;
}

static inline coop__peers coop__peers_that(coop__peers peers, bool vote) {
    return vote ? peers : 0;
}

static inline uint coop__from_first_peer(coop__peers peers, uint value) {
    (void)peers;
    return value;
}

#endif

static inline uint coop__peer_rank(coop__peers peers) {
    return popcount(coop__peers_before(peers));
}

static inline bool coop__is_first_peer(coop__peers peers) {
    return coop__peers_before(peers) == 0;
}

// The sum of the peers' amounts, and in `before` that of the earlier peers'.
static inline ulong coop__peer_sum(coop__peers peers, uint amount, ulong *before) {
    ulong sum = *before = 0;
    if (!COOP__NVIDIA)
        return amount;
    for (ulong weight = 1; coop__peers_that(peers, amount != 0); weight *= 2, amount /= 2) {
        coop__peers odd = coop__peers_that(peers, amount % 2);
        sum += weight * popcount(odd);
        *before += weight * coop__peer_rank(odd);
    }
    return sum;
}

// Adds `step`, which is 1 or -1, with one atomic for all peers. Each gets the earlier value, as if
// they had taken turns.
static inline uint coop__step_together(volatile global uint *word, int step) {
    coop__peers peers = coop__peers_at(word);
    uint earlier = 0;
    if (coop__is_first_peer(peers))
        earlier = atomic_add(word, step * popcount(peers));
    return coop__from_first_peer(peers, earlier) + step * coop__peer_rank(peers);
}

// Adds `amount` with one atomic for all peers, whose amounts must sum to less than 2^32.
static inline void coop__tally_together(global coop__tally *tally, uint amount) {
    coop__peers peers = coop__peers_at(tally);
    ulong before, sum = coop__peer_sum(peers, amount, &before);
    if (coop__is_first_peer(peers))
        coop__tally_add(tally, (uint)sum);
}

#endif
