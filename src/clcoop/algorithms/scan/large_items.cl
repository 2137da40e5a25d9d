// scan and reduce in two passes, for items too large for registers. One work-item takes each span.
//
// GPU compilers spell out every copy of a struct word by word, and take minutes over a few dozen
// large ones. So items go by address here, and the code that copies them exists once.

#define ONE_COPY static __attribute__((noinline)) void

ONE_COPY set_identity(op_value *value) {
    *value = op_identity();
}

ONE_COPY combine_into(op_value *result, const op_value *left, const op_value *right) {
    *result = op_combine(*left, *right);
}

ONE_COPY read_item(op_value *value, global const x_stored *item) {
    OP_LOAD(*value, *item);
}

ONE_COPY write_item(global out_stored *item, const op_value *value) {
    OP_STORE(*item, *value);
}

ONE_COPY read_total(op_value *value, global const op_value *total) {
    *value = *total;
}

// The totals of the first `count` spans, combined.
COOP__INLINE void combine_totals(op_value *total, global const op_value *totals, uint count) {
    op_value next;
    set_identity(total);
    for (uint span = 0; span < count; span++) {
        read_total(&next, totals + span);
        combine_into(total, total, &next);
    }
}

// Carries `running` through the group's span, and if `writes`, scans the span.
COOP__INLINE void run_through_span(const scan_job *job, op_value *running, bool writes) {
    tile_span span = own_span(job->size);
    ulong end = min(span.end_tile * TILE_ITEMS, job->size);
    op_value next;
    for (ulong index = span.first_tile * TILE_ITEMS; index < end; index++) {
        read_item(&next, x_at(&job->x, index));
        if (writes && IS_EXCLUSIVE)
            write_item(out_at(&job->out, index), running);
        combine_into(running, running, &next);
        if (writes && !IS_EXCLUSIVE)
            write_item(out_at(&job->out, index), running);
    }
}

TILE_KERNEL scan_total_spans(COOP__PASS_PARAMETERS, global op_value *totals) {
    const scan_job job = COOP__PASS_JOB;
    op_value total;
    set_identity(&total);
    run_through_span(&job, &total, false);
    totals[get_group_id(0)] = total;
}

TILE_KERNEL scan_write_spans(COOP__PASS_PARAMETERS, global const op_value *totals) {
    const scan_job job = COOP__PASS_JOB;
    op_value running;
    combine_totals(&running, totals, get_group_id(0));
    run_through_span(&job, &running, true);
}

TILE_KERNEL scan_finish_reduce(COOP__PASS_PARAMETERS, global const op_value *totals) {
    const scan_job job = COOP__PASS_JOB;
    op_value total;
    combine_totals(&total, totals, span_count(job.size));
    write_item(out_at(&job.out, 0), &total);
}
