// cuCollections' static_map as a peer, called through ctypes on CuPy's memory. It holds one map,
// whose empty key is -1. Each call waits, and returns CUDA's error.
#include <cuco/static_map.cuh>
#include <cuco/utility/reduction_functors.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

struct any_map {
    virtual ~any_map() = default;
    virtual void clear() = 0;
    virtual void insert(const void *keys, const void *values, size_t size, bool adds) = 0;
    virtual void find(const void *keys, void *values, size_t size) = 0;
};

template <class T> struct pair_at {
    const T *keys, *values;
    __host__ __device__ cuco::pair<T, T> operator()(size_t index) const {
        return {keys[index], values[index]};
    }
};

// Keys and values are both T. So many lanes share a search, and each reads so many slots.
template <class T, int lanes, int slots> struct typed_map : any_map {
    cuco::static_map<T, T, cuco::extent<int>, cuda::thread_scope_device, cuda::std::equal_to<T>,
                     cuco::linear_probing<lanes, cuco::default_hash_function<T>>,
                     cuco::cuda_allocator<cuco::pair<T, T>>, cuco::storage<slots>>
        map;

    typed_map(int size) : map(size, cuco::empty_key<T>(-1), cuco::empty_value<T>(0)) {
    }
    void clear() override {
        map.clear_async();
    }
    void insert(const void *keys, const void *values, size_t size, bool adds) override {
        auto pairs = thrust::make_transform_iterator(thrust::counting_iterator<size_t>(0),
                                                     pair_at<T>{(T *)keys, (T *)values});
        if (adds)
            map.insert_or_apply_async(pairs, pairs + size, T(0), cuco::reduce::plus());
        else
            map.insert_async(pairs, pairs + size);
    }
    void find(const void *keys, void *values, size_t size) override {
        map.find_async((T *)keys, (T *)keys + size, (T *)values);
    }
};

static any_map *held; // it outlives CUDA, so the last is never freed

template <class T> any_map *new_map(int setting, int size) {
    switch (setting) {
    case 0:
        return new typed_map<T, 1, 1>(size);
    case 1:
        return new typed_map<T, 1, 2>(size);
    case 2:
        return new typed_map<T, 2, 1>(size);
    default:
        return new typed_map<T, 4, 1>(size);
    }
}

extern "C" int create(int key_bytes, int setting, int size) {
    delete held;
    held = key_bytes == 4 ? new_map<int>(setting, size) : new_map<long>(setting, size);
    return cudaDeviceSynchronize();
}

extern "C" int clear() {
    held->clear();
    return cudaDeviceSynchronize();
}

extern "C" int insert(const void *keys, const void *values, int size, int adds) {
    held->insert(keys, values, size, adds);
    return cudaDeviceSynchronize();
}

extern "C" int find(const void *keys, void *values, int size) {
    held->find(keys, values, size);
    return cudaDeviceSynchronize();
}
