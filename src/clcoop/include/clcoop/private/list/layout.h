// A list's memory, for kernels and hosts alike. An all-zero state is an empty list.

// Its own faults, beside the COOP__ERROR_ bits.
#define COOP__LIST_BAD_INDEX 2u
#define COOP__LIST_BAD_COUNT 4u
#define COOP__LIST_PUSH_AND_POP 8u
#define COOP__LIST_WRAPPED 16u
#define COOP__LIST_NOT_FLUSHED 32u

// All after the length belongs to the running launch. Each busy counter has 128 bytes, a cache line
// or more, to itself.
typedef struct {
    coop__status status;

    coop__counter appended; // slots claimed directly after the published items
    uint appended_padding[30];

    coop__counter pops; // attempts, so it may pass the length
    uint pop_padding[30];
} coop__list_state; // followed by the stripes' counters

typedef struct {
    coop__counter pushes;
    uint open_stages; // of the groups that use this stripe: those with items still to flush
    uint padding[29];
} coop__stripe;

// A launch's constants travel as one vector, which is cheaper to pass than several scalars.
typedef ulong4 coop__list_shape;
#define COOP__CAPACITY(shape) ((shape).s0)
#define COOP__STRIPE_COUNT(shape) ((shape).s1) // a power of two, at most 256
#define COOP__STRIPE_ROOM(shape) ((shape).s2)  // slots in each stripe
#define COOP__POPPED_INDEX(shape) ((shape).s3) // spare: a temporary for coop_pop
