// The arguments of scan and reduce. Beside what job.cl lists, generated code gives
//
//     op_read(x_stored)              an item as an op_value
//     OP_WRITE(out_stored, value)    the way back

typedef struct {
    tiled_arrays arrays;
} tiled_job;

#define JOB_PARAMETERS ARRAY_PARAMETERS
#define JOB_ARGUMENTS {ARRAY_ARGUMENTS}

COOP__INLINE void begin_job(const tiled_job *job) {
}
