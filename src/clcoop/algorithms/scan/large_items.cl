// scan and reduce in two passes, for items too large for registers. One work-item takes each span.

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

COOP__INLINE void run_through_span(const scan_job *job, op_value *running, bool writes) {
    tile_span span = own_span(job->size);
    ulong end = min(span.end_tile * TILE_ITEMS, job->size);
    run_through(job, span.first_tile * TILE_ITEMS, end, running, writes);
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
