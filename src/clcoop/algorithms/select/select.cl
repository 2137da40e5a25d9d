// The kernels of select, which fill a list. The view `mask` is unused unless HAS_MASK. Generated
// code gives
//
//     keep_holds(x_stored, i, args, checks)   the user's expression, which notes a bad index
//     keep_args                               its named values, from KEEP_PARAMETERS and _ARGUMENTS
//
// With HAS_MOVES, `x` is only tested and `out` is unused: the members of moves.cl are written.
#include "generated.h"
#include <clcoop/private/passing.h>
#include <clcoop/private/tiles/tiles.h>

// Kept items are counted.
typedef ulong op_value;
#define op_combine(a, b) ((a) + (b))
#define op_identity() 0UL
#define COOP__PASS_OP op
#include <clcoop/private/tiles/collectives.h>

#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME mask
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME out
#include <clcoop/private/tiles/view.h>

#include "moves.cl"

typedef struct {
    x_view x;
    ulong size;
    out_view out;
    mask_view mask;
    global coop__length *out_state; // an empty list's, when the launch begins
    ulong capacity;
    global ulong *blank_state; // to be zeroed for the list's next restart; a new list has none
    keep_args args;
    FOR_EACH_MOVE(MEMBER_FIELD)
} keep_job;

COOP__INLINE void blank_next_state(const keep_job *job) {
#if STATE_WORDS
    if (get_group_id(0) == 0 && job->blank_state)
        for (uint word = get_local_id(0); word < STATE_WORDS; word += GROUP_SIZE)
            job->blank_state[word] = 0;
#endif
}

#define PREFETCH_MEMBER(name, item_bytes, word_bytes, is_dense)                                    \
    prefetch_member(job->name, job->size, first);

COOP__INLINE void prefetch_tile(const keep_job *job, ulong tile) {
    ulong first = tile * TILE_ITEMS;
    x_prefetch(&job->x, job->size, first);
    FOR_EACH_MOVE(PREFETCH_MEMBER)
}

COOP__INLINE bool is_kept(const keep_job *job, ulong index, index_checks *checks) {
#if HAS_MASK
    return *mask_at(&job->mask, index) != 0;
#else
    return keep_holds(*x_at(&job->x, index), index, &job->args, checks);
#endif
}

// Once for many items, so that a CPU's loop over them stays a vector loop.
COOP__INLINE void report_outside(const keep_job *job, const index_checks *checks) {
    if (checks->is_outside)
        atomic_or(&job->out_state->error.faults, COOP__ERROR_OUTSIDE);
}

// How many of a tile's `count` items fit in the list, from `first` on. The leader also does the
// list's accounts, so a full list still learns how much room it needed.
COOP__INLINE uint account_for_tile(const keep_job *job, ulong tile, ulong first, uint count) {
    if (get_local_id(0) == 0) {
        bool ends_list = IS_ORDERED && tile == tile_count(job->size) - 1;
        if (ends_list)
            job->out_state->total = first + count;
        if ((ends_list || !IS_ORDERED) && first + count > job->capacity)
            atomic_or(&job->out_state->error.faults, COOP__ERROR_FULL);
    }
    return (uint)min((ulong)count, sub_sat(job->capacity, first));
}

#if GROUP_SIZE == 1
#include "select_cpu.cl"
#else
#include "select_gpu.cl"
#endif

#define COOP__PASS_PARAMETERS                                                                      \
    VIEW_PARAMETERS(x), global const coop__length *length, ulong most, VIEW_PARAMETERS(out),       \
        VIEW_PARAMETERS(mask), global coop__length *out_state, ulong capacity,                     \
        global ulong *blank_state,                                                                 \
        PASSING_PARAMETERS FOR_EACH_MOVE(MEMBER_PARAMETERS) KEEP_PARAMETERS
#define COOP__PASS_JOB                                                                             \
    {VIEW_OF(x),   size_of(length, most),                                                          \
     VIEW_OF(out), VIEW_OF(mask),                                                                  \
     out_state,    capacity,                                                                       \
     blank_state,  KEEP_ARGUMENTS FOR_EACH_MOVE(MEMBER_OF)}

#if IS_ORDERED
#define COOP__PASS_NAME keep // PoCL has `select` as a macro
#define COOP__PASS_BEGIN(job) (PASS_ON_ONLY_PAIR(), blank_next_state(job))
#define COOP__PASS_PREFETCH prefetch_tile
#include <clcoop/private/tiles/ordered.h>
#else

// Without order, a tile takes its place in the list with one atomic, and waits for no other.
TILE_KERNEL unordered_pass(COOP__PASS_PARAMETERS) {
    COOP_LOCAL keep_scratch scratch;
    COOP_LOCAL ulong place;
    const keep_job job = COOP__PASS_JOB;
    ulong tile = get_group_id(0);
    PASS_ON_ONLY_PAIR();
    blank_next_state(&job);
    if (tile >= tile_count(job.size))
        return;

    keep_held held;
    uint count = (uint)keep_read_tile(&job, &scratch, tile, &held);
    extra_barrier();
    ulong ticket = 0;
    if (get_local_id(0) == 0 && count > 0)
        ticket = coop__counter_add((global coop__counter *)&out_state->total, count);
    keep_stage_tile(&scratch, &held); // while the atomic is on its way
    if (get_local_id(0) == 0)
        place = ticket;
    group_barrier(); // everyone sees the place and the staged items
    keep_write_tile(&job, &scratch, tile, &held, place);
}

#endif
