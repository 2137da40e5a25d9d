// Works on the few items of an array that matter, with no idle lanes and no list in between.
//
//     kernel void refine(global const uchar *flags, long size, global float *values) {
//         COOP_SPARSE_DECLARE(flagged, 4096);
//         COOP_FOR_SPARSE(flagged, i, size, flags[i] != 0) {
//             values[i] = costly(i);
//         }
//     }
//
// The launch's groups take turns at shares of the indices. A group first closes up, in local
// memory, those of its share that meet the condition, and then deals them out evenly.
#ifndef COOP__SPARSE_H
#define COOP__SPARSE_H

#include <clcoop/platform.h>

// Names inside macros all begin with coop__, fields too, out of reach of a user's own macros.

#define COOP__SPARSE_ROWS 16u // tests in flight for each work-item

typedef struct {
    COOP_LOCAL ushort *places; // within the share
    COOP_LOCAL uint *counter;  // of all that the group has ever kept, so it needs no resetting
    uint share;
    uint base; // what the counter held when this share began

    ulong size;
    ulong coop__first; // the share's first index
    uint coop__length;
    bool coop__is_packed; // each share has two steps: packing, and then the user's work
    uint next, count;     // this work-item's next slot, and how many are filled
} coop__sparse;

COOP__INLINE coop__sparse coop__sparse_declare(COOP_LOCAL ushort *places, COOP_LOCAL uint *counter,
                                               uint share) {
    coop__sparse sparse = {places, counter, share, 0, 0, 0, 0, false, 0, 0};
    if (coop_is_leader())
        *counter = 0;
    barrier(CLK_LOCAL_MEM_FENCE); // the counter is set before anyone adds to it
    return sparse;
}

COOP__INLINE void coop__sparse_go_to(coop__sparse *sparse, ulong first) {
    sparse->coop__first = first;
    sparse->coop__length = (uint)min(sub_sat(sparse->size, first), (ulong)sparse->share);
    sparse->coop__is_packed = false;
}

COOP__INLINE bool coop__sparse_begin(coop__sparse *sparse, long size) {
    sparse->size = max(size, 0L);
    coop__sparse_go_to(sparse, coop_group_id() * sparse->share);
    return true;
}

COOP__INLINE void coop__sparse_step(coop__sparse *sparse) {
    // After packing, everyone sees the places and their count. After the work, everyone has read
    // them, and the next share may replace them.
    barrier(CLK_LOCAL_MEM_FENCE);
    if (sparse->coop__is_packed) {
        ulong groups = (ulong)get_num_groups(0) * get_num_groups(1) * get_num_groups(2);
        sparse->base += sparse->count;
        coop__sparse_go_to(sparse, sparse->coop__first + groups * sparse->share);
    } else {
        sparse->count = *sparse->counter - sparse->base;
        sparse->next = coop_local_id();
        sparse->coop__is_packed = true;
    }
}

COOP__INLINE bool coop__sparse_end(void) {
    coop__before_leader(); // PoCL needs a barrier after each loop that holds one
    return false;
}

// How far apart the places are that a work-item tests: adjacent on a CPU, coalesced on a GPU.
COOP__INLINE uint coop__sparse_stride(void) {
    return COOP__CPU ? 1 : coop_group_size();
}

COOP__INLINE uint coop__sparse_place(uint start, uint row) {
    return start + coop_local_id() * (COOP__CPU ? COOP__SPARSE_ROWS : 1) +
           row * coop__sparse_stride();
}

COOP__INLINE ulong coop__sparse_index(const coop__sparse *sparse, uint start, uint row) {
    return sparse->coop__first + coop__sparse_place(start, 0) + (ulong)row * coop__sparse_stride();
}

// How many of this work-item's rows lie within the share.
COOP__INLINE uint coop__sparse_last_rows(const coop__sparse *sparse, uint start) {
    uint left = sub_sat(sparse->coop__length, coop__sparse_place(start, 0));
    return min((left + coop__sparse_stride() - 1) / coop__sparse_stride(), COOP__SPARSE_ROWS);
}

