// A grid's memory, for kernels and hosts alike. All zeros are a new grid, or an empty worklist.

#define COOP__GRID_TIMED_OUT 1u
#define COOP__GRID_SPLIT_GROUP 2u // part of a group had returned
#define COOP__GRID_NOT_JOINED 4u
#define COOP__GRID_JOINED_TWICE 8u
#define COOP__GRID_FULL 16u // this and the next two are a worklist's
#define COOP__GRID_BAD_INDEX 32u
#define COOP__GRID_LEFT_DRAIN 64u
#define COOP__GRID_INHERITED 128u // an earlier launch read a failed list
#define COOP__GRID_REPEATED 256u  // this and the next two are those of a drain in slices
#define COOP__GRID_NOT_ONE_DRAIN 512u
#define COOP__GRID_TOO_MANY_PUSHES 1024u

#define COOP__BARRIER_STATES 32
#define COOP__GRID_FLAG_BYTES 128 // a cache line
#define COOP__GRID_SLOT_BYTES 128 // the largest type of a reduce or broadcast

// The bits of a barrier's word. Arrivals are counted between the two.
#define COOP__SENSE 0x80000000u // flips whenever all have arrived, so the word wraps harmlessly
#define COOP__GIVEN_UP 1u
#define COOP__ARRIVAL 2u

// Where a worklist stands. It has two frontiers of items, which take turns at being pushed to.
typedef struct {
    ulong pushed_before[2]; // what each frontier's counter held when its turn began
    ulong rounds;           // begun since the worklist last ran empty
    ulong last_rounds;      // how many it had taken then
    uint frontier;          // the one that is pushed to
    uint is_draining;       // still set after a launch, it shows that a drain was left halfway
} coop__progress;

// What one launch starts from zero. Launches take these in turn, and the host zeroes them
// all before it starts over. Each busy word has 128 bytes to itself.
typedef struct {
    uint tickets;  // groups that have asked to join, and COOP__CLOSED
    uint arrivals; // busy only once the tickets are no longer
    uint arrival_padding[30];

    uint groups; // how many take part; 0 until that is known
    uint groups_padding;
    coop__counter deferred[2];      // long ranges ever set aside, by the barrier's sense
    coop__counter deferred_runs[2]; // their lengths, in slices: see worklist/slices.h
    uint deferred_padding[2];
    uint notes[2][4]; // by the sense: for each kind of note, the latest pass that left it
    uint note_padding[12];
} coop__barrier_state;

// Where a drain in slices stands within its round: see worklist/slices.h.
typedef struct {
    ulong round_size;
    ulong first, end; // of the latest window of items. The round is over once that is at its end
    ulong range_runs; // at least the length of the deferred ranges
    uint ranges;      // deferred ones that are still to be completed
    uint portion;     // how much of each has been run
    uint has_pending; // the window has items that were passed over
    uint window;      // the most items of the next one
} coop__drain_place;

// How the latest slice ended.
typedef struct {
    coop__drain_place place;
    ulong wanted_room; // in the next round's frontier, if it paused for that
    uint is_paused;
    uint is_stuck;    // it cannot go on with less room than that
    uint is_at_limit; // of its rounds
    uint stamp;
} coop__pause;

typedef struct {
    coop__status status;

    coop__progress progress;
    uint groups; // of the latest launch
    uint groups_padding;
    coop__pause pause;
    uint progress_padding[2];

    coop__counter pushed[2]; // ever, to each frontier
    uint pushed_padding[28];

    coop__progress handed_over[2]; // by the sense: where the rounds that ran alone have ended
    ulong handed_sizes[2];
    uint handed_padding[8];

    coop__barrier_state barriers[COOP__BARRIER_STATES];
} coop__grid_state; // followed by the flags, the slots and the deferred ranges

// An item whose inner loop is left to all groups.
typedef struct {
    ulong index;
    coop__long first, end;
} coop__deferred_range;

// What each group knows. Its leader changes it, between the two barriers of a join or a sync.
typedef struct {
    uint mark;    // the launch's stamp while the group takes part, and one more once it has left
    uint sense;   // of the barrier's word, as this group last saw it
    uint arrival; // what it adds to that word: see coop__arrival
    uint groups, rank, waves;

    ulong deferred_before[2];
    uint deferred; // ranges that the last sync found set aside

    uint staged, stage_room; // a worklist's pushes that wait in local memory
    ulong round_size;
    coop__progress progress;
    uint passes;   // of drains, in this launch
    uint is_alone; // the first group runs the rounds by itself

    // For a drain in slices.
    coop__drain_place place;
    ulong pass_first, pass_end; // the items that this pass shares out, if any
    ulong first_tick;
    ulong runs_before[2];
    uint credit;         // runs of the body that each wave may make in this pass
    uint is_whole_round; // that pass is over all of the round's items
    uint pass_kind, next_kind, next_portion, portion_runs;
    uint work_mark; // as `mark`, but not the stamp while a resumed launch is before its drain
    uint has_drained;
} coop__grid_group;

// A launch's constants. They leave no gap, or NVIDIA's compiler would keep copies in slow memory.
typedef struct {
    ulong timeout_ticks;
    ulong quiet_ticks; // discovery ends when no group has turned up for this long
    ulong capacity;    // of a worklist
    uint stamp;        // even, and new for each launch
    uint barrier_index;
    uint most_groups;   // that the state has room for
    uint flags_from;    // the fewest groups for which flags are faster than a counter
    uint longest_range; // that one wave keeps for itself
    uint most_deferred;
    uint stage_slots;
    uint kernel_number; // by which the host can name the launch that failed, from 1

    // For a drain in slices.
    uint is_resumed;
    uint most_pushes; // of one run of the body
    uint pushes;      // spare: this work-item's, in its present run
    uint most_window;
    uint may_grow;
    uint push_shift; // a power of two that is not below most_pushes, as its exponent
    ulong slice_ticks;
    ulong last_round; // it pauses once so many have been run
} coop__grid_shape;
