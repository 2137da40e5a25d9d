// Solves L x = b in place, for many right-hand sides. Each group takes COLUMNS of them. The ring
// `rows` has a block for each row of L, which reads the rows of its entries below the diagonal.
kernel void solve(global const uint *rows, global const int *starts, global const float *entries,
                  global const float *diagonal, global float *x) {
    COOP_LOCAL float ring[rows_slots][COLUMNS];
    size_t width = get_num_groups(0) * COLUMNS;
    x += get_group_id(0) * COLUMNS;
    COOP_FOR_RING (rows, step) {
        COOP_FOR_STEP (rows, step, position, column, COLUMNS) {
            uint row = coop_ring_block(rows, position);
            float sum = x[row * width + column];
            for (uint need = 0; need < coop_ring_need_count(rows, position); need++) {
                uint slot = coop_ring_need_slot(rows, position, need);
                sum -= entries[starts[row] + need] * ring[slot][column];
            }
            ring[coop_ring_slot(rows, position)][column] = sum / diagonal[row];
            x[row * width + column] = sum / diagonal[row];
        }
    }
}
