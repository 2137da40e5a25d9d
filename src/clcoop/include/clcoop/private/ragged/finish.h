// The kernel that must follow a launch on ragged rows, as one work-item, if the launch's witness
// was another structure's. It learns whether the launch's input had failed.
#ifndef COOP__RAGGED_FINISH_H
#define COOP__RAGGED_FINISH_H

#include <clcoop/private/ragged/state.h>

kernel void coop__ragged_finish(global coop__list_state *own,
                                global const coop__list_state *witness) {
    own->inherited_faults |= witness->inherited_faults;
    own->failed_list_needed.count =
        max(own->failed_list_needed.count, witness->failed_list_needed.count);
}

#endif
