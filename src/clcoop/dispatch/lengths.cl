// Sets the lengths of an algorithm's lists, which have been emptied.
#include <clcoop/private/error_state.h>

kernel void set_length(global const coop__length *from, global coop__length *to) {
    to->total = from->total;
}

// The same for one group, with the errors too. If `from` is full, a list that would have had room
// fails because another had none. `blank` is to be zeroed, for the next time that it is emptied.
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
