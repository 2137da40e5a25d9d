// A column is the items that one result, or one scan, is made of, whichever way they lie in memory.
// The views x and out are those of the first column, and two more give each column's first item.
#include "scan_job.cl"
#include <clcoop/private/tiles/end_pass.h>

#define COOP__VIEW_NAME x_columns
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME out_columns
#include <clcoop/private/tiles/view.h>

typedef struct {
    scan_job first;
    x_columns_view x;
    out_columns_view out;
    ulong count;
} column_list;

#define COLUMN_PARAMETERS                                                                          \
    X_PARAMETERS, VIEW_PARAMETERS(x_columns), VIEW_PARAMETERS(out), VIEW_PARAMETERS(out_columns),  \
        ulong column_length, ulong column_count
#define COLUMN_LIST                                                                                \
    {{X_VIEW, X_LENGTH(column_length), VIEW_OF(out)},                                              \
     VIEW_OF(x_columns),                                                                           \
     VIEW_OF(out_columns),                                                                         \
     column_count}

COOP__INLINE scan_job column_at(const column_list *columns, ulong column) {
    scan_job job = columns->first;
    X_MOVE_TO(job.x, &columns->x, column);
    job.out.first = (global char *)out_columns_at(&columns->out, column);
    return job;
}
