// How much of each pixel lies in the Mandelbrot set. Only pixels on its edge are sampled finely.
#include <clcoop/sparse.h>

#define SAMPLES 8 // along each side of an edge pixel

// The picture shows SPAN by SPAN of the plane, in `side` by `side` pixels.
bool is_inside(float column, float row, int side) {
    float2 point = (float2)(column, row) * (SPAN / side) + (float2)(-2.0f, -SPAN / 2);
    float2 z = point;
    for (int step = 0; step < STEPS; step++) {
        if (dot(z, z) > 4)
            return false;
        z = (float2)(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + point;
    }
    return true;
}

kernel void sample_centres(int side, global uchar *inside, global float *cover) {
    long pixel = get_global_id(0);
    cover[pixel] = inside[pixel] = is_inside(pixel % side + 0.5f, pixel / side + 0.5f, side);
}

kernel void mark_edges(int side, global const uchar *inside, global uchar *is_edge) {
    long pixel = get_global_id(0), last = (long)side * side - 1;
    int neighbours = inside[max(pixel - 1, 0L)] + inside[min(pixel + 1, last)] +
                     inside[max(pixel - side, 0L)] + inside[min(pixel + side, last)];
    is_edge[pixel] = neighbours != 4 * inside[pixel];
}

// One pixel in a hundred is on an edge. With a plain `if`, most lanes would idle beside it.
kernel void refine_edges(int side, global const uchar *is_edge, global float *cover) {
    COOP_SPARSE_DECLARE(edges, SHARE);
    COOP_FOR_SPARSE (edges, pixel, (long)side * side, is_edge[pixel]) {
        int hits = 0;
        for (int sample = 0; sample < SAMPLES * SAMPLES; sample++)
            hits += is_inside(pixel % side + (sample % SAMPLES + 0.5f) / SAMPLES,
                              pixel / side + (sample / SAMPLES + 0.5f) / SAMPLES, side);
        cover[pixel] = (float)hits / (SAMPLES * SAMPLES);
    }
}
