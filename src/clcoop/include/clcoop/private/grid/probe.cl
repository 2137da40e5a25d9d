// Tries a device's grids. The host runs these, and every wait in them is bounded.
#include <clcoop/grid.h>

kernel void read_clock(global ulong *reading) {
    *reading = coop__clock(0);
}

// Waits as a sync does, for a word that stays 0.
kernel void wait_in_vain(global uint *word, ulong ticks) {
#if COOP_HAS_FENCE
    coop__wait wait = {0, 0, 0};
    while (!coop_atomic_load_acquire(word) && coop__wait_on(&wait, ticks)) {
    }
#endif
}

static uint message_of(uint round, uint place) {
    return (round + 1) * 2654435769u + place;
}

// In each round every group writes its `share` of the words, after a delay of its own, and then
// reads another group's. counts[0] gets the number that were stale, and counts[1] the rounds.
kernel void pass_messages(COOP_GRID(grid), global uint *words, uint share, uint rounds,
                          global uint *counts) {
    if (!coop_grid_join(grid))
        return;
    uint rank = coop_grid_group_id(grid), groups = coop_grid_group_count(grid), stale = 0,
         round = 0;
    for (; round < rounds && coop_grid_is_live(grid); round++) {
        if (message_of(round, rank * 0x9e3779b1u) >> 29 == 0)
            for (uint delay = 0; delay < round % 4; delay++)
                coop_atomic_load(&counts[0]);
        for (uint word = coop_local_id(); word < share; word += coop_group_size())
            words[rank * share + word] = message_of(round, rank * share + word);
        coop_grid_sync(grid);

        uint other = (rank + 1 + round / 4 % max(groups - 1, 1u)) % groups;
        for (uint word = coop_local_id(); word < share; word += coop_group_size())
            stale += words[other * share + word] != message_of(round, other * share + word);
        coop_grid_sync(grid);
    }
    coop_atomic_add(&counts[0], stale);
    coop_atomic_store(&counts[1], round);
}

kernel void only_sync(COOP_GRID(grid), uint syncs) {
    if (!coop_grid_join(grid))
        return;
    for (uint sync = 0; sync < syncs; sync++)
        coop_grid_sync(grid);
}
