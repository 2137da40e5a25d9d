// The kernel `toggle` of allocate.cl with the C library's malloc and free, on OpenMP's threads.
#include <stdint.h>
#include <stdlib.h>

static uint32_t scramble(uint32_t value) {
    value = (value ^ value >> 16) * 0x85ebca6bu + 1;
    value = (value ^ value >> 13) * 0xc2b2ae35u;
    return value ^ value >> 16;
}

// Each thread has the same blocks in every round, which suits malloc's arenas best.
void toggle(const uint32_t *sizes, void **blocks, uint32_t count, uint32_t round, int threads) {
#pragma omp parallel for schedule(static) num_threads(threads)
    for (uint32_t i = 0; i < count; i++) {
        if (scramble(scramble(round) + i) % 2)
            continue;
        void *held = blocks[i];
        if (held)
            free(held);
        blocks[i] = held ? NULL : malloc(sizes[i]);
    }
}

void free_all(void **blocks, uint32_t count) {
    for (uint32_t i = 0; i < count; i++)
        free(blocks[i]);
}
