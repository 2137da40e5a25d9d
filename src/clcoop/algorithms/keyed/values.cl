// What goes into the bins: ones or, with HAS_VALUES, a row of WIDTH items of `x` for each key. Each
// bin has WIDTH totals. Generated code gives the operator, as it does for scan_job.cl.
#include "job.cl"
#include "totals.cl"

#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>

#define COOP__VIEW_NAME out
#include <clcoop/private/tiles/view.h>

typedef PART_TYPE total_part; // as the scratch holds it

#if HAS_VALUES
typedef total_value amount;
#define amount_of(item) ((amount)op_read(item))
#else
typedef uint amount;
#define amount_of(item) 1u
#endif

// Combines each total's parts in all `copies`, which lie `copy_words` apart, and only then rounds
// it to the result's type. Each group takes `share` totals. Nothing is written if `gate`, which may
// be null, has failed.
TILE_KERNEL write_totals(global const total_part *totals, ulong count, ulong share, uint copies,
                         ulong copy_words, VIEW_PARAMETERS(out), global const coop__length *gate) {
    const out_view results = VIEW_OF(out);
    ulong first = get_group_id(0) * share;
    ulong end = gate && gate->error.faults ? 0 : min(first + share, count);
    for (ulong index = first + get_local_id(0); index < end; index += GROUP_SIZE) {
        op_value value = op_identity();
#if IS_ONTO
        OP_LOAD(value, *out_at(&results, index));
#endif
        total_value total = (total_value)value;
        for (uint copy = 0; copy < copies; copy++)
            for (uint part = 0; part < PARTS; part++)
                total = total_combine(total, totals[copy * copy_words + index * PARTS + part]);
        value = (op_value)total;
        OP_STORE(*out_at(&results, index), value);
    }
}
