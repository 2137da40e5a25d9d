// What arena.h and heap.h share: references to blocks, and the reporting of faults.
//
// Either is one buffer: its bookkeeping, then the blocks, then a trap where bad references lead.
// A reference is the owner's tag and an offset into that. structures/blocks.py mirrors the layout.
#ifndef COOP__BLOCKS_H
#define COOP__BLOCKS_H

#include <clcoop/platform.h>

typedef ulong coop_ref;
#define COOP_NULL ((coop_ref)0)

#define COOP__GRAIN 16u // every block's start and size are multiples of this

// Faults, as bit numbers.
#define COOP__FOREIGN_REF 0
#define COOP__NOT_LIVE 1
#define COOP__OVERRUN 2
#define COOP__DAMAGED 3
#define COOP__BAD_ALIGN 4
#define COOP__MIXED_FORMS 5
#define COOP__NOT_UNIFORM 6

// The start of the buffer.
typedef struct {
    uint faults;
    uint padding;
    ulong culprits[15]; // for each fault, the first value that caused it

    // Where a list's state has these two, so that it can be a launch's witness too.
    uint witness_padding;
    uint inherited_faults;
    ulong failed_list_needed;
    uint end_padding[28];
} coop__block_status;

// The parameters behind both, named as in list.h.
#define COOP__MEMORY(name) coop__BLOCKS__MEMORY__##name
#define COOP__RANGE(name) coop__BLOCKS__RANGE__##name
#define COOP__BLOCKS_PARAMETERS(name)                                                              \
    global uchar *COOP__MEMORY(name), coop__block_range COOP__RANGE(name)

typedef ulong4 coop__block_range;
#define COOP__FIRST_REF(range) ((range).s0)    // that of a block at the very start
#define COOP__FIRST_OFFSET(range) ((range).s1) // where that block lies in the buffer
#define COOP__BLOCK_BYTES(range) ((range).s2)  // of all blocks together

static inline void coop__blocks_report(global uchar *memory, uint fault, ulong culprit) {
    global coop__block_status *status = (global coop__block_status *)memory;
    if (!(atomic_or(&status->faults, 1u << fault) & 1u << fault))
        status->culprits[fault] = culprit;
}

// For a finish kernel: learns from the launch's witness whether its input had failed.
static inline void coop__blocks_inherit(global coop__block_status *status,
                                        global const coop__block_status *witness) {
    status->inherited_faults |= witness->inherited_faults;
    status->failed_list_needed = max(status->failed_list_needed, witness->failed_list_needed);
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
