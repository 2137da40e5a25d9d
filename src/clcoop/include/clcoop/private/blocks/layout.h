// An arena's or a heap's memory, for kernels and hosts alike.
//
// Either is one buffer: its bookkeeping, then the blocks, then a trap where bad references lead.
// A reference is the owner's tag and an offset into that.

#define COOP__GRAIN 16u                    // every block's start and size are multiples of this
#define COOP__MOST_BLOCK_BYTES 0x7fffffff0 // so that 31 bits count the grains
#define COOP__BLOCKS_ALIGNMENT 4096        // of the first block within the buffer
#define COOP__TRAP_BYTES 4096
#define COOP__TAG_SHIFT 40
#define COOP__THREADS 64 // of a CPU, that can each have a record to themselves

// Faults, as bit numbers.
#define COOP__FOREIGN_REF 0
#define COOP__NOT_LIVE 1
#define COOP__OVERRUN 2
#define COOP__DAMAGED 3
#define COOP__BAD_ALIGN 4
#define COOP__MIXED_FORMS 5
#define COOP__NOT_UNIFORM 6
#define COOP__USED_AFTER_FREE 7
#define COOP__LASTING_FAULTS 0x68u // bits 3, 5 and 6, after which blocks may overlap

typedef ulong4 coop__block_range;
#define COOP__FIRST_REF(range) ((range).s0)    // that of a block at the very start
#define COOP__FIRST_OFFSET(range) ((range).s1) // where that block lies in the buffer
#define COOP__BLOCK_BYTES(range) ((range).s2)  // of all blocks together
#define COOP__DEBUG_PAGES(range) ((range).s3)  // a heap's page shift in debug mode, or else 0
