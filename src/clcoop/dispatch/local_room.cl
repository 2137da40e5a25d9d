#include "generated.h"

// Each word gets its own number, so the sums come out right only if all WORDS are really there.
kernel void fill_and_sum(global uint *sums) {
    volatile local uint words[WORDS];
    uint id = get_local_id(0), sum = 0;
    for (uint word = id; word < WORDS; word += get_local_size(0))
        words[word] = word;
    barrier(CLK_LOCAL_MEM_FENCE); // each work-item reads words that others wrote
    for (uint word = id; word < WORDS; word += get_local_size(0))
        sum += words[WORDS - 1 - word];
    sums[id] = sum;
}
