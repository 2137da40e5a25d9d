// Part of list.h: pushes that gather in local memory and take one global atomic a group.
//
//     COOP_STAGE_BEGIN(int, out, 4096);   // in the kernel's outermost block
//     for (...) coop_stage_push_if(out, keep, value);
//     coop_stage_flush(out);              // the whole group
//
// On a GPU the group shares the slots through a local counter. On a CPU, where local atomics are
// slow, each work-item owns an equal part. What does not fit goes through coop_push.
#ifndef COOP__LIST_STAGE_H
#define COOP__LIST_STAGE_H

typedef struct {
    ulong first;  // where the flush goes in the list
    uint flushed; // how many items the flush holds
    uint claimed; // slots asked for since the last flush
    uint open;    // CPU only: whether anyone has staged an item since then
} coop__stage_shared;

typedef struct {
    COOP_LOCAL coop__stage_shared *shared;
    // Raised by the group's first staged item and lowered by its flush, so that a missed flush is
    // reported. Nobody waits for these updates, and they are spread over the stripes.
    global uint *open_stages;
    uint room;   // slots that this work-item may use
    uint start;  // the first of them
    uint filled; // CPU only: how many it has used
} coop__stage;

// Which staged items this work-item copies in a flush: slot `from`, `from + step`, ... below `end`
// go to `offset` plus the same numbers.
typedef struct {
    ulong offset;
    uint from, end, step;
} coop__stage_share;

static inline coop__stage coop__stage_begin(COOP_LOCAL coop__stage_shared *shared,
                                            global coop__list_state *state, coop__list_shape shape,
                                            uint slots) {
    global coop__stripe *stripe =
        coop__stripe_at(state, coop__own_stripe(COOP__STRIPE_COUNT(shape)));
    coop__stage stage = {shared, &stripe->open_stages, slots, 0, 0};
#if COOP__CPU
    stage.room = slots / coop_group_size();
    stage.start = stage.room * coop_local_id();
#endif
    if (coop_is_leader()) {
        shared->claimed = 0;
        shared->open = 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE); // the counters are zero before anyone adds to them
    return stage;
}

#if COOP__CPU

#define COOP__STAGE_SPACE local // each slot is read only by the work-item that wrote it

// Takes the slot just written if `keep` is set. Only a work-item's first item branches on that.
static inline void coop__stage_advance(coop__stage *stage, bool keep) {
    if (stage->filled < (uint)keep && atomic_xchg(&stage->shared->open, 1) == 0)
        atomic_inc(stage->open_stages);
    stage->filled += keep;
}

// The slot is written whether or not the item is kept, to spare a mispredicted branch.
#define COOP__STAGE_PUSH_IF(name, condition, value)                                                \
    do {                                                                                           \
        bool coop__keep = (condition);                                                             \
        coop__stage *coop__own = COOP__STAGE(name);                                                \
        if (coop__own->filled < coop__own->room) {                                                 \
            if (coop__keep)                                                                        \
                *COOP__HELD(name) = (value);                                                       \
            COOP__STAGED(name)[coop__own->start + coop__own->filled] = *COOP__HELD(name);          \
            coop__stage_advance(coop__own, coop__keep);                                            \
        } else if (coop__keep) {                                                                   \
            COOP__PUSH(name, value);                                                               \
        }                                                                                          \
    } while (0)

#else

#define COOP__STAGE_SPACE COOP_LOCAL

// A slot, or one past the room if the stage is full.
static inline uint coop__stage_claim(coop__stage *stage) {
    uint slot = atomic_inc(&stage->shared->claimed);
    if (slot == 0)
        atomic_inc(stage->open_stages);
    return slot;
}

// A full stage's counter goes on rising: pull it back long before it wraps.
static inline void coop__stage_refuse(coop__stage *stage, uint slot) {
    if (slot >= 0x80000000u)
        atomic_xchg(&stage->shared->claimed, stage->room);
}

#define COOP__STAGE_PUSH_IF(name, condition, value)                                                \
    do {                                                                                           \
        if (condition) {                                                                           \
            uint coop__place = coop__stage_claim(COOP__STAGE(name));                               \
            if (coop__place < COOP__STAGE(name)->room) {                                           \
                COOP__STAGED(name)[coop__place] = (value);                                         \
            } else {                                                                               \
                coop__stage_refuse(COOP__STAGE(name), coop__place);                                \
                COOP__PUSH(name, value);                                                           \
            }                                                                                      \
        }                                                                                          \
    } while (0)

#endif

