// The two limits of a device: a copy at its best, and a launch that does nothing.
#include "generated.h"

// Anything but zeros, which some memories move faster.
kernel void scramble(global uint4 *words) {
    words[get_global_id(0)] = ((uint)get_global_id(0) + (uint4)(1, 2, 3, 4)) * 2654435761u;
}

kernel void copy_words(global const uint4 *from, global uint4 *to) {
    to[get_global_id(0)] = from[get_global_id(0)];
}

// For a CPU, in groups of one.
kernel void copy_runs(global const uint16 *from, global uint16 *to) {
    for (size_t line = get_global_id(0) * RUN_LINES, left = RUN_LINES; left > 0; left--, line++)
        to[line] = from[line];
}

kernel void idle(global uint4 *words) {
}
