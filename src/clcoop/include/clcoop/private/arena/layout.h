// An arena's state, for kernels and hosts alike. An all-zero state is an empty arena.

#define COOP__COMPARED_CALLS 32

// Places and sizes are counted in grains. Each busy word has 128 bytes to itself.
typedef struct {
    coop__status status;

    // Published by the finish kernel: constant during a launch.
    ulong needed; // by the launches that ran out of room, or 0
    ulong head;
    ulong high_water;
    ulong published_padding[13];

    // The rest belongs to the running launch, and counts from the head.
    coop__counter claimed; // by single work-items, whether or not it fitted
    uint granted;          // without 64-bit atomics: the same, but it stops short of wrapping
    uint claimed_padding[29];

    coop__counter refused; // requests that alone exceed the room
    ulong leader_cursor;   // where the uniform blocks of the launch's first work-item end
    uint fitted; // where the blocks that fitted end: uniform ones, or if others did not fit
    uint wanted; // where all uniform blocks end
    uint uniform_padding[26];

    uint uniform_ends[COOP__COMPARED_CALLS]; // for each call, one more than where its block ends
} coop__arena_state;
