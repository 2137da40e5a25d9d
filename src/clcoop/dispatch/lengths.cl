// The lengths of an algorithm's lists. A length that is null is an array's, which has `most` items.
#include <clcoop/private/error_state.h>

// A list that has failed is passed over, since deferred.cl reports it.
kernel void compare_lengths(global const coop__length *first, ulong most,
                            global const coop__length *second, global coop__length *errors) {
    bool has_failed = (first && first->error.faults) || second->error.faults;
    if (!has_failed && second->total != (first ? first->total : most))
        errors->error.faults |= COOP__ERROR_UNEQUAL;
}

// For a list that has been emptied. `blank` is to be zeroed, for the next time that it is.
kernel void set_length(global const coop__length *from, global coop__length *to,
                       global ulong *blank, uint words) {
    to->total = from->total;
    for (uint word = 0; word < words; word++)
        blank[word] = 0;
}

// The same for one group, with the errors too. If `from` is full, a list that would have had room
// fails because another had none.
kernel void set_state(global const coop__length *from, ulong capacity, global coop__length *to,
                      global ulong *blank, uint words) {
    for (uint word = get_local_id(0); word < words; word += get_local_size(0))
        blank[word] = 0;
    if (get_local_id(0) != 0)
        return;
    *to = *from;
    if (from->error.faults & COOP__ERROR_FULL && from->total <= capacity) {
        to->error.faults = (from->error.faults & ~COOP__ERROR_FULL) | COOP__ERROR_INHERITED;
        to->error.needed = max(from->error.needed, from->total);
    }
}
