// The kernel that follows a grid's launch if that could write arrays of clcoop's own, as one
// work-item. It fills their error state.
#include <clcoop/grid.h>

kernel void coop__grid_finish(global coop__grid_state *state, global const coop__status *errors,
                              global coop__length *result) {
    uint faults = state->status.faults;
    ulong needed = max(errors->inherited.needed, state->status.inherited.needed);
    if (faults & COOP__GRID_FULL) {
        uint frontier = state->progress.frontier;
        needed = state->pushed[frontier].count - state->progress.pushed_before[frontier];
    }
    result->total = result->culprit = 0;
    result->error.needed = needed;
    result->error.faults = errors->inherited.faults | state->status.inherited.faults |
                           (faults || state->progress.is_draining ? coop__error_of(faults) : 0);
}
