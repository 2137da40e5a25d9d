#include <clcoop/list.h>
#include <clcoop/ragged.h>

typedef struct {
    uchar bytes[3];
} colour;

static void push_one(COOP_RAGGED(int, out), long row, int value) {
    coop_ragged_push(out, row, value);
}

// Each work-item has two rows, and pushes to them in turn: once directly and once in a helper.
kernel void count_up(global const int *lengths, int rows, int first, COOP_RAGGED(int, out)) {
    int one = get_global_id(0), other = one + get_global_size(0), value = first;
    int other_length = other < rows ? lengths[other] : 0;
    for (int place = 0; place < max(lengths[one], other_length); place++) {
        if (place < other_length)
            push_one(COOP_RAGGED_ARG(out), other, first + place);
        if (place < lengths[one])
            coop_ragged_push(out, one, value++);
    }
}

kernel void push_to(global const long *rows, COOP_RAGGED(int, out)) {
    coop_ragged_push(out, rows[get_global_id(0)], get_global_id(0));
}

kernel void two_kinds(COOP_RAGGED(colour, colours), COOP_RAGGED(float4, vectors)) {
    int row = get_global_id(0);
    for (int place = 0; place < row % 41; place++) {
        colour item = {{row, place, 9}};
        coop_ragged_push(colours, row, item);
        coop_ragged_push(vectors, row, (float4)(row, place, 0, 1));
    }
}

kernel void from_list(COOP_LIST(const int, in), COOP_RAGGED(int, one), COOP_RAGGED(int, other)) {
    for (ulong i = 0; i < coop_list_size(in); i++) {
        coop_ragged_push(one, 0, coop_list_get(in, i));
        coop_ragged_push(other, 0, 1);
    }
}

kernel void beside_list(COOP_LIST(const int, in), COOP_RAGGED(int, rows), COOP_LIST(int, out)) {
    coop_ragged_push(rows, 0, coop_list_size(in));
    coop_push(out, 1);
}
