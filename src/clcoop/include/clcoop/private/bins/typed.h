// Part of bins.h: the calls for one kind of bins. It consumes the COOP_BINS_* macros.

#if !defined(COOP_BINS_NAME) || !defined(COOP_BINS_TYPE) || !defined(COOP_BINS_SLOTS)
#error "define COOP_BINS_NAME, COOP_BINS_TYPE and COOP_BINS_SLOTS before including clcoop/bins.h"
#elif !COOP__JOIN(COOP__KIND_OF_, COOP_BINS_TYPE)
#error "COOP_BINS_TYPE must be int, uint, long, ulong, float or double, spelt so"
#elif defined(COOP_BINS_OP) != defined(COOP_BINS_IDENTITY)
#error "define both COOP_BINS_OP(a, b) and COOP_BINS_IDENTITY, or neither"
#elif defined(COOP_BINS_OP) && defined(COOP_BINS_COUNTER_BITS)
#error "COOP_BINS_COUNTER_BITS is for counts, which take no COOP_BINS_OP"
#else

#define COOP__BINS(suffix) COOP__JOIN(COOP_BINS_NAME, suffix)
#define COOP__TOTAL COOP__BINS(__total)
#define COOP__TOTAL_WORD COOP__JOIN(COOP__WORD_OF_, COOP_BINS_TYPE)

typedef COOP_BINS_TYPE COOP__TOTAL;
enum { COOP__BINS(__slots) = COOP_BINS_SLOTS };
typedef char COOP__BINS(__needs_a_slot)[COOP__BINS(__slots) > 0 ? 1 : -1];

#ifdef COOP_BINS_OP
COOP__INLINE COOP__TOTAL COOP__BINS(__combine)(COOP__TOTAL coop__left, COOP__TOTAL coop__right) {
    return COOP_BINS_OP(coop__left, coop__right);
}

COOP__INLINE COOP__TOTAL COOP__BINS(__identity)(void) {
    return COOP_BINS_IDENTITY;
}

COOP__DEFINE_TYPED_UPDATE(COOP__BINS(__in_local), local, COOP_BINS_TYPE, COOP__TOTAL_WORD,
                          COOP__BINS(__combine))
COOP__DEFINE_TYPED_UPDATE(COOP__BINS(__in_global), global, COOP_BINS_TYPE, COOP__TOTAL_WORD,
                          COOP__BINS(__combine))
#define COOP__COMBINE_TOTALS COOP__BINS(__combine)
#define COOP__NO_TOTAL COOP__BINS(__identity)()
#define COOP__IN_LOCAL COOP__BINS(__in_local)
#define COOP__IN_GLOBAL COOP__BINS(__in_global)
// Most updates of a minimum are mere reads, but fewer in each of many copies.
#define COOP__COPY_ROOM min((uint)COOP__BINS(__slots), 4096u)
#define COOP__HOT_BINS 0
#else
#define COOP__COMBINE_TOTALS COOP__SUM
#define COOP__NO_TOTAL ((COOP__TOTAL)0)
#define COOP__IN_LOCAL COOP__JOIN(coop__add_local_, COOP_BINS_TYPE)
#define COOP__IN_GLOBAL COOP__JOIN(coop__add_global_, COOP_BINS_TYPE)
#define COOP__COPY_ROOM ((uint)COOP__BINS(__slots))
#define COOP__HOT_BINS                                                                             \
    ((COOP__JOIN(COOP__KIND_OF_, COOP_BINS_TYPE) == COOP__FLOAT_KIND) *                            \
     COOP__HOT_BINS_FOR(COOP__BINS(__slots)))
#endif

#ifdef COOP_BINS_COUNTER_BITS
#if COOP_BINS_COUNTER_BITS != 16 && COOP_BINS_COUNTER_BITS != 32
#error "COOP_BINS_COUNTER_BITS must be 16 or 32"
#endif
typedef char COOP__BINS(__counts_need_ulong)[COOP__SAME_TYPE((COOP__TOTAL)0, 0UL) ? 1 : -1];
typedef uint COOP__BINS(__word);
enum { COOP__BINS(__slots_in_word) = 32 / COOP_BINS_COUNTER_BITS };
#else
typedef COOP__TOTAL COOP__BINS(__word);
enum { COOP__BINS(__slots_in_word) = 1 };
#endif
#define COOP__SLOTS_IN_WORD ((uint)COOP__BINS(__slots_in_word))
#define COOP__WORDS_FOR(slots) (((slots) + COOP__SLOTS_IN_WORD - 1) / COOP__SLOTS_IN_WORD)

// Declare one as `COOP_LOCAL name_scratch scratch;` at the top of the kernel.
typedef struct {
    COOP__BINS(__word)
    coop__words[COOP__WORDS_FOR(COOP__BINS(__slots)) + COOP__HOT_BINS * COOP__HOT_COPIES];
    uint coop__hot[COOP__HOT_BINS ? 1 + COOP__HOT_BINS + (COOP__BINS(__slots) + 3) / 4 : 1];
} COOP__BINS(_scratch);

typedef struct {
    COOP_LOCAL COOP__BINS(__word) *coop__words;
    COOP_LOCAL uint *coop__hot;
    global COOP__TOTAL *coop__totals;
    uint coop__size;
    uint coop__first, coop__held; // the bins that have slots
    uint coop__copy_bits, coop__own_copy;
    uint coop__previous; // the place of this work-item's last value
} COOP__BINS(_bins);

