// One Gauss-Seidel sweep for Poisson's equation, in place, with zeros around the grid. Each group
// sweeps a cube of its own. The ring `sweep` has a block for each 2 x 2 x 2 cells, which reads the
// blocks below it in x, y and z, in that order, where the cube has them.

#define SIDE (2 * BLOCKS) // cells

typedef struct {
    int at[3]; // x, y and z
    int index;
} cell;

static inline cell cell_of(uint block, uint part) {
    int x = block % BLOCKS * 2 + (part & 1);
    int y = block / BLOCKS % BLOCKS * 2 + (part >> 1 & 1);
    int z = block / BLOCKS / BLOCKS * 2 + (part >> 2);
    return (cell){{x, y, z}, (z * SIDE + y) * SIDE + x};
}

// The right-hand side, and the neighbours above, which the sweep has not reached.
static inline float old_terms(global const float *u, global const float *f, cell own) {
    float sum = f[own.index];
    for (int axis = 0, stride = 1; axis < 3; axis++, stride *= SIDE)
        sum += own.at[axis] + 1 < SIDE ? u[own.index + stride] : 0;
    return sum;
}

// Adds the neighbours below, which are new: in this block, or in one that it reads.
static inline float with_new_terms(COOP_LOCAL float (*ring)[8], uint position, uint part,
                                   cell own) {
    uint slot = coop_ring_slot(sweep, position), need = 0;
    float sum = ring[slot][part];
    for (int axis = 0; axis < 3; axis++) {
        if (own.at[axis] > 0) {
            uint theirs = own.at[axis] % 2 ? slot : coop_ring_need_slot(sweep, position, need);
            sum += ring[theirs][part ^ 1 << axis];
        }
        need += own.at[axis] > 1;
    }
    return sum;
}

kernel void gauss_seidel(global float *u, global const float *f) {
    COOP_LOCAL float ring[sweep_slots][8];
    u += get_group_id(0) * SIDE * SIDE * SIDE;
    f += get_group_id(0) * SIDE * SIDE * SIDE;
    COOP_FOR_RING (sweep, step) {
        COOP_FOR_STEP (sweep, step, position, part, 8) {
            cell own = cell_of(coop_ring_block(sweep, position), part);
            ring[coop_ring_slot(sweep, position)][part] = old_terms(u, f, own);
        }
#pragma unroll
        for (uint front = 0; front < 4; front++) { // a block's cells depend on one another too
            // This front reads the last one's cells, and overwrites old ones that others loaded.
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            COOP_FOR_STEP (sweep, step, position, part, 8) {
                if (popcount(part) == front) {
                    cell own = cell_of(coop_ring_block(sweep, position), part);
                    float value = with_new_terms(ring, position, part, own) * (1.0f / 6);
                    ring[coop_ring_slot(sweep, position)][part] = value;
                    u[own.index] = value;
                }
            }
        }
    }
}
