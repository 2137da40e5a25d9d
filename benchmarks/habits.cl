// The kernels of habits.py. All run in groups of GROUP work-items.
#include <clcoop/group.h>

#if QUESTION == 1 // ---- Do work-items run in step?

// Each work-item counts its rounds, and notes how far its partner ever was from there. The counts
// are atomic, since no barrier orders them.
int widest_gap(COOP_LOCAL int *rounds, uint partner, global const uint *items, uint mask,
               uint *place) {
    int widest = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        *place = items[*place & mask];
        atomic_inc(&rounds[coop_local_id()]);
        widest = max(widest, (int)abs(atomic_or(&rounds[partner], 0) - round));
    }
    return widest;
}

kernel void drift(global const uint *items, uint mask, uint distance, uint branches,
                  global int *gaps, global uint *places) {
    COOP_LOCAL int rounds[GROUP];
    uint own = coop_local_id(), place = get_global_id(0);
    rounds[own] = 0;
    barrier(CLK_LOCAL_MEM_FENCE); // all counts start at zero
    int gap = 0;
    if (branches && own % 2) { // a detour, in which the even ones have nothing to do
        for (int step = 0; step < ROUNDS; step++)
            place = items[place & mask];
        gap = widest_gap(rounds, own ^ distance, items, mask, &place);
    } else {
        gap = widest_gap(rounds, own ^ distance, items, mask, &place);
    }
    gaps[get_global_id(0)] = gap;
    places[get_global_id(0)] = place;
}

#elif QUESTION == 2 // ---- Does arithmetic between loads help?

#define EACH_OF_FOUR _Pragma("unroll") for (int n = 0; n < 4; n++)
#define PLACE ((get_group_id(0) * 4 + n) * GROUP + get_local_id(0))

static inline uint worked(uint value) {
#pragma unroll
    for (int step = 0; step < STEPS; step++)
        value = value * value + 3;
    return value;
}

kernel void loads_first(global const uint *in, global uint *out) {
    uint values[4];
    EACH_OF_FOUR values[n] = in[PLACE];
    EACH_OF_FOUR values[n] = worked(values[n]);
    EACH_OF_FOUR out[PLACE] = values[n];
}

kernel void arithmetic_between(global const uint *in, global uint *out) {
    uint values[4];
    EACH_OF_FOUR values[n] = worked(in[PLACE]);
    EACH_OF_FOUR out[PLACE] = values[n];
}

// The arrays might overlap, so the compiler may not move a load above the store before it.
kernel void stores_between(global const uint *in, global uint *out) {
    EACH_OF_FOUR out[PLACE] = worked(in[PLACE]);
}

#elif QUESTION == 3 // ---- Should one work-item write a shared value, or all?

kernel void share(global uint *values, global uint *sums) {
#if IS_LOCAL
    COOP_LOCAL uint value;
    COOP_LOCAL uint *shared = &value;
#else
    volatile global uint *shared = values + get_group_id(0);
#endif
    uint sum = 0;
    for (uint round = 1; round <= ROUNDS; round++) {
        uint news = round * (uint)get_group_id(0);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); // all have read the old value
#if WRITERS == 1
        if (coop_is_leader())
            *shared = news;
#elif WRITERS == 2 // formally a data race, even with equal values
        *shared = news;
#else
        atomic_xchg(shared, news);
#endif
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); // all see the new one
        sum += *shared;
    }
    barrier(CLK_LOCAL_MEM_FENCE); // PoCL needs one after a loop that holds some
    sums[get_global_id(0)] = sum;
}

#elif QUESTION == 4 // ---- When does local memory pay? These are the examples without it.

kernel void filter(global const float *in, int side, constant float *weights, global float *out) {
    int x = get_global_id(0), y = get_global_id(1);
    bool is_inside = min(x, y) >= RADIUS && max(x, y) < side - RADIUS;
    float sum = 0;
#define FOR_EACH_TAP(row, column)                                                                  \
    _Pragma("unroll") for (int down = -RADIUS; down <= RADIUS; down++)                             \
        _Pragma("unroll") for (int right = -RADIUS; right <= RADIUS; right++) sum +=               \
        weights[(down + RADIUS) * (2 * RADIUS + 1) + right + RADIUS] * (in + (row) * side)[column]
    if (is_inside)
        FOR_EACH_TAP(y + down, (long)x + right);
    else
        FOR_EACH_TAP(clamp(y + down, 0, side - 1), clamp(x + right, 0, side - 1));
    out[y * side + x] = sum;
}

kernel void transpose(global const float *in, int side, global float *out) {
    int x = get_global_id(0), y = get_global_id(1);
    out[y * side + x] = in[x * side + y];
}

#elif QUESTION == 5 // ---- Who should load it?

// Each group reverses its own run of RUN items, which LOADERS of its work-items fetch.
kernel void reverse(global const uint *in, global uint *out) {
    local uint run[RUN];
    uint own = coop_local_id();
    in += get_group_id(0) * RUN, out += get_group_id(0) * RUN;
#if LOADERS
    if (own < LOADERS)
        for (uint turn = 0; turn < RUN / LOADERS; turn++)
            run[turn * LOADERS + own] = in[turn * LOADERS + own];
#else
    event_t copy = async_work_group_copy(run, in, RUN, 0);
    wait_group_events(1, &copy);
#endif
    barrier(CLK_LOCAL_MEM_FENCE); // all see the run
    for (uint turn = 0; turn < RUN / GROUP; turn++)
        out[turn * GROUP + own] = run[RUN - 1 - turn * GROUP - own];
}
#endif
