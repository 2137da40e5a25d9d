// Part of host.c: the two handles, errors, and commands on buffers.

typedef enum { LIST, RAGGED, ARENA, HEAP, GRID, WORKLIST, KINDS } structure_kind;

// The macros of platform.h, as bits of a path.
enum { NVIDIA = 1, REDUX = 2, SUBGROUPS = 4, C11 = 8, ATOMIC64 = 16, CPU = 32, NATIVE = 64 };
static const char *const switch_names[] = {"NVIDIA",   "REDUX", "SUBGROUPS", "C11",
                                           "ATOMIC64", "CPU",   "NATIVE"};

enum { WORD_SIZES = 5, MOST_BOUND = 64 };

struct coop_host {
    cl_command_queue queue;
    cl_context context;
    cl_device_id device;
    char *include_folder;

    char runtime[128], vendor[128];
    bool is_cpu;
    cl_uint compute_units, opencl_major;
    cl_ulong largest_buffer, local_bytes;
    size_t largest_group;
    unsigned path;

    bool has_tried_grids;
    double ticks_per_second; // 0 if a grid is one group

    cl_program finish_programs[KINDS][WORD_SIZES];
    cl_uint serial; // for stamps and tags
    coop_host_structure *structures;

    bool is_bound; // between a bind and its finish
    coop_host_structure *written[MOST_BOUND];
    size_t written_count;
    cl_mem witness;

    cl_ulong needed;
    char message[8192];
};

struct coop_host_structure {
    coop_host *host;
    coop_host_structure *next;
    structure_kind kind;
    size_t item_bytes;
    cl_ulong capacity; // in items, or for blocks in bytes
    cl_ulong nbytes, zeroed_bytes;
    bool is_abandoned; // a launch has gone without its finish kernel

    cl_mem state, items;
    cl_mem stripes, next_state, blank_state; // a list's
    cl_kernel finish;
    size_t finish_group;

    cl_ulong range[4]; // of blocks: the first reference, its offset, and their bytes
    cl_uint lasting_faults;
    heap_shape heap;
    ragged_shape ragged;
    grid_shape grid;
    double timeout;
    size_t stage_bytes;
};

static const char *const kind_names[KINDS] = {"list", "ragged structure", "arena", "heap",
                                              "grid", "worklist"};

// ---- Errors

#define TRY(call)                                                                                  \
    do {                                                                                           \
        coop_host_result tried = (call);                                                           \
        if (tried != COOP_HOST_OK)                                                                 \
            return tried;                                                                          \
    } while (0)

#ifdef __GNUC__
__attribute__((format(printf, 3, 4)))
#endif
static coop_host_result fail(coop_host *host, coop_host_result result, const char *format, ...) {
    va_list values;
    va_start(values, format);
    vsnprintf(host->message, sizeof host->message, format, values);
    va_end(values);
    return result;
}

#define REFUSE(host, ...) fail((host), COOP_HOST_ARGUMENT_ERROR, __VA_ARGS__)
#define AS_LLU(number) ((unsigned long long)(number))

static coop_host_result driver(coop_host *host, cl_int code, const char *action) {
    if (code == CL_SUCCESS)
        return COOP_HOST_OK;
    return fail(host, COOP_HOST_DEVICE_ERROR, "the driver could not %s: error %d", action, code);
}

static coop_host_result out_of_memory(coop_host *host) {
    return fail(host, COOP_HOST_DEVICE_ERROR, "the host is out of memory");
}

const char *coop_host_message(const coop_host *host) {
    return host ? host->message : "there is no host: it is out of memory, or was never made";
}

cl_ulong coop_host_needed(const coop_host *host) {
    return host ? host->needed : 0;
}

// Every call but coop_host_finish begins with this.
static coop_host_result check_ready(coop_host *host) {
    if (!host || !host->context) // the message of its init stays
        return COOP_HOST_ARGUMENT_ERROR;
    return host->is_bound ? REFUSE(host, "call coop_host_finish after each coop_host_bind")
                          : COOP_HOST_OK;
}

