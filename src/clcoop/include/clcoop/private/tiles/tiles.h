// What every algorithm that works tile by tile includes, after its generated code. The other
// headers of this folder are templates, which may each be included several times.
//
// A pass takes steps over all tiles. Its templates have these parameters:
//
//     COOP__PASS_NAME        the prefix of the steps, and of all that the templates define
//     COOP__PASS_OP          the prefix of what is summed up: _value, _combine(a, b), _identity(),
//                            what collectives.h makes of them, and the settings of tiling.py
//     COOP__PASS_PARAMETERS  the first parameters of each kernel
//     COOP__PASS_JOB         an initializer of a _job from those: a struct with the `size` in items
//
// The steps say what a group does with a tile, with a _scratch in local memory:
//
//     _read_tile    returns the tile's total, and keeps what it needs in a _held
//     _stage_tile   does what else can be done before the earlier tiles' total is known
//     _write_tile   writes the tile's results, given that total
//
// Totals may start again, as at a segment's head. COOP__PASS_FIRST_TILE(job, tile) then gives the
// first tile whose total counts for that one. A tile's total is of what follows its last head.
//
// ordered.h and reduce.h make kernels of them, and undefine the parameters, as end_pass.h does.
#ifndef COOP__TILES_H
#define COOP__TILES_H

#include <clcoop/platform.h>
#include <clcoop/private/error_state.h>

#define PASS(suffix) COOP__JOIN(COOP__PASS_NAME, suffix)
#define OP(suffix) COOP__JOIN(COOP__PASS_OP, suffix)
#define TILE_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

// The same, for code whose groups of one work-item gain nothing from being vectorised as a whole.
#if GROUP_SIZE == 1
#define SCALAR_KERNEL COOP__SERIAL_KERNEL TILE_KERNEL
#else
#define SCALAR_KERNEL TILE_KERNEL
#endif

// Scratch that is kept between launches begins with a counter, which each launch leaves at zero.
#define HEADER_BYTES 128

// GROUP_SIZE is a power of two, and so are waves: all of a group's are equally wide.
#if GROUP_SIZE == 1
#define WAVE_SIZE 1u
#elif COOP__SUBGROUPS
#define WAVE_SIZE coop_lane_count()
#else
#define WAVE_SIZE ((uint)(GROUP_SIZE < COOP_MAX_LANES ? GROUP_SIZE : COOP_MAX_LANES))
#endif

// Orders local memory. A group of one needs no barrier, and CPU compilers do better without.
COOP__INLINE void group_barrier(void) {
#if GROUP_SIZE > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// For where only PoCL needs a barrier: after a loop that holds one, and before leader-only code.
COOP__INLINE void extra_barrier(void) {
#if GROUP_SIZE > 1
    coop__before_leader();
#endif
}

// Orders global memory, in a scan whose results replace its items.
COOP__INLINE void in_place_barrier(void) {
#if IS_IN_PLACE && GROUP_SIZE > 1
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
}

// A group of one has no use for scratch, which for large items might not fit.
#if GROUP_SIZE > 1
#define DECLARE_GROUP_SCRATCH(name) COOP_LOCAL OP(_group_scratch) name[1]
#else
#define DECLARE_GROUP_SCRATCH(name) COOP_LOCAL OP(_group_scratch) *name = 0
#endif

// `length` is null unless the items are a list's, which may also be too long for the other arrays.
COOP__INLINE bool has_failed(global const coop__length *length, ulong most) {
    return length && (length->error.faults || length->total > most);
}

// The items to work on. A list that has failed counts as empty, and deferred.cl says so.
COOP__INLINE ulong size_of(global const coop__length *length, ulong most) {
    if (!length)
        return most;
    return has_failed(length, most) ? 0 : length->total;
}

// A work-item's part of a tile is TILE_ROWS chunks of CHUNK_ITEMS adjacent items.
#define FOR_EACH_ROW(row) _Pragma("unroll") for (uint row = 0; row < TILE_ROWS; row++)
#define FOR_EACH_ITEM(item) _Pragma("unroll") for (uint item = 0; item < CHUNK_ITEMS; item++)

COOP__INLINE ulong tile_count(ulong size) {
    return (size + TILE_ITEMS - 1) / TILE_ITEMS;
}

COOP__INLINE uint tile_length(ulong size, ulong tile) {
    return (uint)min(size - tile * TILE_ITEMS, (ulong)TILE_ITEMS);
}

// For work on each item by itself: those of this group's tile that are this work-item's.
#define FOR_EACH_INDEX(index, size)                                                                \
    for (ulong index = get_group_id(0) * (ulong)TILE_ITEMS + get_local_id(0),                      \
               index##_end = min((ulong)(size), (get_group_id(0) + 1) * (ulong)TILE_ITEMS);        \
         index < index##_end; index += GROUP_SIZE)

// For reduce, and where tiles cannot look back, each group takes a span of adjacent tiles. The
// spans depend on the size alone, so floats round the same at every run.
typedef struct {
    ulong first_tile, end_tile;
} tile_span;

COOP__INLINE ulong tiles_in_span(ulong size) {
    return max((tile_count(size) + MOST_SPANS - 1) / MOST_SPANS, 1UL);
}

COOP__INLINE uint span_count(ulong size) {
    return (uint)((tile_count(size) + tiles_in_span(size) - 1) / tiles_in_span(size));
}

// It is empty for the groups that a short list leaves over.
COOP__INLINE tile_span span_at(ulong size, ulong number) {
    ulong first = number * tiles_in_span(size);
    tile_span span = {first, min(first + tiles_in_span(size), tile_count(size))};
    return span;
}

COOP__INLINE tile_span own_span(ulong size) {
    return span_at(size, get_group_id(0));
}

#endif
