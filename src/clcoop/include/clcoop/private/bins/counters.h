// Part of bins.h: slots that are narrower than their totals. Whoever makes one wrap learns so from
// the atomic's result, and credits the total at once. So no count is lost, in any order.

#define COOP__COUNTER_BITS (32 / COOP__SLOTS_IN_WORD)
#define COOP__MOST_COUNT (UINT_MAX >> (32 - COOP__COUNTER_BITS))

COOP__INLINE void COOP__BINS(__add_to_slot)(const COOP__BINS(_bins) *bins, uint bin, uint slot,
                                            ulong amount) {
    global ulong *total = bins->coop__totals + bin;
    if (amount > COOP__MOST_COUNT) {
        coop__add_global_ulong(total, amount);
        return;
    }
    uint shift = slot % COOP__SLOTS_IN_WORD * COOP__COUNTER_BITS;
    uint earlier =
        atomic_add(bins->coop__words + slot / COOP__SLOTS_IN_WORD, (uint)amount << shift);
    if (COOP__IS_LIKELY((earlier >> shift & COOP__MOST_COUNT) <= COOP__MOST_COUNT - (uint)amount))
        return;
    coop__add_global_ulong(total, COOP__MOST_COUNT + 1UL);
    // A low half carries into the next bin's slot, which may wrap in turn.
    if ((COOP__SLOTS_IN_WORD > 1) & (shift == 0) & (slot + 1 < bins->coop__held))
        coop__add_global_ulong(total + 1, earlier >> 16 == 0xffff ? 0xffffUL : -1UL);
}

COOP__INLINE ulong COOP__BINS(__in_slot)(const COOP__BINS(_bins) *bins, uint slot) {
    uint shift = slot % COOP__SLOTS_IN_WORD * COOP__COUNTER_BITS;
    return bins->coop__words[slot / COOP__SLOTS_IN_WORD] >> shift & COOP__MOST_COUNT;
}

#undef COOP__COUNTER_BITS
#undef COOP__MOST_COUNT