static coop_host_result check_usable(coop_host_structure *structure) {
    TRY(check_ready(structure ? structure->host : NULL));
    if (!structure->is_abandoned)
        return COOP_HOST_OK;
    return fail(structure->host, COOP_HOST_DEVICE_ERROR,
                "this %s was not brought up to date after a launch: clear it",
                kind_names[structure->kind]);
}

// ---- Numbers

static cl_ulong least(cl_ulong one, cl_ulong other) {
    return one < other ? one : other;
}

static cl_ulong most(cl_ulong one, cl_ulong other) {
    return one > other ? one : other;
}

static cl_ulong rounded_up(cl_ulong number, cl_ulong step) {
    return (number + step - 1) / step * step;
}

static unsigned bit_length(cl_ulong number) {
    return number ? 1 + bit_length(number >> 1) : 0;
}

static cl_uint uint_at(const unsigned char *bytes, size_t offset) {
    cl_uint value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

static cl_ulong ulong_at(const unsigned char *bytes, size_t offset) {
    cl_ulong value;
    memcpy(&value, bytes + offset, sizeof value);
    return value;
}

// ---- Commands. Transfers wait, and the others only enqueue.

static coop_host_result zero(coop_host *host, cl_mem buffer, cl_ulong offset, cl_ulong size) {
    const cl_ulong longest = 1u << 30; // NVIDIA's fill hangs on 2^31 bytes
    const cl_uint nothing = 0;
    size_t pattern = size % sizeof nothing ? 1 : sizeof nothing;
    for (cl_ulong done = 0; done < size; done += longest) {
        cl_int code = clEnqueueFillBuffer(host->queue, buffer, &nothing, pattern, offset + done,
                                          least(longest, size - done), 0, NULL, NULL);
        TRY(driver(host, code, "clear a buffer"));
    }
    return COOP_HOST_OK;
}

static coop_host_result download(coop_host *host, void *to, cl_mem from, cl_ulong offset,
                                 cl_ulong size) {
    if (size == 0)
        return COOP_HOST_OK;
    cl_int code = clEnqueueReadBuffer(host->queue, from, CL_TRUE, offset, size, to, 0, NULL, NULL);
    return driver(host, code, "read a buffer");
}

static coop_host_result upload(coop_host *host, cl_mem to, cl_ulong offset, const void *from,
                               cl_ulong size) {
    if (size == 0)
        return COOP_HOST_OK;
    cl_int code = clEnqueueWriteBuffer(host->queue, to, CL_TRUE, offset, size, from, 0, NULL, NULL);
    return driver(host, code, "write a buffer");
}

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static coop_host_result set_args(coop_host *host, cl_kernel kernel, cl_uint first,
                                 const coop_host_arg *args, size_t count) {
    for (cl_uint place = 0; place < count; place++) {
        cl_int code = clSetKernelArg(kernel, first + place, args[place].size, args[place].value);
        TRY(driver(host, code, "set a structure's argument: are the headers those of host.c?"));
    }
    return COOP_HOST_OK;
}

static coop_host_result enqueue(coop_host *host, cl_kernel kernel, cl_uint dimensions,
                                const size_t *global_size, const size_t *local_size) {
    cl_int code = clEnqueueNDRangeKernel(host->queue, kernel, dimensions, NULL, global_size,
                                         local_size, 0, NULL, NULL);
    return driver(host, code, "launch a kernel");
}

// Any of these may be null.
static void release_all(cl_program program, const cl_kernel *kernels, size_t kernel_count,
                        const cl_mem *buffers, size_t buffer_count) {
    for (size_t place = 0; place < buffer_count; place++)
        if (buffers[place])
            clReleaseMemObject(buffers[place]);
    for (size_t place = 0; place < kernel_count; place++)
        if (kernels[place])
            clReleaseKernel(kernels[place]);
    if (program)
        clReleaseProgram(program);
}
