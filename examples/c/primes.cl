#include <clcoop/heap.h>
#include <clcoop/list.h>

#define COOP_GRID_NAME sum
#define COOP_GRID_TYPE ulong
#define COOP_GRID_OP(a, b) ((a) + (b))
#define COOP_GRID_IDENTITY 0
#include <clcoop/grid.h>

// Appends: nobody knows ahead how many primes there are.
kernel void find_primes(COOP_LIST(uint, primes)) {
    uint number = get_global_id(0), divisor = 2;
    while (divisor * divisor <= number && number % divisor != 0)
        divisor++;
    if (number >= 2 && divisor * divisor > number)
        coop_push(primes, number);
}

// Allocates and synchronises: each prime's digits go to a block of their own, which ends on -1.
// After the sync, other work-items add them up and free them.
kernel void add_digits(COOP_GRID(grid), COOP_LIST(const uint, primes), COOP_HEAP(heap),
                       global coop_ref *blocks, global ulong *total) {
    COOP_LOCAL sum_scratch scratch;
    if (!coop_grid_join(grid))
        return;
    long count = coop_list_size(primes);
    COOP_FOR (grid, i, count) {
        uint prime = coop_list_get(primes, i), length = 0;
        for (uint rest = prime; rest > 0; rest /= 10)
            length++;
        blocks[i] = coop_malloc(heap, (length + 1) * sizeof(int));
        global int *digits = coop_deref(heap, blocks[i]);
        if (!digits)
            continue; // the heap's status will say so
        for (uint place = 0; place < length; place++, prime /= 10)
            digits[place] = prime % 10;
        digits[length] = -1;
    }
    coop_grid_sync(grid);

    ulong own = 0;
    COOP_FOR (grid, i, count) {
        coop_ref block = blocks[count - 1 - i];
        for (global int *digit = coop_deref(heap, block); digit && *digit >= 0; digit++)
            own += *digit;
        coop_free(heap, block);
    }
    ulong all = sum_grid_reduce(COOP_GRID_ARG(grid), &scratch, own);
    if (coop_grid_id(grid) == 0)
        *total = all;
}
