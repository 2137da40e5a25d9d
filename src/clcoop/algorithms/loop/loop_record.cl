// Where a Loop stands, and how its phases are cut up. program.py mirrors both.

#define LOOP_RUNNING 0
#define LOOP_CONDITION 1
#define LOOP_NOT_FINITE 2

typedef struct {
    long iteration; // how many are complete
    uint reason;    // why it has stopped, if it has
    uint phase;     // the one that runs next, or that has run and is not yet settled
    uint is_unsettled;
    uint partial_set; // phases use the two sets in turn, so none is written while it is read
    loop_state state;
} loop_record;

// A group's place among those that share a launch's spans.
typedef struct {
    uint rank, groups;
} loop_place;

// A span is one group's share of a phase. Spans depend on the size alone, and their totals are
// combined in one order, so results have the same bits however many groups run.
COOP__INLINE uint loop_spans(long size) {
    return (uint)min((size + SPAN_ITEMS - 1) / SPAN_ITEMS, (long)MOST_SPANS);
}

// The tree of a work-item's sums has room for 2^38 items on a CPU, and 2^16 on a GPU, where there
// are a hundred thousand work-items and each level takes registers. Its top level takes any more.
#define LOOP_LEVELS (GROUP_SIZE == 1 ? 6 : 2)
#define LOOP_LEVEL_BITS 5
#define FOR_EACH_LEVEL(tree_level, block_count)                                                    \
    _Pragma("unroll") for (int tree_level = 0; tree_level < (block_count); tree_level++)

COOP__INLINE global void *loop_partials(global uchar *partials, const loop_record *record) {
    return partials + record->partial_set * MOST_SPANS * COOP__GRID_SLOT_BYTES;
}

// Follows the settling of a phase.
COOP__INLINE void loop_advance(loop_record *record, const loop_args *args) {
    record->is_unsettled = false;
    record->partial_set ^= 1;
    if (++record->phase < PHASE_COUNT)
        return;
    if (!loop_is_finite(&record->state))
        record->reason = LOOP_NOT_FINITE;
    else if (loop_is_done(record->iteration, &record->state, args))
        record->reason = LOOP_CONDITION;
    record->phase = 0;
    record->iteration++;
}
