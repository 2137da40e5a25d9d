// Scans or totals each part of each column, on a CPU. A work-item takes some strips of columns, and
// of each one part. A strip's columns are evenly spaced, so a loop across them is vectorised. Those
// that LIE_ALONG_ROWS are each a strip.
#include "generated.h"
#include "../scan/columns.cl"

typedef struct {
    scan_job first;
    ulong first_column;
    uint width;
    long x_step, out_step; // in bytes, from one column to the next
} column_strip;

// No strip crosses the end of a run of `run_columns`, where the spacing changes.
#define STRIP_PARAMETERS                                                                           \
    COLUMN_PARAMETERS, uint groups_across, uint part_length, ulong own_strips, ulong run_columns,  \
        long x_step, long out_step

COOP__INLINE scan_job column_in(const column_strip *strip, uint place) {
    scan_job job = strip->first;
    x_step_across(&job.x, place, X_STEP ? X_STEP : strip->x_step);
    job.out.first += place * (OUT_STEP ? OUT_STEP : strip->out_step);
    return job;
}

#if SCANS
#define KERNEL_NAME scan_columns

COOP__INLINE void take_strip(const column_strip *strip, ulong count, uint part, ulong first,
                             ulong end, global const op_value *starts) {
    op_value before[STRIP_COLUMNS],
        within[STRIP_COLUMNS]; // apart, so that floats keep their digits
    for (uint place = 0; place < strip->width; place++) {
        within[place] = op_identity();
        before[place] = starts ? starts[part * count + strip->first_column + place] : op_identity();
    }
    for (ulong index = first; index < end; index++) {
        for (uint place = 0; place < strip->width; place++) {
            const scan_job job = column_in(strip, place);
            op_value next = op_combine(within[place], scan_load(&job, index));
            scan_store(&job, index, op_combine(before[place], IS_EXCLUSIVE ? within[place] : next));
            within[place] = next;
        }
    }
#if SUMS_FLOATS && IS_EXCLUSIVE
    for (uint place = 0; first == 0 && place < strip->width; place++) {
        const scan_job job = column_in(strip, place);
        scan_store(&job, 0, EMPTY_TOTAL);
    }
#endif
}

#else
#define KERNEL_NAME reduce_columns

COOP__INLINE void take_strip(const column_strip *strip, ulong count, uint part, ulong first,
                             ulong end, global const op_value *starts) {
#if LIE_ALONG_ROWS
    scan_store(&strip->first, part, scan_range_total(&strip->first, first, end));
#else
    op_value totals[STRIP_COLUMNS];
    for (uint place = 0; place < strip->width; place++)
        totals[place] = op_identity();
    for (ulong index = first; index < end; index++) {
        for (uint place = 0; place < strip->width; place++) {
            const scan_job job = column_in(strip, place);
            totals[place] = op_combine(totals[place], scan_load(&job, index));
        }
    }
    for (uint place = 0; place < strip->width; place++) {
        const scan_job job = column_in(strip, place);
        scan_store(&job, part, totals[place]);
    }
#endif
}
#endif

// `starts` is null unless it scans several parts.
SCALAR_KERNEL KERNEL_NAME(STRIP_PARAMETERS, global const op_value *starts) {
    const column_list columns = COLUMN_LIST;
    uint part = (uint)get_group_id(0) / groups_across;
    ulong first = part * (ulong)part_length, end = min(first + part_length, columns.first.size);
    ulong run_strips = (run_columns + STRIP_COLUMNS - 1) / STRIP_COLUMNS;
    ulong number = get_group_id(0) % groups_across * own_strips;
    ulong in_run = number % run_strips * STRIP_COLUMNS;
    ulong column = number / run_strips * run_columns + in_run;
    for (ulong taken = 0; taken < own_strips && column < column_count; taken++) {
        uint width = LIE_ALONG_ROWS ? 1 : (uint)min(run_columns - in_run, (ulong)STRIP_COLUMNS);
        const column_strip next = {column_at(&columns, column), column, width, x_step, out_step};
        take_strip(&next, column_count, part, first, end, starts);
        column += width;
        in_run = in_run + width < run_columns ? in_run + width : 0;
    }
}
