// The raw kernels of the CuPy programs. Each does what the example's own kernel does.

__device__ float2 repulsion(float x, float y, float reach) {
    float squared = x * x + y * y;
    bool touches = 0 < squared && squared < reach * reach;
    float strength = touches ? STIFFNESS * (reach * rsqrtf(squared) - 1) : 0;
    return {strength * x, strength * y};
}

extern "C" __global__ void find_cells(const float4 *particles, int count, int length, int width,
                                      int *cells) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count)
        cells[i] = min(max((int)particles[i].x, 0), length - 1) * width +
                   min(max((int)particles[i].y, 0), width - 1);
}

extern "C" __global__ void advance(const float4 *__restrict__ binned, int count,
                                   const long long *__restrict__ starts, int length, int width,
                                   float4 *particles, bool *stays) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    float4 own = binned[i];
    int x = min(max((int)own.x, 0), length - 1), y = min(max((int)own.y, 0), width - 1);
    float2 force = repulsion(own.x - width / 2.f, own.y - width / 2.f, width / 8.f);
    for (int column = max(x - 1, 0); column <= min(x + 1, length - 1); column++) {
        int end = starts[column * width + min(y + 1, width - 1) + 1];
        for (int other = starts[column * width + max(y - 1, 0)]; other < end; other++) {
            float2 push = repulsion(own.x - binned[other].x, own.y - binned[other].y, 1);
            force.x += push.x, force.y += push.y;
        }
    }
    force.y += STIFFNESS * (fminf(fmaxf(own.y, .5f), width - .5f) - own.y);
    own.z += TIME_STEP * (force.x + DRAG * (1 - own.z));
    own.w += TIME_STEP * (force.y - DRAG * own.w);
    own.x += TIME_STEP * own.z, own.y += TIME_STEP * own.w;
    particles[i] = own, stays[i] = own.x < length;
}

// The first pixel of each span of a row adds the span up. Peaks are positive, so they order as
// their bits do.
extern "C" __global__ void measure(const float *image, int size, const int *labels, int width,
                                   unsigned long long *sums, int *peaks) {
    int first = blockIdx.x * blockDim.x + threadIdx.x, column = first % width;
    if (first >= size || !labels[first] || (column && labels[first - 1]))
        return;
    unsigned long long length = 0, region = labels[first] - 1;
    float peak = 0;
    for (; column + length < width && labels[first + length]; length++)
        peak = fmaxf(peak, image[first + length]);
    atomicAdd(&sums[3 * region], length);
    atomicAdd(&sums[3 * region + 1], length * (first / width));
    atomicAdd(&sums[3 * region + 2], length * column + length * (length - 1) / 2);
    atomicMax(&peaks[region], __float_as_int(peak));
}

extern "C" __global__ void find_voxels(const float3 *points, int count, float size,
                                       long long *keys) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    float3 point = points[i];
    long long x = floorf(point.x / size), y = floorf(point.y / size), z = floorf(point.z / size);
    keys[i] = (x + 1) << 42 | (y + 1) << 21 | (z + 1);
}

extern "C" __global__ void add_points(const float3 *points, int count, const long long *voxels,
                                      double *sums) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count)
        return;
    double *own = sums + 4 * voxels[i];
    atomicAdd(own, points[i].x), atomicAdd(own + 1, points[i].y), atomicAdd(own + 2, points[i].z);
    atomicAdd(own + 3, 1);
}

__device__ int search(const long long *keys, int count, int at, long long key) {
    int end = at + 1;
    for (long long reach = 4; at > 0 && keys[at] >= key; reach *= 4)
        end = at + 1, at = max(at - reach, 0LL);
    for (long long reach = 4; end < count && keys[end - 1] < key; reach *= 4)
        at = end - 1, end = min(end + reach, (long long)count);
    for (int length = end - at; length > 1; length -= length / 2)
        at += keys[at + length / 2 - 1] < key ? length / 2 : 0;
    return at;
}

extern "C" __global__ void finish_voxels(const long long *__restrict__ keys, int count,
                                         const double *sums, int least, float3 *centroids,
                                         bool *stays) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, at = i, found = -1;
    if (i >= count)
        return;
    for (int turn = 0; turn < 9 && found < least; turn++) {
        int column = (turn + 3) % 9;
        long long low = keys[i] + (column / 3 - 1) * (1LL << 42) + (column % 3 - 1) * (1 << 21) - 1;
        at = search(keys, count, at, low);
        for (int other = at; other < count && keys[other] <= low + 2; other++)
            found += keys[other] >= low;
    }
    const double *own = sums + 4 * i;
    centroids[i] = make_float3(own[0] / own[3], own[1] / own[3], own[2] / own[3]);
    stays[i] = found >= least;
}
