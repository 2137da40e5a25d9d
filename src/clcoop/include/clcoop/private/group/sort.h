// Part of group.h: a stable radix sort of one group's items, and its step. typed.h includes it.
#include <clcoop/private/group/keys.h>
#include <clcoop/private/group/loops.h>

enum { COOP__TYPED(__size) = COOP_GROUP_SIZE, COOP__TYPED(__items) = COOP_GROUP_ITEMS };
#define COOP__SIZE ((uint)COOP__TYPED(__size))
#define COOP__ITEMS ((uint)COOP__TYPED(__items))
#define COOP__PLACES (COOP__SIZE * COOP__ITEMS)
#define COOP__FOR_OWN(item) _Pragma("unroll") for (uint item = 0; item < COOP__ITEMS; item++)

typedef char COOP__TYPED(__sorts_1_to_32768_items)[COOP__PLACES - 1 < 32768 ? 1 : -1];

#include <clcoop/private/group/digits.h>

typedef struct {
    COOP__TYPED(__ranking) coop__ranking;
    // For each rank so far, the place that its item came from.
    ushort coop__sources[COOP__PLACES] __attribute__((aligned(16)));
    uint coop__varying[2]; // the bits in which keys differ, the low ones first
} COOP__TYPED(_sort_scratch);

// One pass. digits[item] is that of the item whose rank so far is _place(item).
COOP__INLINE void COOP__TYPED(__sort_by_digits)(COOP_LOCAL COOP__TYPED(_sort_scratch) *scratch,
                                                const uint *digits) {
    uint team_ranks[COOP__ITEMS], sources[COOP__ITEMS];
    COOP__TYPED(__count_digits)(&scratch->coop__ranking, digits, team_ranks);
    COOP__TYPED(__order_digits)(&scratch->coop__ranking, digits, team_ranks);
    COOP_LOCAL ushort *order = scratch->coop__ranking.coop__order;
    COOP__FOR_OWN (item)
        sources[item] = scratch->coop__sources[order[COOP__TYPED(_place)(item)]];
    barrier(CLK_LOCAL_MEM_FENCE); // the old sources have been read
    COOP__FOR_OWN (item)
        scratch->coop__sources[COOP__TYPED(_place)(item)] = (ushort)sources[item];
}

// Gives the rank of each of this work-item's items, from the `sources` of all ranks. They are
// inverted in `spare`.
COOP__INLINE void COOP__TYPED(__ranks_from)(COOP_LOCAL ushort *sources, COOP_LOCAL ushort *spare,
                                            uint *ranks) {
    COOP__FOR_OWN (item)
        spare[sources[COOP__TYPED(_place)(item)]] = (ushort)COOP__TYPED(_place)(item);
    barrier(CLK_LOCAL_MEM_FENCE); // each place has its rank
    COOP__FOR_OWN (item)
        ranks[item] = spare[COOP__TYPED(_place)(item)];
    barrier(CLK_LOCAL_MEM_FENCE); // the scratch has been read and may be reused
}

// ranks[item] becomes the number of the group's digits that are lower than digits[item], or equal
// and at an earlier place. Only a digit's lowest eight bits count.
COOP__INLINE void COOP__TYPED(_rank_digits)(COOP_LOCAL COOP__TYPED(_sort_scratch) *scratch,
                                            const uint *digits, uint *ranks) {
    uint low_digits[COOP__ITEMS];
    COOP__FOR_OWN (item)
        low_digits[item] = digits[item] % COOP_DIGITS;
    COOP__TYPED(__count_digits)(&scratch->coop__ranking, low_digits, ranks);
    COOP__TYPED(__order_digits)(&scratch->coop__ranking, low_digits, ranks);
    COOP__TYPED(__ranks_from)(scratch->coop__ranking.coop__order, scratch->coop__sources, ranks);
}

COOP__INLINE ulong COOP__TYPED(__key)(COOP__ITEM coop__item) {
#ifdef COOP_GROUP_KEY
    return COOP__KEY_OF(COOP_GROUP_KEY(coop__item));
#else
    return COOP__KEY_OF(coop__item);
#endif
}