#ifdef COOP_BINS_COUNTER_BITS
#include <clcoop/private/bins/counters.h>
#else
COOP__INLINE void COOP__BINS(__add_to_slot)(const COOP__BINS(_bins) *bins, uint bin, uint slot,
                                            COOP__TOTAL value) {
    COOP_LOCAL COOP__TOTAL *total = bins->coop__words + slot;
    if (COOP__CPU & (coop_group_size() == 1)) // where atomics are slow, and nobody else is near
        *total = COOP__COMBINE_TOTALS(*total, value);
    else
        COOP__IN_LOCAL(total, value);
}

COOP__INLINE COOP__TOTAL COOP__BINS(__in_slot)(const COOP__BINS(_bins) *bins, uint slot) {
    return bins->coop__words[slot];
}
#endif

// Merges 2^bits copies of a bin, from `first` on, into its total.
COOP__INLINE void COOP__BINS(__merge)(const COOP__BINS(_bins) *bins, uint bin, uint first,
                                      uint bits) {
    COOP__TOTAL total = COOP__NO_TOTAL;
    for (uint copy = 0; copy < 1u << bits; copy++) { // each work-item begins on a bank of its own
        uint slot = first + ((coop_local_id() + copy) & ((1u << bits) - 1));
        total = COOP__COMBINE_TOTALS(total, COOP__BINS(__in_slot)(bins, slot));
    }
    if (COOP__JOIN(as_, COOP__TOTAL_WORD)(total) !=
        COOP__JOIN(as_, COOP__TOTAL_WORD)(COOP__NO_TOTAL))
        COOP__IN_GLOBAL(bins->coop__totals + bin, total);
}

#include <clcoop/private/bins/hot.h>

// Gives the slots to the bins from `first` on, and empties them.
COOP__INLINE void COOP__BINS(__hold)(COOP__BINS(_bins) *bins, uint first) {
    bins->coop__first = first;
    bins->coop__held = min(sub_sat(bins->coop__size, first), (uint)COOP__BINS(__slots));
    uint words = COOP__WORDS_FOR(bins->coop__held << bins->coop__copy_bits);
    for (uint word = coop_local_id(); word < words; word += coop_group_size())
        bins->coop__words[word] = COOP__NO_TOTAL;
    COOP__BINS(__forget_hot)(bins);
    coop__group_barrier(); // they are empty before anyone adds to them
}

// Bins for the `size` totals, which keep what they have. The whole group must call it.
COOP__INLINE COOP__BINS(_bins) COOP__BINS(_open)(COOP_LOCAL COOP__BINS(_scratch) *scratch,
                                                 global COOP__TOTAL *totals, uint size) {
    uint copies = COOP__COPY_ROOM / max(size, 1u);
    uint copy_bits = min(31 - clz(max(min(copies, coop_group_size()), 1u)),
                         COOP__MOST_COPY_BITS * (COOP__SLOTS_IN_WORD == 1));
    uint own_copy = coop_local_id() & ((1u << copy_bits) - 1);
    COOP__BINS(_bins)
    bins = {scratch->coop__words,
            scratch->coop__hot,
            totals,
            size,
            0,
            0,
            copy_bits,
            own_copy,
            UINT_MAX};
    COOP__BINS(__hold)(&bins, 0);
    return bins;
}

// False, and does nothing, if there is no such bin. Any work-item may call it at any time.
COOP__INLINE bool COOP__BINS(_add)(COOP__BINS(_bins) *bins, ulong bin, COOP__TOTAL value) {
    uint place = (uint)bin - bins->coop__first;
    if (COOP__IS_LIKELY((bin >> 32 == 0) & (place < bins->coop__held))) {
        COOP__BINS(__add_to_slot)(bins, (uint)bin, COOP__BINS(__slot_for)(bins, place), value);
        return true;
    }
    if (bin < bins->coop__size)
        COOP__IN_GLOBAL(bins->coop__totals + bin, value);
    return bin < bins->coop__size;
}

// Merges the slots into the totals, and gives them to the bins from `first` on. The whole group
// must call it.
COOP__INLINE void COOP__BINS(_move)(COOP__BINS(_bins) *bins, uint first) {
    uint bits = bins->coop__copy_bits;
    coop__group_barrier(); // everyone has added
    for (uint place = coop_local_id(); place < bins->coop__held; place += coop_group_size())
        COOP__BINS(__merge)(bins, bins->coop__first + place, place << bits, bits);
    COOP__BINS(__merge_hot)(bins);
    coop__group_barrier(); // the slots have been read, and may be emptied
    COOP__BINS(__hold)(bins, first);
}

// The same, for the bins that have the slots now.
COOP__INLINE void COOP__BINS(_flush)(COOP__BINS(_bins) *bins) {
    COOP__BINS(_move)(bins, bins->coop__first);
}

#undef COOP__BINS
#undef COOP__TOTAL
#undef COOP__TOTAL_WORD
#undef COOP__COMBINE_TOTALS
#undef COOP__NO_TOTAL
#undef COOP__IN_LOCAL
#undef COOP__IN_GLOBAL
#undef COOP__COPY_ROOM
#undef COOP__HOT_BINS
#undef COOP__SLOTS_IN_WORD
#undef COOP__WORDS_FOR
#endif

#undef COOP_BINS_NAME
#undef COOP_BINS_TYPE
#undef COOP_BINS_SLOTS
#undef COOP_BINS_OP
#undef COOP_BINS_IDENTITY
#undef COOP_BINS_COUNTER_BITS
