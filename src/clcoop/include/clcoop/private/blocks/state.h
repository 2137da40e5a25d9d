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
