// Labels the regions of bright pixels that share sides, by union-find, and measures them.
// A span is a row's bright pixels between two dark ones. Its first pixel does the work for it.
#include <clcoop/platform.h>

#define DARK UINT_MAX

// A bright pixel's parent is an earlier pixel of its region, or itself.
kernel void find_spans(global const float *image, global const float *threshold, uint width,
                       global uint *parents) {
    size_t first = get_global_id(0);
    float limit = *threshold;
    if (image[first] <= limit) {
        parents[first] = DARK;
        return;
    }
    uint column = (uint)first % width;
    if (column && image[first - 1] > limit)
        return;
    for (uint at = first, end = first - column + width; at < end && image[at] > limit; at++)
        parents[at] = first;
}

static uint root_of(global uint *parents, uint pixel) {
    for (uint parent; (parent = coop_atomic_load(&parents[pixel])) != pixel;)
        pixel = parent;
    return pixel;
}

// If another work-item has just given the later root a parent, that one is joined next.
kernel void join_spans(global uint *parents, uint width) {
    size_t pixel = get_global_id(0);
    if (parents[pixel] == DARK || pixel < width || parents[pixel - width] == DARK)
        return;
    uint one = pixel, other = pixel - width;
    if (one % width && parents[one - 1] != DARK && parents[other - 1] != DARK)
        return; // the pixel to the left joins these two spans
    while ((one = root_of(parents, one)) != (other = root_of(parents, other))) {
        uint later = max(one, other);
        other = min(one, other);
        one = atomic_min(&parents[later], other);
    }
}

static uint place_among(global const long *roots, uint count, uint root) {
    uint low = 0;
    for (uint high = count; high - low > 1;) {
        uint middle = (low + high) / 2;
        if (roots[middle] <= root)
            low = middle;
        else
            high = middle;
    }
    return low;
}

// Each region has three sums: of its pixels, of their rows and of their columns.
kernel void measure(global const float *image, global uint *parents, uint width,
                    global const long *roots, uint count, global int *labels, global long *sums,
                    global float *peaks) {
    size_t first = get_global_id(0);
    if (parents[first] == DARK) {
        labels[first] = 0;
        return;
    }
    uint row = (uint)first / width, column = first - row * width;
    if (column && parents[first - 1] != DARK)
        return;
    uint region = place_among(roots, count, root_of(parents, first));
    long length = 0;
    float peak = -INFINITY;
    for (; column + length < width && parents[first + length] != DARK; length++) {
        labels[first + length] = region + 1;
        peak = max(peak, image[first + length]);
    }
    coop_atomic_add_long(&sums[3 * region], length);
    coop_atomic_add_long(&sums[3 * region + 1], length * row);
    coop_atomic_add_long(&sums[3 * region + 2], length * column + length * (length - 1) / 2);
    coop_atomic_max_float(&peaks[region], peak);
}

// A row for each of the `regions`: its label, its three sums, and the bits of its peak.
kernel void tabulate(global const long *regions, global const long *sums, global const float *peaks,
                     global long *table) {
    size_t row = get_global_id(0);
    table[5 * row] = regions[row] + 1;
    vstore3(vload3(regions[row], sums), 0, table + 5 * row + 1);
    table[5 * row + 4] = as_int(peaks[row]);
}
