// The bookkeeping of ragged rows, for kernels and hosts alike.
//
// Items lie in chunks of equal size. Each row has the chunk of its own number, and takes extra ones
// as it grows. There are enough of those for any rows that together stay within the capacity.

// Faults, as bit numbers.
#define COOP__RAGGED_BAD_ROW 0
#define COOP__RAGGED_SHARED_ROW 1
#define COOP__RAGGED_OPEN_ROW 2
#define COOP__RAGGED_CLOSED_ROW 3
#define COOP__RAGGED_WAS_FULL 4 // before it grew, so its lengths count items that it lacks

#define COOP__RAGGED_STRIPES 64
#define COOP__NO_CHUNK 0xffffffffu
#define COOP__IS_OPEN 0xffffffffu     // in place of a row's length
#define COOP__LONGEST_ROW 0xfffff000u // more than any capacity; a multiple of any chunk

typedef struct {
    uint taken; // attempts, so it may pass the number of chunks
    uint padding[31];
} coop__chunk_stripe;

typedef struct {
    coop__status status;
    coop__chunk_stripe stripes[COOP__RAGGED_STRIPES];
} coop__ragged_state; // followed by the four arrays of state.h

typedef struct {
    uint row;
    uint first; // the place of its first item in that row
} coop__extra_chunk;

// A launch's constants.
typedef uint8 coop__ragged_shape;
#define COOP__ROWS(shape) ((shape).s0)
#define COOP__CHUNK_SHIFT(shape) ((shape).s1)
#define COOP__STRIPE_CHUNKS(shape) ((shape).s2)
#define COOP__FIRST_TOKEN(shape) ((shape).s3) // of the launch's first work-item
#define COOP__OWN_ROW(shape) ((shape).s4)     // spare: the row of this work-item's latest push
