// Follows an algorithm, and passes the errors of its inputs on to its outputs.
#include <clcoop/private/error_state.h>

typedef struct {
    ulong fewest, most; // the items that the input may hold
    long capacity;      // if not negative, the output has an item for each, and room for so many
    uchar is_dirty;     // whether the output's state has yet to be zeroed
} passing_rule;

typedef struct {
    passing_rule of_pair[6];
} passing_rules;

static void pass_on_pair(global const coop__length *input, global coop__length *output,
                         passing_rule rule) {
    if (!input)
        return;
    if (rule.is_dirty)
        *output = (coop__length){0, {0, 0, 0}, 0};
    uint faults = input->error.faults;
    if (faults) {
        ulong needed = faults & COOP__ERROR_FULL ? input->total : input->error.needed;
        uint causes = faults & COOP__ERROR_CAUSES;
        if (causes) { // what the call found wrong with this input came of that
            output->error.faults &= ~(COOP__ERROR_BAD_KEY | COOP__ERROR_BAD_SEGMENTS);
            output->culprit = input->culprit;
        }
        output->error.faults |= COOP__ERROR_INHERITED | causes;
        output->error.needed = max(output->error.needed, needed);
    } else if (rule.capacity >= 0) {
        output->total = input->total;
        output->error.faults |= input->total > (ulong)rule.capacity ? COOP__ERROR_FULL
                                : input->total > rule.most          ? COOP__ERROR_TOO_LONG
                                                                    : 0;
    } else if (input->total > rule.most) {
        output->error.faults |= COOP__ERROR_TOO_LONG;
    } else if (input->total < rule.fewest) {
        output->error.faults |= COOP__ERROR_NO_ITEMS;
    }
}

#define PAIR(n) global const coop__length *input##n, global coop__length *output##n

// For one work-item. It takes the pairs in turn, and those that are not needed are null.
kernel void pass_on(passing_rules rules, PAIR(0), PAIR(1), PAIR(2), PAIR(3), PAIR(4), PAIR(5)) {
    pass_on_pair(input0, output0, rules.of_pair[0]);
    pass_on_pair(input1, output1, rules.of_pair[1]);
    pass_on_pair(input2, output2, rules.of_pair[2]);
    pass_on_pair(input3, output3, rules.of_pair[3]);
    pass_on_pair(input4, output4, rules.of_pair[4]);
    pass_on_pair(input5, output5, rules.of_pair[5]);
}
