// Part of scan_job.cl, for items too large for registers.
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

// Carries `running` through those items, and if `writes`, scans them.
COOP__INLINE void run_through(const scan_job *job, ulong index, ulong end, op_value *running,
                              bool writes) {
    op_value next;
    for (; index < end; index++) {
        read_item(&next, x_at(&job->x, index));
        if (writes && IS_EXCLUSIVE)
            write_item(out_at(&job->out, index), running);
        combine_into(running, running, &next);
        if (writes && !IS_EXCLUSIVE)
            write_item(out_at(&job->out, index), running);
    }
}
