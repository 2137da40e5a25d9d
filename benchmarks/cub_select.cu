// CUB's DeviceSelect::If as a peer, called through ctypes. Scratch is allocated ahead of the runs.
#include <cub/device/device_select.cuh>

struct Below {
    int limit;
    __device__ bool operator()(int value) const {
        return value < limit;
    }
};

static int *input, *output, *count, size;
static void *scratch;
static size_t scratch_bytes;
static Below below;

static cudaError_t enqueue(void *memory) {
    return cub::DeviceSelect::If(memory, scratch_bytes, input, output, count, size, below);
}

// Each function returns 0, or CUDA's last error.
extern "C" int prepare(const int *items, int item_count, int limit) {
    for (void *memory : {(void *)input, (void *)output, (void *)count, scratch})
        cudaFree(memory);
    size = item_count;
    below = {limit};
    cudaMalloc(&input, size * sizeof(int));
    cudaMalloc(&output, size * sizeof(int));
    cudaMalloc(&count, sizeof(int));
    cudaMemcpy(input, items, size * sizeof(int), cudaMemcpyHostToDevice);
    enqueue(nullptr); // only sizes the scratch
    cudaMalloc(&scratch, scratch_bytes);
    return cudaGetLastError();
}

extern "C" int run() {
    cudaError_t error = enqueue(scratch);
    return error ? error : cudaStreamSynchronize(0);
}

// Runs over a spoiled output and fetches the result.
extern "C" int fetch(int *items, int *item_count) {
    cudaMemset(output, 0xff, size * sizeof(int));
    if (int error = run())
        return error;
    cudaMemcpy(item_count, count, sizeof(int), cudaMemcpyDeviceToHost);
    cudaMemcpy(items, output, *item_count * sizeof(int), cudaMemcpyDeviceToHost);
    return cudaGetLastError();
}
