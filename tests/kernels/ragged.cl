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
    int length = one < rows ? lengths[one] : 0;
    int other_length = other < rows ? lengths[other] : 0;
    for (int place = 0; place < max(length, other_length); place++) {
        if (place < other_length)
            push_one(COOP_RAGGED_ARG(out), other, first + place);
        if (place < length)
            coop_ragged_push(out, one, value++);
    }
}

// The same with open rows, each opened twice.
kernel void count_up_open(global const int *lengths, int rows, int first, COOP_RAGGED(int, out)) {
    for (int row = get_global_id(0); row < rows; row += get_global_size(0))
        for (int part = 0, value = first; part < 2; part++) {
            COOP_ROW_OPEN(int, out, row);
            while (value - first < (part ? lengths[row] : lengths[row] / 3))
                coop_row_push(out, value++);
            coop_row_close(out);
        }
}

kernel void misuse(COOP_RAGGED(int, out), int how) {
    COOP_ROW_OPEN(int, out, how == 3 ? 9 : 2);
    coop_row_push(out, 1);
    if (how == 0)
        return;
    if (how == 1)
        coop_ragged_push(out, 2, 1);
    coop_row_close(out);
    if (how == 2)
        coop_row_push(out, 1);
}

kernel void push_to(global const long *rows, COOP_RAGGED(int, out)) {
    coop_ragged_push(out, rows[get_global_id(0)], get_global_id(0));
}

kernel void other_types(COOP_RAGGED(colour, colours), COOP_RAGGED(float2, vectors),
                        COOP_RAGGED(uchar, bytes)) {
    int row = get_global_id(0);
    COOP_ROW_OPEN(colour, colours, row);
    COOP_ROW_OPEN(float2, vectors, row);
    COOP_ROW_OPEN(uchar, bytes, row);
    for (int place = 0; place < row % 41; place++) {
        colour item = {{row, place, 9}};
        coop_row_push(colours, item);
        coop_row_push(vectors, (float2)(row, place));
        coop_row_push(bytes, place);
    }
    coop_row_close(colours);
    coop_row_close(vectors);
    coop_row_close(bytes);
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

kernel void sum_rows(COOP_LIST(const long, offsets), COOP_LIST(const int, values),
                     COOP_LIST(int, sums)) {
    int row = get_global_id(0), sum = 0;
    for (long at = coop_list_get(offsets, row); at < coop_list_get(offsets, row + 1); at++)
        sum += coop_list_get(values, at);
    coop_push(sums, sum);
}
