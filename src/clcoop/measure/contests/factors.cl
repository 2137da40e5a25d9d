// Work-item i finds the prime factors of i + 2, in rising order.
#include <clcoop/heap.h>
#include <clcoop/ragged.h>

#define MOST_FACTORS 31

static int factorise(int *factors) {
    int count = 0, rest = get_global_id(0) + 2;
    for (int divisor = 2; divisor * divisor <= rest; divisor += 1 + divisor % 2)
        for (; divisor * divisor <= rest && rest % divisor == 0; rest /= divisor)
            factors[count++] = divisor;
    factors[count] = rest;
    return count + 1;
}

kernel void count_pass(global int *counts) {
    int factors[MOST_FACTORS];
    counts[get_global_id(0)] = factorise(factors);
}

kernel void write_pass(global const long *offsets, global int *values) {
    int factors[MOST_FACTORS], count = factorise(factors);
    for (int place = 0; place < count; place++)
        values[offsets[get_global_id(0)] + place] = factors[place];
}

kernel void into_rows(COOP_RAGGED(int, rows)) {
    int factors[MOST_FACTORS], count = factorise(factors);
    for (int place = 0; place < count; place++)
        coop_ragged_push(rows, get_global_id(0), factors[place]);
}

// A block ends on a zero.
kernel void into_blocks(COOP_HEAP(heap), global coop_ref *refs) {
    int factors[MOST_FACTORS], count = factorise(factors);
    refs[get_global_id(0)] = coop_malloc(heap, (count + 1) * sizeof(int));
    global int *block = coop_deref(heap, refs[get_global_id(0)]);
    for (int place = 0; block && place <= count; place++)
        block[place] = place < count ? factors[place] : 0;
}

kernel void blocks_to_rows(COOP_HEAP(heap), global const coop_ref *refs, COOP_RAGGED(int, rows)) {
    for (global int *factor = coop_deref(heap, refs[get_global_id(0)]); factor && *factor; factor++)
        coop_ragged_push(rows, get_global_id(0), *factor);
}
