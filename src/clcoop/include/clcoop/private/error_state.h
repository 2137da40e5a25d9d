// Deferred errors: what the device knows of some items that the host has not read yet.
#ifndef COOP__ERROR_STATE_H
#define COOP__ERROR_STATE_H

#define COOP__ERROR_FULL 1u            // there were more items than room
#define COOP__ERROR_INHERITED 64u      // computed from something that had failed
#define COOP__ERROR_TOO_LONG 128u      // made from a list that was longer than an array beside it
#define COOP__ERROR_NO_ITEMS 256u      // stands for the least or greatest item of an empty list
#define COOP__ERROR_TIMED_OUT 512u     // filled by a launch whose grid could not synchronise
#define COOP__ERROR_BAD_POWER 1024u    // holds an integer to a negative power
#define COOP__ERROR_OUTSIDE 2048u      // made by an expression that indexed past an array
#define COOP__ERROR_BAD_INDEX 4096u    // taken by an index that was out of range
#define COOP__ERROR_BAD_SEGMENTS 8192u // made with offsets that do not divide the items
#define COOP__ERROR_UNEQUAL 16384u     // made from lists whose lengths should have been equal
#define COOP__ERROR_BAD_KEY 32768u     // counted or combined by a key that had no bin

// Those that name a cause, which is passed on with them.
#define COOP__ERROR_CAUSES 64512u

typedef struct {
    ulong needed; // the capacity that the cause of COOP__ERROR_INHERITED needed, or 0
    uint faults;
    uint padding;
} coop__error_state;

// The state of a buffer whose length is on the device begins with this. So does an array's error
// state, where `total` is unused.
typedef struct {
    ulong total; // the length, or after COOP__ERROR_FULL the capacity needed
    coop__error_state error;
    ulong culprit; // the complement of the first bad key's or offset's index, so the highest wins
} coop__length;

// Every structure's state begins with this. A launch chooses one of them as its `errors`, where the
// kernel notes that it has worked from bad data. The finish kernels pass that on to the others.
typedef struct {
    coop__length length; // a list's. Constant during a launch, so it has a cache line to itself
    uint length_padding[24];

    coop__error_state inherited;
    uint faults; // the structure's own, as its layout.h numbers them
    uint padding;
    ulong culprits[13]; // for each of those, the first value that caused it
} coop__status;

#endif