// The leader's part of a flush: one atomic on the list's counter for the whole group.
static inline void coop__stage_reserve(coop__stage *stage, global coop__list_state *state,
                                       ulong capacity) {
    COOP_LOCAL coop__stage_shared *shared = stage->shared;
    uint count = shared->claimed;
#if !COOP__CPU
    count = min(count, stage->room);
#endif
    shared->first = coop__list_reserve(state, capacity, count);
    shared->flushed = count;
    shared->claimed = 0;
    shared->open = 0;
    if (count > 0)
        atomic_dec(stage->open_stages);
}

static inline coop__stage_share
coop__stage_share_out(coop__stage *stage, global coop__list_state *state, ulong capacity) {
    COOP_LOCAL coop__stage_shared *shared = stage->shared;
#if COOP__CPU
    uint before = stage->filled == 0 ? 0 : atomic_add(&shared->claimed, stage->filled);
#endif
    if (!coop__barrier_is_whole()) // after it, every staged item is written and counted
        atomic_or(&state->new_faults, COOP__LIST_NOT_FLUSHED);
    if (coop_is_leader())
        coop__stage_reserve(stage, state, capacity);
    barrier(CLK_LOCAL_MEM_FENCE); // everyone sees where the items go

#if COOP__CPU
    ulong first = shared->first + before;
    uint fitting = (uint)min((ulong)stage->filled, sub_sat(capacity, first));
    coop__stage_share share = {first, 0, fitting, 1};
    stage->filled = 0;
#else
    ulong first = shared->first;
    uint fitting = (uint)min((ulong)shared->flushed, sub_sat(capacity, first));
    coop__stage_share share = {first, coop_local_id(), fitting, coop_group_size()};
#endif
    return share;
}

// The variables behind a stage.
#define COOP__STAGE(name) coop__stage__own__##name
#define COOP__STAGED(name) coop__stage__slots__##name
#define COOP__HELD(name) coop__stage__held__##name // the last value pushed, on a CPU

// Declares `slots` items of local memory for the list `name`. The whole group must reach it.
// The pointer difference does not build unless `type` is the list's.
#define COOP_STAGE_BEGIN(type, name, slots)                                                        \
    COOP__STAGE_SPACE type COOP__STAGED(name)[slots];                                              \
    COOP_LOCAL coop__stage_shared coop__stage__shared__##name;                                     \
    union {                                                                                        \
        uchar bytes[sizeof(type)];                                                                 \
        type value;                                                                                \
    } coop__stage__zeroed__##name = {{0}};                                                         \
    type *COOP__HELD(name) = &coop__stage__zeroed__##name.value;                                   \
    coop__stage coop__stage__record__##name = coop__stage_begin(                                   \
        &coop__stage__shared__##name, COOP__STATE(name), COOP__SHAPE(name), (slots));              \
    coop__stage *COOP__STAGE(name) = &coop__stage__record__##name;                                 \
    (void)COOP__HELD(name), (void)sizeof((global type *)0 - COOP__ITEMS(name))

// A list with its stage, as a parameter of a helper.
#define COOP_STAGE(type, name)                                                                     \
    COOP_LIST(type, name), COOP__STAGE_SPACE type *COOP__STAGED(name), type *COOP__HELD(name),     \
        coop__stage *COOP__STAGE(name)

#define COOP_STAGE_ARG(name)                                                                       \
    COOP_LIST_ARG(name), COOP__STAGED(name), COOP__HELD(name), COOP__STAGE(name)

// Both are legal in divergent code. `value` is evaluated once, and only if `condition` holds.
#if COOP__VARIADIC
#define coop_stage_push(name, ...) COOP__STAGE_PUSH_IF(name, true, (__VA_ARGS__))
#define coop_stage_push_if(name, condition, ...) COOP__STAGE_PUSH_IF(name, condition, (__VA_ARGS__))
#else
#define coop_stage_push(name, value) COOP__STAGE_PUSH_IF(name, true, value)
#define coop_stage_push_if(name, condition, value) COOP__STAGE_PUSH_IF(name, condition, value)
#endif

// Moves the staged items to the list and empties the stage. The whole group must reach it.
// The closing barrier keeps new pushes from overwriting slots that are still being copied.
#define coop_stage_flush(name)                                                                     \
    do {                                                                                           \
        coop__stage_share coop__share = coop__stage_share_out(                                     \
            COOP__STAGE(name), COOP__STATE(name), COOP__CAPACITY(COOP__SHAPE(name)));              \
        for (uint coop__at = coop__share.from; coop__at < coop__share.end;                         \
             coop__at += coop__share.step)                                                         \
            (COOP__ITEMS(name) + coop__share.offset)[coop__at] =                                   \
                (COOP__STAGED(name) + COOP__STAGE(name)->start)[coop__at];                         \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
    } while (0)

#endif
