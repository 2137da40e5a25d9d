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

// Runs the indices of a share, and combines their totals one after another.
COOP__INLINE PHASE(_totals) PHASE(_run_in_turn)(coop__indices own_indices,
                                                const loop_record *record, const loop_args *args) {
    PHASE(_totals) totals = PHASE(_identity)();
#if PHASE_MULTIPLIES // Intel's compiler would reorder the factors
#pragma clang loop vectorize(disable) interleave(disable)
#endif
    for (long i = own_indices.coop__first; i < own_indices.coop__end; i += own_indices.coop__step)
        totals = PHASE(_combine)(totals, PHASE(_body)(i, record->iteration, &record->state, args));
    return totals;
}

// The same for its first LOOP_BLOCK, in a loop of a fixed length.
COOP__INLINE PHASE(_totals)
    PHASE(_run_block)(coop__indices own_indices, const loop_record *record, const loop_args *args) {
    PHASE(_totals) totals = PHASE(_identity)();
    long i = own_indices.coop__first;
#if PHASE_MULTIPLIES
#pragma clang loop vectorize(disable) interleave(disable)
#elif GROUP_SIZE > 1 // unrolled, it takes so many registers that fewer groups fit
#pragma unroll 1
#endif
    for (uint turn = 0; turn < LOOP_BLOCK; turn++, i += own_indices.coop__step)
        totals = PHASE(_combine)(totals, PHASE(_body)(i, record->iteration, &record->state, args));
    return totals;
}

// The same in blocks, whose totals go up a tree: a full level is added to the one above it. So no
// float is added to a sum of very many others, in which it would lose its digits.
COOP__INLINE PHASE(_totals)
    PHASE(_run_in_blocks)(coop__indices own_indices, const loop_record *record,
                          const loop_args *args) {
    PHASE(_totals) level_totals[LOOP_LEVELS];
    FOR_EACH_LEVEL (tree_level, LOOP_LEVELS)
        level_totals[tree_level] = PHASE(_identity)();
    long block_reach = LOOP_BLOCK * own_indices.coop__step;
    for (uint block_count = 1; own_indices.coop__first + block_reach <= own_indices.coop__end;
         block_count++) {
        level_totals[0] =
            PHASE(_combine)(level_totals[0], PHASE(_run_block)(own_indices, record, args));
        own_indices.coop__first += block_reach;
        FOR_EACH_LEVEL (tree_level, LOOP_LEVELS - 1) {
            if (block_count % (1u << LOOP_LEVEL_BITS * (tree_level + 1)) == 0) {
                level_totals[tree_level + 1] =
                    PHASE(_combine)(level_totals[tree_level + 1], level_totals[tree_level]);
                level_totals[tree_level] = PHASE(_identity)();
            }
        }
    }
    level_totals[0] =
        PHASE(_combine)(level_totals[0], PHASE(_run_in_turn)(own_indices, record, args));
    FOR_EACH_LEVEL (tree_level, LOOP_LEVELS - 1)
        level_totals[tree_level + 1] =
            PHASE(_combine)(level_totals[tree_level + 1], level_totals[tree_level]);
    return level_totals[LOOP_LEVELS - 1];
}

// Runs this group's spans, and leaves the totals of each in `partials`.
COOP__INLINE void PHASE(_run)(COOP_LOCAL PHASE(_group_scratch) *scratch, const loop_record *record,
                              const loop_args *args, loop_place place, long size,
                              global void *partials) {
    uint spans = loop_spans(size);
    for (uint span = place.rank; span < spans; span += place.groups) {
        uint id = span * GROUP_SIZE + (uint)get_local_id(0);
#if PHASE_MULTIPLIES // factors from here and there can overflow where no run of neighbours does
        coop__indices own_indices = coop__adjacent_share(id, spans * GROUP_SIZE, size);
#else
        coop__indices own_indices = coop__share_of(id, spans * GROUP_SIZE, size);
#endif
#if PHASE_ROUNDS
        PHASE(_totals) totals = PHASE(_run_in_blocks)(own_indices, record, args);
#else
        PHASE(_totals) totals = PHASE(_run_in_turn)(own_indices, record, args);
#endif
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
