// CUB's histogram and sums of segments as peers, called through ctypes on CuPy's memory. With a
// null `scratch`, each only sizes that. They return CUDA's error.
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>

extern "C" int count_keys(void *scratch, size_t *bytes, const int *keys, int size, int *counts,
                          int bins) {
    return cub::DeviceHistogram::HistogramEven(scratch, *bytes, keys, counts, bins + 1, 0, bins,
                                               size);
}

extern "C" int sum_segments(void *scratch, size_t *bytes, const float *x, float *sums, int count,
                            const int *offsets) {
    return cub::DeviceSegmentedReduce::Sum(scratch, *bytes, x, sums, count, offsets, offsets + 1);
}

// These two take each item's segment in place of offsets.
extern "C" int sum_by_key(void *scratch, size_t *bytes, const float *x, float *sums, int size,
                          const int *owners, int *distinct, int *count) {
    return cub::DeviceReduce::ReduceByKey(scratch, *bytes, owners, distinct, x, sums, count,
                                          cuda::std::plus<>(), size);
}

extern "C" int scan_by_key(void *scratch, size_t *bytes, const float *x, float *sums, int size,
                           const int *owners) {
    return cub::DeviceScan::InclusiveSumByKey(scratch, *bytes, owners, x, sums, size);
}
