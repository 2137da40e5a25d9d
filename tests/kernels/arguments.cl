#include <clcoop/list.h>

typedef float real;
typedef real scalar;
typedef uchar flag;
typedef short4 quad;
typedef struct {
    int key;
    float weight;
} pair;
struct padded {
    char tag;
    int key;
};

kernel void scale(global const float *in, float factor, global float *out) {
    out[get_global_id(0)] = in[get_global_id(0)] * factor;
}

kernel void scale_typedef(global const scalar *in, scalar factor, global scalar *out) {
    out[get_global_id(0)] = in[get_global_id(0)] * factor;
}

kernel void increment(global int *x) {
    x[get_global_id(0)] += 1;
}

kernel void copy(constant int *in, global int *out) {
    out[get_global_id(0)] = in[get_global_id(0)];
}

kernel void numbers(char a, uint b, long c, ulong d, flag e, global long *out) {
    out[0] = a, out[1] = b, out[2] = c, out[3] = d, out[4] = e;
}

kernel void compounds(int3 a, quad b, pair c, global int *out) {
    out[0] = a.z, out[1] = b.w, out[2] = c.key, out[3] = c.weight;
}

kernel void pointers(global const void *any, global const quad *quads, global const flag *flags,
                     global int *out) {
    *out = (any == 0) + quads[0].y + flags[1];
}

kernel void pairs(global const pair *in, COOP_LIST(pair, out)) {
    coop_push(out, in[get_global_id(0)]);
}

typedef struct {
    long key;
    int first, second;
} triple;

kernel void triples(global const triple *in, global const float3 *points) {
}

kernel void tags(global struct padded *items) {
    items[get_global_id(0)].key = items[get_global_id(0)].tag;
}

kernel void reals(COOP_LIST(scalar, out)) {
    coop_push(out, 1);
}

kernel __attribute__((reqd_work_group_size(4, 1, 1))) void reverse(global int *x,
                                                                   volatile local int *scratch) {
    scratch[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE); // every item is in the scratch
    x[get_global_id(0)] = scratch[3 - get_local_id(0)];
}
