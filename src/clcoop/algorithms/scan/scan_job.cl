// The arguments and steps of scan and reduce. Beside the operator `op`, generated code gives
//
//     op_read(x_stored)                 an item, converted to an op_value
//     OP_LOAD(op_value, out_stored)     statements that copy the second to the first
//     OP_STORE(out_stored, op_value)
//
// With READS_TOTALS or WRITES_TOTALS, the items of that side are op_values as they are.
#include <clcoop/private/tiles/tiles.h>

#if FINDS_EXTREME
#include "extremes.cl"
#else
#define read_at(item, index) op_read(item)

#endif

#if READS_TOTALS
#define x_stored op_value
#undef read_at
#define read_at(total, index) (total)
#endif

#define COOP__PASS_OP op
#include <clcoop/private/tiles/collectives.h>

#include "items.cl"
#define COOP__VIEW_NAME out
#include <clcoop/private/tiles/view.h>

typedef struct {
    x_view x;
    ulong size;
    out_view out;
} scan_job;

#define COOP__PASS_NAME scan
#define COOP__PASS_PARAMETERS                                                                      \
    VIEW_PARAMETERS(x), global const coop__length *length, ulong most, VIEW_PARAMETERS(out)
#define COOP__PASS_JOB {VIEW_OF(x), size_of(length, most), VIEW_OF(out)}

#if HAS_LARGE_ITEMS
#include "by_address.cl"
#else

COOP__INLINE op_value scan_load(const scan_job *job, ulong index) {
    return read_at(x_load(&job->x, index), index);
}

COOP__INLINE void scan_load_chunk(const scan_job *job, ulong first, op_value *values) {
    x_chunk chunk = x_load_chunk(&job->x, first);
    FOR_EACH_ITEM (item)
        values[item] = read_at(chunk.items[item], first + item);
}

COOP__INLINE void scan_store(const scan_job *job, ulong index, op_value value) {
    global out_stored *item = out_at(&job->out, index);
#if WRITES_TOTALS
    *(global op_value *)item = value;
#else
#if IS_ONTO
    op_value earlier;
    OP_LOAD(earlier, *item);
    value = op_combine(earlier, value);
#endif
    OP_STORE(*item, value);
#endif
}

#define scan_load_vector(job, first) x_load_vector(&(job)->x, first)
#define scan_store_vector(job, first, lanes)                                                       \
    vstore16(lanes, 0, (global op_value *)out_at(&(job)->out, first))

// What an exclusive scan begins with. The identity of a sum of floats is -0.
#if SUMS_FLOATS && IS_EXCLUSIVE
#define EMPTY_TOTAL ((op_value)0)
#define COOP__PASS_EMPTY_TOTAL EMPTY_TOTAL
#else
#define EMPTY_TOTAL op_identity()
#endif
#define COOP__PASS_OUTPUT out
#define COOP__PASS_LOAD_CHUNK scan_load_chunk
#include <clcoop/private/tiles/scan_steps.h>
#endif
