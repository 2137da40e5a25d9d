// Part of heap.h: in debug mode, a label comes before each block and a guard after it.
#ifndef COOP__HEAP_GUARDS_H
#define COOP__HEAP_GUARDS_H

#include <clcoop/private/heap_state.h>

typedef struct {
    ulong bytes_and_kernel; // as asked for, and above that the kernel's number
    ulong work_item;
} coop__label;

#define COOP__LABEL_BYTES 16u
#define COOP__KERNEL_SHIFT 40
#define COOP__SHORTEST_GUARD 16u
#define COOP__LONGEST_GUARD 256u
#define COOP__DEBUG_BYTES (COOP__LABEL_BYTES + COOP__SHORTEST_GUARD)

// No two neighbours are equal, so no fill can pass for a guard.
static inline uchar coop__guard_byte(uint index) {
    return (uchar)(0xa7 + 29 * index);
}

static inline uint coop__guard_length(ulong bytes, ulong room) {
    return (uint)min(room - COOP__LABEL_BYTES - bytes, (ulong)COOP__LONGEST_GUARD);
}

static inline ulong coop__labelled_bytes(volatile global uchar *start) {
    return ((volatile global coop__label *)start)->bytes_and_kernel % (1ul << COOP__KERNEL_SHIFT);
}

// `start` and `room` are those of the whole slot or run.
static inline void coop__write_guards(global uchar *start, ulong room, ulong bytes,
                                      uint kernel_number, ulong work_item) {
    global coop__label *label = (global coop__label *)start;
    label->bytes_and_kernel = bytes | (ulong)kernel_number << COOP__KERNEL_SHIFT;
    label->work_item = work_item;
    for (uint index = 0; index < coop__guard_length(bytes, room); index++)
        start[COOP__LABEL_BYTES + bytes + index] = coop__guard_byte(index);
}

// The reads are volatile since, on the portable path, another group may have just written these.
static inline bool coop__guards_are_whole(volatile global uchar *start, ulong room) {
    ulong bytes = coop__labelled_bytes(start);
    if (bytes > room - COOP__DEBUG_BYTES)
        return false;
    for (uint index = 0; index < coop__guard_length(bytes, room); index++)
        if (start[COOP__LABEL_BYTES + bytes + index] != coop__guard_byte(index))
            return false;
    return true;
}

#endif
