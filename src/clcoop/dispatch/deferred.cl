// Follows an algorithm, and passes the errors of its inputs on to its outputs.
#include <clcoop/private/passing.h>

typedef struct {
    passing_rule of_pair[6];
} passing_rules;

// A `model` that is null is an array, which has `most` items. A list that has failed is passed
// over, since its own pair reports it.
static void compare_lengths(global const coop__length *input, global const coop__length *model,
                            global coop__length *output, ulong most) {
    bool has_failed = (model && model->error.faults) || input->error.faults;
    if (!has_failed && input->total != (model ? model->total : most))
        output->error.faults |= COOP__ERROR_UNEQUAL;
}

static void take_pair(global const coop__length *input, global const coop__length *model,
                      global coop__length *output, passing_rule rule) {
    if (input && rule.compares)
        compare_lengths(input, model, output, rule.most);
    else if (input)
        pass_on_pair(input, output, rule);
}

#define PAIR(n)                                                                                    \
    global const coop__length *input##n, global const coop__length *model##n,                      \
        global coop__length *output##n
#define TAKE_PAIR(n) take_pair(input##n, model##n, output##n, rules.of_pair[n])

// For one work-item. It takes the pairs in turn, and those that are not needed are null.
kernel void pass_on(passing_rules rules, PAIR(0), PAIR(1), PAIR(2), PAIR(3), PAIR(4), PAIR(5)) {
    TAKE_PAIR(0);
    TAKE_PAIR(1);
    TAKE_PAIR(2);
    TAKE_PAIR(3);
    TAKE_PAIR(4);
    TAKE_PAIR(5);
}