// Packs the places of the rows that have a bit in `kept`.
COOP__INLINE void coop__sparse_pack(coop__sparse *sparse, uint start, uint kept) {
    // On a CPU, where atomics are slow, a work-item takes all of its slots at once. On a GPU,
    // taking them one by one interleaves the lanes, so neighbouring work-items later get nearby
    // items.
    uint slot = COOP__CPU && kept != 0 ? atomic_add(sparse->counter, popcount(kept)) : 0;
    for (; kept != 0; kept &= kept - 1, slot++) {
        if (!COOP__CPU)
            slot = atomic_inc(sparse->counter);
        uint row = coop__lowest_bit(kept);
        sparse->places[slot - sparse->base] = (ushort)coop__sparse_place(start, row);
    }
}

COOP__INLINE bool coop__sparse_next(coop__sparse *sparse, ulong *index) {
    if (sparse->next >= sparse->count)
        return false;
    *index = sparse->coop__first + sparse->places[sparse->next];
    sparse->next += coop_group_size();
    return true;
}

#define COOP__SPARSE(name) coop__SPARSE__OWN__##name

#define COOP__SPARSE_TEST(sparse, rows, index, condition)                                          \
    for (uint coop__row = 0; coop__row < (rows); coop__row++) {                                    \
        const ulong index = coop__sparse_index(&sparse, coop__start, coop__row);                   \
        coop__kept |= (uint)(bool)(condition) << coop__row;                                        \
        (void)index;                                                                               \
    }

// Where the number of rows is a constant, their loads are all under way at once.
#define COOP__SPARSE_PACK(sparse, index, condition)                                                \
    for (uint coop__start = 0, coop__step = COOP__SPARSE_ROWS * coop_group_size();                 \
         coop__start < sparse.coop__length; coop__start += coop__step) {                           \
        uint coop__kept = 0;                                                                       \
        if (coop__start + coop__step <= sparse.coop__length) {                                     \
            COOP__SPARSE_TEST(sparse, COOP__SPARSE_ROWS, index, condition)                         \
        } else {                                                                                   \
            uint coop__rows = coop__sparse_last_rows(&sparse, coop__start);                        \
            COOP__SPARSE_TEST(sparse, coop__rows, index, condition)                                \
        }                                                                                          \
        coop__sparse_pack(&sparse, coop__start, coop__kept);                                       \
    }

// Declares local memory for shares of `share` indices, a constant from 1 to 65536. It goes in the
// kernel's outermost block, and the whole group must reach it. It does not build beside a grid,
// where not all of the launch's groups take part.
#define COOP_SPARSE_DECLARE(name, share)                                                           \
    COOP_LOCAL ushort coop__SPARSE__PLACES__##name[(share) > 0 && (share) <= 65536 &&              \
                                                           (share) <= COOP__LOCAL_BYTES / 2        \
                                                       ? (long)(share)                             \
                                                       : -1];                                      \
    COOP_LOCAL uint coop__SPARSE__COUNTER__##name;                                                 \
    typedef char coop__SPARSE__NO_GRID__##name[COOP__IS_IN_GRID ? -1 : 1];                         \
    coop__sparse COOP__SPARSE(name) = coop__sparse_declare(                                        \
        coop__SPARSE__PLACES__##name, &coop__SPARSE__COUNTER__##name, (share))

// Runs the statement that follows once, somewhere in the launch, for each ulong `index` below
// `size` that meets `condition`. The whole group must reach it, with one `size`. The statement may
// not hold a barrier, `break` or `return`.
#define COOP_FOR_SPARSE(name, index, size, condition)                                              \
    for (bool coop__once = coop__sparse_begin(&COOP__SPARSE(name), (size)); coop__once;            \
         coop__once = coop__sparse_end())                                                          \
        for (; COOP__SPARSE(name).coop__length > 0; coop__sparse_step(&COOP__SPARSE(name)))        \
            if (!COOP__SPARSE(name).coop__is_packed) {                                             \
                COOP__SPARSE_PACK(COOP__SPARSE(name), index, condition)                            \
            } else                                                                                 \
                for (ulong index = 0; coop__sparse_next(&COOP__SPARSE(name), &index);)

#endif
