#include <clcoop/list.h>

typedef struct {
    uchar red, green, blue;
} colour;

typedef struct {
    char tag;
    long key;
    float2 place;
    short history[2][3];
    colour paint;
} record;

// Each work-item copies one item, by one of the three ways to add it.
#define COPY(type)                                                                                 \
    kernel void copy_##type(global const type *in, COOP_LIST(type, out)) {                         \
        COOP_STAGE_DECLARE(type, out, 32);                                                         \
        size_t id = get_global_id(0);                                                              \
        if (id % 4 < 2)                                                                            \
            coop_push(out, in[id]);                                                                \
        if (id % 4 == 2)                                                                           \
            coop_list_set(out, coop_reserve(out, 1), 0, in[id]);                                   \
        coop_stage_push_if(out, id % 4 == 3, in[id]);                                              \
        coop_stage_flush(out);                                                                     \
    }

COPY(uchar)
COPY(short)
COPY(long)
COPY(float2)
COPY(int4)
COPY(ulong16)
COPY(colour)
COPY(record)

kernel void literals(COOP_LIST(colour, colours), COOP_LIST(float3, points)) {
    coop_push(colours, (colour){1, 2, 3});
    coop_push(points, (float3)(4, 5, 6));
}

kernel void read_colours(COOP_LIST(colour, in), global int *result) {
    colour last;
    result[0] = coop_list_get(in, 0).green;
    result[1] = coop_pop(in, &last) ? last.blue : -1;
}
