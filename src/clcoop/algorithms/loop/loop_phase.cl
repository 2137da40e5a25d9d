// One phase of a Loop. This file is included for each, with PHASE(_name) for its own names.
//
// expr/phases.py gives its _totals, with _identity and _combine; _body, which runs one index;
// _adopt, which moves totals into the state; and _then.

#if PHASE_REDUCES
#define COOP_GRID_NAME PHASE(_group)
#define COOP_GRID_TYPE PHASE(_totals)
#define COOP_GRID_OP(a, b) PHASE(_combine)(a, b)
#define COOP_GRID_IDENTITY PHASE(_identity)()
#include <clcoop/grid.h>
#else
typedef char PHASE(_group_scratch);
#endif

// Runs this group's spans, and leaves the totals of each in `partials`.
COOP__INLINE void PHASE(_run)(COOP_LOCAL PHASE(_group_scratch) *scratch, const loop_record *record,
                              const loop_args *args, loop_place place, long size,
                              global void *partials) {
    uint spans = loop_spans(size);
    for (uint span = place.rank; span < spans; span += place.groups) {
        PHASE(_totals) totals = PHASE(_identity)();
        uint id = span * GROUP_SIZE + (uint)get_local_id(0);
        COOP__FOR_SHARE (coop__share_of(id, spans * GROUP_SIZE, size), i) {
            PHASE(_totals) own = PHASE(_body)(i, record->iteration, &record->state, args);
            totals = PHASE(_combine)(totals, own);
        }
#if PHASE_REDUCES
        if (GROUP_SIZE > 1)
            totals = PHASE(_group_reduce)(scratch, totals);
        coop__before_leader();
        if (coop_is_leader())
            ((global PHASE(_totals) *)partials)[span] = totals;
#endif
    }
}

// Once all spans have run, every work-item works out the same new state for itself.
COOP__INLINE void PHASE(_settle)(COOP_LOCAL PHASE(_group_scratch) *scratch, loop_record *record,
                                 const loop_args *args, long size, global const void *partials) {
#if PHASE_REDUCES
    global const PHASE(_totals) *totals = partials;
    PHASE(_adopt)(&record->state, PHASE(_group__reduce_array)(scratch, totals, loop_spans(size)));
#endif
    record->state = PHASE(_then)(record->iteration, &record->state, args);
}
