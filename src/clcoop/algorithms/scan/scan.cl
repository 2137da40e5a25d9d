// The arguments of scan and reduce. Beside what job.cl lists, generated code gives
//
//     op_read(x_stored)                 an item, converted to an op_value
//     OP_LOAD(op_value, out_stored)     statements that copy the second to the first
//     OP_STORE(out_stored, op_value)

COOP__INLINE void op_write(global out_stored *item, op_value value) {
    OP_STORE(*item, value);
}

typedef struct {
    tiled_arrays arrays;
} tiled_job;

#define JOB_PARAMETERS ARRAY_PARAMETERS
#define JOB_ARGUMENTS {ARRAY_ARGUMENTS}

COOP__INLINE void begin_job(const tiled_job *job) {
}

COOP__INLINE void write_total(const tiled_job *job, op_value total) {
    op_write(out_at(&job->arrays, 0), total);
}
