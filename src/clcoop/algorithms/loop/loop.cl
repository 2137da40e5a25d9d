// The kernel of a Loop. Both modes run this same code, which is why their results are the same.
//
// A phase is run, and then settled once all groups have run it. In one persistent launch a sync
// comes between the two. Otherwise the launch ends there, and the next one begins by settling.
#include "generated.h"
#include "loop_record.cl"

#define PHASE(suffix) COOP__JOIN(PHASE_NAME, suffix)
#include "each_phase.h" // generated: loop_phase.cl for each, and FOR_EACH_PHASE(DO)

#define DECLARE_SCRATCH(number) phase##number##_group_scratch of##number;
typedef union {
    FOR_EACH_PHASE(DECLARE_SCRATCH)
} loop_scratch;

typedef struct {
    long of[PHASE_COUNT];
} loop_sizes;

#define SETTLE(number)                                                                             \
    if (record.phase == number)                                                                    \
        phase##number##_settle(&scratch.of##number, &record, &args, sizes.of[number],              \
                               loop_partials(partials, &record));

#define RUN(number)                                                                                \
    if (record.phase == number)                                                                    \
        phase##number##_run(&scratch.of##number, &record, &args, place, sizes.of[number],          \
                            loop_partials(partials, &record));

// Runs up to `phases` phases. It reads the record of this `turn` and writes the other, since a
// group may start after the first has ended.
kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
loop_run(uint turn, long phases, uint is_persistent, COOP_GRID(grid), global loop_record *records,
         global uchar *partials, loop_sizes sizes LOOP_PARAMETERS) {
    COOP_LOCAL loop_scratch scratch;
    loop_place place = {get_group_id(0), get_num_groups(0)};
    if (is_persistent) {
        if (!coop_grid_join(grid))
            return;
        place.rank = coop_grid_group_id(grid);
        place.groups = coop_grid_group_count(grid);
    }
    const loop_args args = LOOP_ARGUMENTS;
    loop_record record = records[turn];
    do {
        if (record.is_unsettled) {
            FOR_EACH_PHASE(SETTLE)
            loop_advance(&record, &args);
        }
        if (record.reason != LOOP_RUNNING || phases-- == 0)
            break;
        FOR_EACH_PHASE(RUN)
        record.is_unsettled = true;
    } while (is_persistent && coop_grid_sync(grid));
    coop__before_leader();
    if (place.rank == 0 && coop_is_leader())
        records[1 - turn] = record;
}
