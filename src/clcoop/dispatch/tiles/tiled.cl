// What the kernels of every algorithm that works tile by tile begin with.

#include <clcoop/platform.h>

#define TILE_KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void

// Scratch that is kept between launches begins with a counter, which each launch leaves at zero.
#define HEADER_BYTES 128

// Orders local memory. A group of one needs no barrier, and CPU compilers do better without.
COOP__INLINE void group_barrier(void) {
#if GROUP_SIZE > 1
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// For where only PoCL needs a barrier: after a loop that holds one, and before leader-only code.
COOP__INLINE void extra_barrier(void) {
#if GROUP_SIZE > 1
    coop__before_leader();
#endif
}
