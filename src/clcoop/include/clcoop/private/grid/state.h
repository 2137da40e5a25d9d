// Part of grid.h: a grid's memory, and how it fails. structures/grid_state.py mirrors the layout.
//
// An all-zero state is a new grid, or an empty worklist.
#ifndef COOP__GRID_STATE_H
#define COOP__GRID_STATE_H

#include <clcoop/private/list/state.h>

#define COOP__GRID_TIMED_OUT 1u
#define COOP__GRID_SPLIT_GROUP 2u // part of a group had returned
#define COOP__GRID_NOT_JOINED 4u
#define COOP__GRID_JOINED_TWICE 8u
#define COOP__GRID_FULL 16u // this and the next two are a worklist's
#define COOP__GRID_BAD_INDEX 32u
#define COOP__GRID_LEFT_DRAIN 64u
#define COOP__GRID_INHERITED 128u // an earlier launch read a failed list

#define COOP__GRID_MEETINGS 32
#define COOP__GRID_SLOT_BYTES 128 // the largest type of a reduce or broadcast

// The bits of a barrier's word. Arrivals are counted between the two.
#define COOP__SENSE 0x80000000u // flips whenever all have arrived, so the word wraps harmlessly
#define COOP__GIVEN_UP 1u
#define COOP__ARRIVAL 2u

// What one launch starts from zero. Launches take the meetings in turn, and the host zeroes them
// all before it starts over. Each busy word has 128 bytes to itself.
typedef struct {
    uint tickets; // groups that have asked to join, and COOP__CLOSED
    uint barrier; // busy only once the tickets are no longer
    uint barrier_padding[30];

    uint groups; // how many take part; 0 until that is known
    uint groups_padding;
    coop__counter deferred[2]; // long ranges ever set aside, by the barrier's sense
    uint deferred_padding[26];
} coop__meeting;

// Where a worklist stands. It has two piles of items, which take turns at being pushed to.
typedef struct {
    ulong pushed_before[2]; // what each pile's tally held when its turn began
    ulong rounds;           // begun since the worklist last ran empty
    ulong last_rounds;      // how many it had taken then
    uint pile;              // the one that is pushed to
    uint is_draining;       // still set after a launch, it shows that a drain was left halfway
} coop__progress;

typedef struct {
    coop__list_state witness; // where a launch notes that it has read a failed list

    uint faults;
    uint groups; // of the latest launch
    coop__progress progress;
    uint status_padding[20];

    coop__counter pushed[2]; // ever, to each pile
    uint pushed_padding[28];

    coop__meeting meetings[COOP__GRID_MEETINGS];
} coop__grid_state; // followed by the flags, the slots and the deferred ranges

// An item whose inner loop is left to all groups.
typedef struct {
    ulong index;
    long first, end;
} coop__deferred_range;

// What each group knows. Its leader changes it, between the two barriers of a join or a sync.
typedef struct {
    uint mark;    // the launch's stamp while the group takes part, and one more once it has left
    uint sense;   // of the barrier's word, as this group last saw it
    uint arrival; // what it adds to that word: see coop__arrival
    uint groups, rank;

    ulong deferred_before[2];
    uint deferred; // ranges that the last sync found set aside

    uint staged, stage_room; // a worklist's pushes that wait in local memory
    ulong round_size;
    coop__progress progress;
} coop__grid_group;

// A launch's constants.
typedef struct {
    ulong timeout_ticks;
    ulong quiet_ticks; // discovery ends when no group has turned up for this long
    ulong capacity;    // of a worklist
    uint stamp;        // even, and new for each launch
    uint meeting;
    uint most_groups;   // that the state has room for
    uint flags_from;    // the fewest groups for which flags are faster than a counter
    uint longest_range; // that one wave keeps for itself
    uint most_deferred;
    uint stage_slots;
} coop__grid_shape;

