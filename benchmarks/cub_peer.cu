// CUB's select, scan and sum as peers, called through ctypes. All memory is allocated ahead.
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>
#include <functional>

enum Algorithm { SELECT, SCAN, REDUCE };

template <typename T> struct Below {
    T limit;
    __device__ bool operator()(T value) const {
        return value < limit;
    }
};

static void *input, *output, *scratch;
static int *count;
static size_t output_bytes, scratch_bytes;
static std::function<cudaError_t(void *)> enqueue;

template <typename T> static void choose(Algorithm algorithm, int size, const void *limit) {
    Below<T> below = {*static_cast<const T *>(limit)};
    enqueue = [=](void *memory) {
        const T *in = static_cast<const T *>(input);
        T *out = static_cast<T *>(output);
        if (algorithm == SELECT)
            return cub::DeviceSelect::If(memory, scratch_bytes, in, out, count, size, below);
        if (algorithm == SCAN)
            return cub::DeviceScan::InclusiveSum(memory, scratch_bytes, in, out, size);
        return cub::DeviceReduce::Sum(memory, scratch_bytes, in, out, size);
    };
}

// Each function returns 0, or CUDA's last error. `type` is a NumPy type character.
extern "C" int prepare(Algorithm algorithm, char type, const void *items, int size, int item_bytes,
                       const void *limit) {
    for (void *memory : {input, output, (void *)count, scratch})
        cudaFree(memory);
    switch (type) {
    case 'B':
        choose<uint8_t>(algorithm, size, limit);
        break;
    case 'i':
        choose<int32_t>(algorithm, size, limit);
        break;
    case 'l':
        choose<int64_t>(algorithm, size, limit);
        break;
    case 'f':
        choose<float>(algorithm, size, limit);
        break;
    default:
        return cudaErrorInvalidValue;
    }
    output_bytes = (size_t)size * item_bytes;
    cudaMalloc(&input, output_bytes);
    cudaMalloc(&output, output_bytes);
    cudaMalloc(&count, sizeof(int));
    cudaMemcpy(input, items, output_bytes, cudaMemcpyHostToDevice);
    enqueue(nullptr); // only sizes the scratch
    cudaMalloc(&scratch, scratch_bytes);
    return cudaGetLastError();
}

extern "C" int run() {
    cudaError_t error = enqueue(scratch);
    return error ? error : cudaStreamSynchronize(0);
}

// Runs over a spoiled output, and fetches all of that and select's count.
extern "C" int fetch(void *items, int *item_count) {
    cudaMemset(output, 0xff, output_bytes);
    if (int error = run())
        return error;
    cudaMemcpy(item_count, count, sizeof(int), cudaMemcpyDeviceToHost);
    cudaMemcpy(items, output, output_bytes, cudaMemcpyDeviceToHost);
    return cudaGetLastError();
}
