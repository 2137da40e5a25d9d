// CUB's sorts as peers, called through ctypes on CuPy's memory. With a null `scratch`, each only
// sizes that. They return CUDA's error.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

template <typename Key>
static int sort(void *scratch, size_t *bytes, const void *keys, void *sorted, int size) {
    return cub::DeviceRadixSort::SortKeys(scratch, *bytes, (const Key *)keys, (Key *)sorted, size);
}

extern "C" int sort_keys(void *scratch, size_t *bytes, const void *keys, void *sorted, int size,
                         char type) { // NumPy's character
    auto typed = type == 'f' ? sort<float> : type == 'I' ? sort<uint32_t> : sort<uint64_t>;
    return typed(scratch, bytes, keys, sorted, size);
}

extern "C" int sort_pairs(void *scratch, size_t *bytes, const uint32_t *keys, uint32_t *sorted,
                          int size, const uint32_t *values, uint32_t *sorted_values) {
    return cub::DeviceRadixSort::SortPairs(scratch, *bytes, keys, sorted, values, sorted_values,
                                           size);
}

extern "C" int sort_segments(void *scratch, size_t *bytes, const uint32_t *keys, uint32_t *sorted,
                             int size, int count, const int *offsets, int is_radix) {
    if (is_radix)
        return cub::DeviceSegmentedRadixSort::SortKeys(scratch, *bytes, keys, sorted, size, count,
                                                       offsets, offsets + 1);
    return cub::DeviceSegmentedSort::SortKeys(scratch, *bytes, keys, sorted, size, count, offsets,
                                              offsets + 1);
}
