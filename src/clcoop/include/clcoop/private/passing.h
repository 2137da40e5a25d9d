// Passes the errors of one of an algorithm's inputs on to one of its outputs. See deferred.py.
#ifndef COOP__PASSING_H
#define COOP__PASSING_H

#include <clcoop/platform.h>
#include <clcoop/private/error_state.h>

typedef struct {
    ulong fewest, most; // the items that the input may hold
    long capacity;      // if not negative, the output has an item for each, and room for so many
    uchar is_dirty;     // whether the output's state has yet to be zeroed
    uchar compares; // whether it only asks that the input is as long as another. See deferred.cl
} passing_rule;

// For one work-item. Others may be adding faults of their own to the output.
COOP__INLINE void pass_on_pair(global const coop__length *input, global coop__length *output,
                               passing_rule rule) {
    if (rule.is_dirty)
        *output = (coop__length){0, {0, 0, 0}, 0};
    uint faults = input->error.faults, added = 0;
    if (faults) {
        ulong needed = faults & COOP__ERROR_FULL ? input->total : input->error.needed;
        uint causes = faults & COOP__ERROR_CAUSES;
        if (causes) { // what the call found wrong with this input came of that
            atomic_and(&output->error.faults, ~(COOP__ERROR_BAD_KEY | COOP__ERROR_BAD_SEGMENTS));
            output->culprit = input->culprit;
        }
        added = COOP__ERROR_INHERITED | causes;
        output->error.needed = max(output->error.needed, needed);
    } else if (rule.capacity >= 0) {
        output->total = input->total;
        added = input->total > (ulong)rule.capacity ? COOP__ERROR_FULL
                : input->total > rule.most          ? COOP__ERROR_TOO_LONG
                                                    : 0;
    } else if (input->total > rule.most) {
        added = COOP__ERROR_TOO_LONG;
    } else if (input->total < rule.fewest) {
        added = COOP__ERROR_NO_ITEMS;
    }
    if (added)
        atomic_or(&output->error.faults, added);
}

// For a kernel that takes over a call's only pair, which spares a launch. See Plan.passing.
#define PASSING_PARAMETERS                                                                         \
    passing_rule pair_rule, global const coop__length *pair_input, global coop__length *pair_output
#define PASS_ON_ONLY_PAIR()                                                                        \
    (pair_input && get_global_id(0) == 0 ? pass_on_pair(pair_input, pair_output, pair_rule)        \
                                         : (void)0)

#endif