// Fills the sources in. Digits that all keys share are skipped, and places from `count` on stay
// last.
COOP__INLINE void COOP__TYPED(__find_sources)(COOP_LOCAL COOP__TYPED(_sort_scratch) *scratch,
                                              COOP_LOCAL COOP__ITEM *keys, uint count) {
    for (uint word = coop_local_id(); word < coop__loop_count(2); word += COOP__SIZE)
        scratch->coop__varying[word] = 0;
    barrier(CLK_LOCAL_MEM_FENCE); // everyone sees those zeros, and the caller's keys
    ulong varying = 0;
    COOP__FOR_OWN (item) {
        uint place = COOP__TYPED(_place)(item);
        if (count > 0)
            scratch->coop__sources[place] = (ushort)place;
        if (place < count) {
            COOP__ITEM own = keys[place], first = keys[0];
            varying |= COOP__TYPED(__key)(own) ^ COOP__TYPED(__key)(first);
        }
    }
    atomic_or(&scratch->coop__varying[0], (uint)varying);
    atomic_or(&scratch->coop__varying[1], (uint)(varying >> 32));
    barrier(CLK_LOCAL_MEM_FENCE); // all have added their bits
    varying = upsample(scratch->coop__varying[1], scratch->coop__varying[0]);
    while (varying) {
        uint shift = (uint)popcount((varying & -varying) - 1), digits[COOP__ITEMS];
        varying &= ~((ulong)(COOP_DIGITS - 1) << shift);
        COOP__FOR_OWN (item) {
            uint source = scratch->coop__sources[COOP__TYPED(_place)(item)];
            COOP__ITEM own = keys[min(source, count - 1)];
            digits[item] =
                (source < count ? (uint)(COOP__TYPED(__key)(own) >> shift) : ~0u) % COOP_DIGITS;
        }
        COOP__TYPED(__sort_by_digits)(scratch, digits);
        coop__group_barrier(); // ends the loop's body as PoCL needs it to
    }
    barrier(CLK_LOCAL_MEM_FENCE); // PoCL needs one after each loop that holds a barrier
}

// Moves the first `count` of some items in local memory to their ranks.
#define COOP__PERMUTE(type, scratch, items, count)                                                 \
    do {                                                                                           \
        type coop__held[COOP__ITEMS];                                                              \
        COOP__FOR_OWN (coop__item)                                                                 \
            if (COOP__TYPED(_place)(coop__item) < count)                                           \
                coop__held[coop__item] =                                                           \
                    items[scratch->coop__sources[COOP__TYPED(_place)(coop__item)]];                \
        barrier(CLK_LOCAL_MEM_FENCE); /* all have been read */                                     \
        COOP__FOR_OWN (coop__item)                                                                 \
            if (COOP__TYPED(_place)(coop__item) < count)                                           \
                items[COOP__TYPED(_place)(coop__item)] = coop__held[coop__item];                   \
        barrier(CLK_LOCAL_MEM_FENCE); /* everyone sees them in order */                            \
    } while (0)

// Sorts the first `count` keys, or as many as the group has places, and returns how many it sorted.
// A group of another size sorts none.
COOP__INLINE uint COOP__TYPED(_sort)(COOP_LOCAL COOP__TYPED(_sort_scratch) *scratch,
                                     COOP_LOCAL COOP__ITEM *keys, uint count) {
    count = coop_group_size() == COOP__SIZE ? min(count, COOP__PLACES) : 0;
    COOP__TYPED(__find_sources)(scratch, keys, count);
    COOP__PERMUTE(COOP__ITEM, scratch, keys, count);
    return count;
}

#ifdef COOP_GROUP_VALUE_TYPE
typedef COOP_GROUP_VALUE_TYPE COOP__TYPED(__sorted_value);

// The same, and each value moves with its key.
COOP__INLINE uint COOP__TYPED(_sort_pairs)(COOP_LOCAL COOP__TYPED(_sort_scratch) *scratch,
                                           COOP_LOCAL COOP__ITEM *keys,
                                           COOP_LOCAL COOP__TYPED(__sorted_value) *values,
                                           uint count) {
    count = COOP__TYPED(_sort)(scratch, keys, count);
    COOP__PERMUTE(COOP__TYPED(__sorted_value), scratch, values, count);
    return count;
}
#endif

#undef COOP__SIZE
#undef COOP__ITEMS
#undef COOP__PLACES
#undef COOP__FOR_OWN
#undef COOP__PERMUTE
