// The kernel that must follow each launch on an arena, as one work-item. It moves the head.
#include <clcoop/arena.h>

kernel void coop__arena_finish(global uchar *memory, uint capacity,
                               global const coop__status *errors) {
    global coop__arena_state *state = (global coop__arena_state *)memory;
    coop__inherit(&state->status, errors);
    ulong head = state->head, room = capacity - head;
    ulong claimed = state->claimed.count, refused = state->refused.count;
    ulong uniform = max(state->leader_cursor, (ulong)state->wanted);
    if (uniform && (claimed || refused))
        coop__blocks_report(memory, COOP__MIXED_FORMS, 0);

    ulong asked = max(claimed, uniform), lost = asked <= room ? 0 : asked - state->fitted;
    // What earlier launches lacked would have come before this one's blocks.
    if (lost || refused || state->needed)
        state->needed = add_sat(add_sat(max(state->needed, head), asked), refused);
    state->head = head + asked - lost;
    state->high_water = max(state->high_water, state->head);

    state->claimed.count = state->refused.count = state->leader_cursor = 0;
    state->granted = state->fitted = state->wanted = 0;
    for (uint call = 0; call < COOP__COMPARED_CALLS; call++)
        state->uniform_ends[call] = 0;
}
