// What select, scan and reduce share: their arguments, and how items are cut into tiles.
//
// programs.py joins the .cl files of one algorithm, behind generated code that gives
//
//     x_stored, out_stored   an item as it lies in memory
//     op_value               what is summed up: an operator's values, or counts of kept items
//     op_combine(a, b), op_identity()
//
// and the upper-case settings. A shape (*_gpu.cl or *_cpu.cl) says what a group does with a tile:
//
//     read_tile    returns the tile's total, and keeps what it needs in a held_tile
//     stage_tile   does what else can be done before the earlier tiles' total is known
//     write_tile   writes the tile's results, given that total
//
// one_pass.cl and two_passes.cl are two ways to bring it that total.

#define COOP_GROUP_NAME op_group
#define COOP_GROUP_TYPE op_value
#define COOP_GROUP_OP(a, b) op_combine(a, b)
#define COOP_GROUP_IDENTITY op_identity()
#include <clcoop/group.h>
#include <clcoop/private/error_state.h>

// GROUP_SIZE is a power of two, and so are waves: all of a group's are equally wide.
#if GROUP_SIZE == 1
#define WAVE_SIZE 1u
#elif COOP__SUBGROUPS
#define WAVE_SIZE coop_lane_count()
#else
#define WAVE_SIZE ((uint)(GROUP_SIZE < COOP_MAX_LANES ? GROUP_SIZE : COOP_MAX_LANES))
#endif

// A view is its memory, a byte offset, and a length and a byte stride for each of `rank` axes,
// fastest first. One of rank 0 is dense, and has an unused axis. strides.py makes them.
#define VIEW_OF_RANK(rank)                                                                         \
    struct {                                                                                       \
        long words[2 * ((rank) ? (rank) : 1)];                                                     \
    }
typedef VIEW_OF_RANK(X_RANK) x_view;
typedef VIEW_OF_RANK(OUT_RANK) out_view;

COOP__INLINE long byte_in_view(const long *view, int rank, long item_bytes, ulong index) {
    long byte = 0;
#pragma unroll
    for (int axis = 1; axis < rank; axis++) {
        ulong length = view[2 * axis - 2];
        byte += (long)(index % length) * view[2 * axis - 1];
        index /= length;
    }
    return byte + (long)index * (rank == 0 ? item_bytes : view[2 * rank - 1]);
}

typedef struct {
    global const char *x;
    x_view x_places;
    ulong size;
    global char *out;
    out_view out_places;
} tiled_arrays;

// The first parameters of every kernel. `x_state` is null unless x is a list.
#define ARRAY_PARAMETERS                                                                           \
    global const char *x, long x_offset, x_view x_places, global const coop__length *x_state,      \
        ulong most, global char *out, long out_offset, out_view out_places
#define ARRAY_ARGUMENTS                                                                            \
    {x + x_offset, x_places, size_of_x(x_state, most), out + out_offset, out_places}

// A list that has failed, or is too long for the other arrays, counts as empty. deferred.cl says
// so.
COOP__INLINE ulong size_of_x(global const coop__length *state, ulong most) {
    if (!state)
        return most;
    return state->error.faults || state->total > most ? 0 : state->total;
}

COOP__INLINE global const x_stored *x_at(const tiled_arrays *arrays, ulong index) {
    long byte = byte_in_view(arrays->x_places.words, X_RANK, sizeof(x_stored), index);
    return (global const x_stored *)(arrays->x + byte);
}

COOP__INLINE global out_stored *out_at(const tiled_arrays *arrays, ulong index) {
    long byte = byte_in_view(arrays->out_places.words, OUT_RANK, sizeof(out_stored), index);
    return (global out_stored *)(arrays->out + byte);
}

COOP__INLINE ulong tile_count(const tiled_arrays *arrays) {
    return (arrays->size + TILE_ITEMS - 1) / TILE_ITEMS;
}

COOP__INLINE uint tile_length(const tiled_arrays *arrays, ulong tile) {
    return (uint)min(arrays->size - tile * TILE_ITEMS, (ulong)TILE_ITEMS);
}

// Orders global memory, in a scan whose results replace its items.
COOP__INLINE void in_place_barrier(void) {
#if IS_IN_PLACE && GROUP_SIZE > 1
    barrier(CLK_GLOBAL_MEM_FENCE);
#endif
}
