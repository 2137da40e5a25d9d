// Rings: one group works through dependent blocks, and keeps those that are still needed in local
// memory. clcoop.plan_ring numbers the blocks in the order of issue, and the block at `position`
// lives in slot `position % slots`, so the kernel keeps no head or tail.
//
// plan.code("sweep") includes this header, and defines the table `sweep` and the constants
// sweep_slots, sweep_steps, sweep_blocks and sweep_batch. Then:
//
//     COOP_LOCAL float ring[sweep_slots];
//     COOP_FOR_RING (sweep, step) {
//         COOP_FOR_STEP (sweep, step, position, part, 1) {
//             float sum = values[coop_ring_block(sweep, position)];
//             for (uint need = 0; need < coop_ring_need_count(sweep, position); need++)
//                 sum += ring[coop_ring_need_slot(sweep, position, need)];
//             ring[coop_ring_slot(sweep, position)] = sum;
//         }
//     }
//
// These are macros, so that the table may be in constant or in global memory.
#ifndef COOP__RING_H
#define COOP__RING_H

#include <clcoop/private/group/loops.h>

// The table holds each step's first position, each position's block, each position's first need,
// and each need's slot. The first and third parts have one more entry, for the end.
#define COOP__RING_BLOCKS(name) (name + name##_steps + 1)
#define COOP__RING_NEED_STARTS(name) (name + name##_steps + 1 + name##_blocks)
#define COOP__RING_NEED_SLOTS(name) (name + name##_steps + 2 + 2 * name##_blocks)

// A step's first position, and its number of blocks.
#define coop_ring_first(name, step) ((uint)name[step])
#define coop_ring_count(name, step) ((uint)(name[(step) + 1] - name[step]))

// The number that `needs` gave to the block at a position, and the slot that is its to write.
#define coop_ring_block(name, position) ((uint)COOP__RING_BLOCKS(name)[position])
#define coop_ring_slot(name, position) ((uint)(position) % (uint)name##_slots)

// How many blocks it reads, and the slot of each, in the order of its entry in `needs`.
#define coop_ring_need_count(name, position)                                                       \
    ((uint)(COOP__RING_NEED_STARTS(name)[(position) + 1] - COOP__RING_NEED_STARTS(name)[position]))
#define coop_ring_need_slot(name, position, need)                                                  \
    ((uint)COOP__RING_NEED_SLOTS(name)[COOP__RING_NEED_STARTS(name)[position] + (need)])

// Runs the statement that follows for each step, in the whole group. The barrier before a step lets
// it read what earlier ones wrote, and overwrite what they read. The last lets the ring be reused.
#define COOP_FOR_RING(name, step)                                                                  \
    for (uint step = 0; coop__group_barrier(), step < (uint)name##_steps; step++)

// Runs the statement that follows once, somewhere in the group, for each of `parts` parts of each
// block in the step. It may hold no barrier or `break`.
#define COOP_FOR_STEP(name, step, position, part, parts)                                           \
    for (uint coop__item = coop_local_id();                                                        \
         coop__item < coop__loop_count(coop_ring_count(name, step) * (parts));                     \
         coop__item += coop_group_size())                                                          \
        for (uint position = coop_ring_first(name, step) + coop__item / (parts),                   \
                  part = coop__item % (parts), coop__once = 1;                                     \
             coop__once; coop__once = 0, (void)position, (void)part)

#endif
