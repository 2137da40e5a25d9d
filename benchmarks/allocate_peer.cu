// CUDA's own malloc and free, with the work of allocate.cl.
static unsigned *sizes;
static void **blocks;

static __global__ void take(const unsigned *sizes, void **blocks) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    blocks[i] = malloc(sizes[i]);
}

static __global__ void give(void **blocks) {
    free(blocks[blockIdx.x * blockDim.x + threadIdx.x]);
}

// Starts afresh, so that no size inherits another's heap.
extern "C" int prepare(size_t heap_bytes, const unsigned *host_sizes, size_t count) {
    cudaDeviceReset();
    cudaDeviceSetLimit(cudaLimitMallocHeapSize, heap_bytes);
    cudaMalloc(&sizes, count * sizeof(*sizes));
    cudaMalloc(&blocks, count * sizeof(*blocks));
    cudaMemcpy(sizes, host_sizes, count * sizeof(*sizes), cudaMemcpyHostToDevice);
    take<<<1, 1>>>(sizes, blocks); // the heap is made at the first launch
    give<<<1, 1>>>(blocks);
    cudaDeviceSynchronize();
    return cudaGetLastError();
}

extern "C" int run_take(int groups, int group_size) {
    take<<<groups, group_size>>>(sizes, blocks);
    return cudaDeviceSynchronize();
}

extern "C" int run_give(int groups, int group_size) {
    give<<<groups, group_size>>>(blocks);
    return cudaDeviceSynchronize();
}

extern "C" int fetch(void **host_blocks, size_t count) {
    return cudaMemcpy(host_blocks, blocks, count * sizeof(*blocks), cudaMemcpyDeviceToHost);
}
