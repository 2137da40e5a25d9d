// What arena.h and heap.h share: references to blocks, and the reporting of faults.
#ifndef COOP__BLOCKS_H
#define COOP__BLOCKS_H

#include <clcoop/private/status/report.h>
#include <clcoop/private/blocks/layout.h>

typedef ulong coop_ref;
#define COOP_NULL ((coop_ref)0)

// The parameters behind both, named as in list.h.
#define COOP__MEMORY(name) coop__BLOCKS__MEMORY__##name
#define COOP__RANGE(name) coop__BLOCKS__RANGE__##name
#define COOP__BLOCKS_PARAMETERS(name)                                                              \
    global uchar *COOP__MEMORY(name), coop__block_range COOP__RANGE(name)

static inline void coop__blocks_report(global uchar *memory, uint fault, ulong culprit) {
    coop__report((global coop__status *)memory, fault, culprit);
}

// The place of `key` from `number` on. If there is no room for it, it shares another's.
COOP__CALLED uint coop__enter_thread(global uint *keys, uint key, uint number) {
    for (uint tries = 0; tries < 8; tries++, number = (number + 1) % COOP__THREADS) {
        uint seen = coop_atomic_load(keys + number);
        if (seen == key || (seen == 0 && coop_atomic_cas(keys + number, 0, key) == 0))
            return number;
    }
    return (number + COOP__THREADS - 1) % COOP__THREADS;
}

// On a CPU: a number below COOP__THREADS that other threads are unlikely to have. A thread is told
// by where its stack lies, and enters that in `keys`. Only speed depends on it.
static inline uint coop__thread_number(global uint *keys) {
    uint on_stack = 0, key = (uint)((size_t)&on_stack >> 18) | 1u << 31;
    uint number = key * 2654435769u / (UINT_MAX / COOP__THREADS + 1);
    return COOP__IS_LIKELY(coop_atomic_load(keys + number) == key)
               ? number
               : coop__enter_thread(keys, key, number);
}

static inline global void *coop__deref(global uchar *memory, coop__block_range range,
                                       coop_ref ref) {
    ulong offset = ref - COOP__FIRST_REF(range);
    if (offset > COOP__BLOCK_BYTES(range)) {
        if (ref == COOP_NULL)
            return 0;
        coop__blocks_report(memory, COOP__FOREIGN_REF, ref);
        offset = COOP__BLOCK_BYTES(range);
    }
    return memory + COOP__FIRST_OFFSET(range) + offset;
}

// A block's address, which holds for this launch. COOP_NULL gives a null pointer.
#define coop_deref(name, ref) coop__deref(COOP__MEMORY(name), COOP__RANGE(name), (ref))

#endif