typedef struct {
    global coop__grid_state *state;
    COOP_LOCAL coop__grid_group *group;
    coop__grid_shape shape;
    global coop__list_state *witness; // null unless the launch writes lists
} coop__grid;

// Field by field, since a copy of the whole goes through a GPU's slow private memory.
#define COOP__COPY_PROGRESS(to, from)                                                              \
    do {                                                                                           \
        (to).pushed_before[0] = (from).pushed_before[0];                                           \
        (to).pushed_before[1] = (from).pushed_before[1];                                           \
        (to).rounds = (from).rounds;                                                               \
        (to).last_rounds = (from).last_rounds;                                                     \
        (to).pile = (from).pile;                                                                   \
        (to).is_draining = (from).is_draining;                                                     \
    } while (0)

// ---- Finding the parts

COOP__INLINE global coop__meeting *coop__meeting_of(coop__grid grid) {
    return &grid.state->meetings[grid.shape.meeting];
}

// CPU cores need a cache line each, and a GPU reads adjacent words at once.
COOP__INLINE global uint *coop__flag_of(coop__grid grid, uint rank) {
    return (global uint *)(grid.state + 1) + rank * (COOP__CPU ? COOP_LINE_BYTES / 4 : 1);
}

// Room for one value from each group. There are two such sets, one for each sense, so a set is
// written again only after a further sync, by which time everyone has read it.
COOP__INLINE global void *coop__slots_of(coop__grid grid, uint set) {
    size_t bytes = COOP_LINE_BYTES + set * COOP__GRID_SLOT_BYTES; // before it, for each group
    return (global uchar *)(grid.state + 1) + grid.shape.most_groups * bytes;
}

COOP__INLINE global coop__deferred_range *coop__deferred_of(coop__grid grid) {
    return (global coop__deferred_range *)coop__slots_of(grid, 2);
}

COOP__INLINE uint coop__sense_index(coop__grid grid) {
    return grid.group->sense != 0;
}

// ---- Tallies that are never reset: each use counts from what they held before.

// This addition's place among those since `before`.
static inline ulong coop__claim_since(global coop__counter *tally, ulong before, uint amount) {
    return (coop__counter_add(tally, amount) - before) & COOP__LAST_TICKET;
}

// For a leader that has passed a barrier, which the additions came before.
static inline ulong coop__settled(global coop__counter *tally) {
    return ((volatile global coop__counter *)tally)->count;
}

// ---- Failing

// Tells the lists that this launch fills that they will be incomplete.
COOP__INLINE void coop__grid_testify(coop__grid grid, uint faults) {
    bool timed_out = faults & (COOP__GRID_TIMED_OUT | COOP__GRID_SPLIT_GROUP);
    if (grid.witness)
        atomic_or(&grid.witness->inherited_faults,
                  timed_out ? COOP__LIST_TIMED_OUT : COOP__LIST_INHERITED);
}

// Reports `fault`, and releases every group from this sync and all later ones.
COOP__OPAQUE void coop__grid_give_up(coop__grid grid, uint fault) {
    atomic_or(&grid.state->faults, fault);
    atomic_or(&coop__meeting_of(grid)->barrier, COOP__GIVEN_UP);
    coop__grid_testify(grid, fault);
}

COOP__INLINE void coop__grid_leave(coop__grid grid) {
    grid.group->mark = grid.shape.stamp + 1;
    grid.group->deferred = grid.group->round_size = 0;
}

// Whether the group's record can be trusted. Without a join it holds whatever was there before.
COOP__INLINE bool coop__grid_has_joined(coop__grid grid) {
    bool has_joined = (grid.group->mark & ~1u) == grid.shape.stamp;
    if (!has_joined)
        coop__grid_give_up(grid, COOP__GRID_NOT_JOINED);
    return has_joined;
}

COOP__INLINE bool coop__grid_is_live(coop__grid grid) {
    if (grid.group->mark == grid.shape.stamp)
        return true;
    coop__grid_has_joined(grid);
    return false;
}

#endif
