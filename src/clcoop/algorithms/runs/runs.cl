// Finds the runs of equal items. A scan numbers them, and notes where each starts. After the last
// start comes the size.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>
#include "../sort/keys.cl"

typedef INDEX_WORD op_value;
#define op_combine(a, b) ((a) + (b))
#define op_identity() 0
#define COOP__PASS_OP op
#include <clcoop/private/tiles/collectives.h>

#define COOP__VIEW_NAME items
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME numbers
#include <clcoop/private/tiles/view.h>

typedef struct {
    items_view items; // of each one's first byte
    ulong size;
    global START_WORD *starts;
    numbers_view numbers; // of each item's run, if HAS_NUMBERS
    global coop__length *run_count;
} runs_job;

COOP__INLINE global const char *item_at(const runs_job *job, ulong index) {
    return DENSE_BYTES ? job->items.first + index * DENSE_BYTES
                       : (global char *)items_at(&job->items, index);
}

// As in NumPy, numbers with a NaN are all one, and rows or structs with one equal no other.
COOP__INLINE bool starts_run(const runs_job *job, ulong index) {
    if (index == 0)
        return true;
    global const char *item = item_at(job, index), *before = item_at(job, index - 1);
    bool differs = false;
    for (uint number = 0; number < FIELD_COUNT && !differs; number++) {
        field own = field_of(item, number), other = field_of(before, number);
        if (own.is_nan)
            return !IS_NUMBER || !other.is_nan;
        differs = own.key != other.key;
    }
    return differs;
}

#define runs_load starts_run

COOP__INLINE void runs_store(const runs_job *job, ulong index, op_value runs_so_far) {
    if (starts_run(job, index))
        job->starts[runs_so_far - 1] = index;
    if (HAS_NUMBERS)
        *numbers_at(&job->numbers, index) = runs_so_far - 1;
    if (index == job->size - 1) {
        job->starts[runs_so_far] = job->size;
        job->run_count->total = runs_so_far + COUNTS_END;
    }
}

// The count must be right even if there are no items.
COOP__INLINE void begin_count(const runs_job *job) {
    if (get_global_id(0) == 0) {
        job->run_count->error.faults = 0;
        if (job->size == 0) {
            job->starts[0] = 0;
            job->run_count->total = COUNTS_END;
        }
    }
}

#define COOP__PASS_NAME runs
#define COOP__PASS_PARAMETERS                                                                      \
    VIEW_PARAMETERS(items), global const coop__length *length, ulong most,                         \
        global START_WORD *starts, VIEW_PARAMETERS(numbers), global coop__length *run_count
#define COOP__PASS_JOB {VIEW_OF(items), size_of(length, most), starts, VIEW_OF(numbers), run_count}
#define COOP__PASS_BEGIN begin_count
#define COOP__PASS_OUTPUT numbers
#include <clcoop/private/tiles/scan_steps.h>
#include <clcoop/private/tiles/ordered.h>
