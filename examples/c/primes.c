// A C program that appends, allocates and synchronises: it adds up the digits of the primes below
// 100,000. Usage: primes INCLUDE_FOLDER KERNEL_FILE
#include <clcoop/host.h>

#include <stdio.h>
#include <stdlib.h>

static coop_host *host;

static void must(coop_host_result result) {
    if (result != COOP_HOST_OK) {
        fprintf(stderr, "primes: %s\n", coop_host_message(host));
        exit(1);
    }
}

static void need(int condition, const char *complaint) {
    if (!condition) {
        fprintf(stderr, "primes: %s\n", complaint);
        exit(1);
    }
}

// The first GPU, or else the first device.
static cl_device_id find_device(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    clGetPlatformIDs(16, platforms, &count);
    const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
    cl_device_id device = NULL;
    for (int type = 0; type < 2; type++)
        for (cl_uint place = 0; place < count && place < 16; place++)
            if (clGetDeviceIDs(platforms[place], types[type], 1, &device, NULL) == CL_SUCCESS)
                return device;
    return NULL;
}

static cl_program build_file(const char *name) {
    static char source[1 << 16];
    FILE *file = fopen(name, "rb");
    need(file && fread(source, 1, sizeof source - 1, file) > 0 && feof(file),
         "cannot read the kernels");
    fclose(file);
    cl_program program;
    must(coop_host_build(host, source, NULL, &program));
    return program;
}

// A list that is too small says how large it must be.
static coop_host_structure *list_primes(cl_kernel kernel, size_t limit) {
    for (cl_ulong capacity = 1000;; capacity = coop_host_needed(host)) {
        coop_host_structure *primes;
        must(coop_host_list_init(host, sizeof(cl_uint), capacity, &primes));
        coop_host_arg args[] = {COOP_HOST_STRUCTURE(primes)};
        must(coop_host_launch(host, kernel, 1, &limit, NULL, args, 1));
        coop_host_result result = coop_host_status(primes, NULL);
        if (result != COOP_HOST_CAPACITY_ERROR) {
            must(result);
            return primes;
        }
        coop_host_structure_release(primes);
    }
}

int main(int argc, char **argv) {
    need(argc == 3, "give the folder that holds clcoop/list.h, and the file primes.cl");
    cl_device_id device = find_device();
    need(device != NULL, "no OpenCL device was found");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    must(coop_host_init(queue, argv[1], 0, &host));
    cl_program program = build_file(argv[2]);
    cl_kernel find_primes = clCreateKernel(program, "find_primes", NULL);
    cl_kernel add_digits = clCreateKernel(program, "add_digits", NULL);

    coop_host_structure *primes = list_primes(find_primes, 100000), *heap, *grid;
    cl_ulong count, groups, used, sum;
    must(coop_host_status(primes, &count));
    must(coop_host_heap_init(host, 1 << 22, &heap));
    must(coop_host_grid_init(host, 10.0, 0, &grid));
    cl_mem blocks =
        clCreateBuffer(context, CL_MEM_READ_WRITE, count * sizeof(cl_ulong), NULL, NULL);
    cl_mem total = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof sum, NULL, NULL);
    need(blocks && total, "the device is out of memory");

    coop_host_arg args[] = {COOP_HOST_STRUCTURE(grid), COOP_HOST_STRUCTURE(primes),
                            COOP_HOST_STRUCTURE(heap), COOP_HOST_VALUE(blocks),
                            COOP_HOST_VALUE(total)};
    must(coop_host_launch(host, add_digits, 1, NULL, NULL, args, 5));
    must(coop_host_status(grid, &groups));
    must(coop_host_status(heap, &used));
    need(!clEnqueueReadBuffer(queue, total, CL_TRUE, 0, sizeof sum, &sum, 0, NULL, NULL),
         "cannot read the total");
    printf("%lu primes, whose digits add up to %lu\n", (unsigned long)count, (unsigned long)sum);
    printf("path %s, %lu groups, %lu bytes leaked\n", coop_host_path(host), (unsigned long)groups,
           (unsigned long)used);

    coop_host_release(host);
    clReleaseMemObject(blocks);
    clReleaseMemObject(total);
    clReleaseKernel(find_primes);
    clReleaseKernel(add_digits);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return 0;
}
