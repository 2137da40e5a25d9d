// CUDA's own barrier across a grid, with the work of barrier.cl.
#include <cooperative_groups.h>

static __device__ unsigned finished;

static __global__ void only_sync(int syncs) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    for (int sync = 0; sync < syncs; sync++)
        grid.sync();
    if (threadIdx.x == 0)
        atomicAdd(&finished, 1);
}

extern "C" int run(int groups, int group_size, int syncs) {
    void *arguments[] = {&syncs};
    cudaError_t status =
        cudaLaunchCooperativeKernel((void *)only_sync, groups, group_size, arguments);
    return status ? status : cudaDeviceSynchronize();
}

// How many groups have ever finished.
extern "C" int fetch(unsigned *count) {
    return cudaMemcpyFromSymbol(count, finished, sizeof(finished));
}
