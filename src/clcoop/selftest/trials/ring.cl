// Follows the code of a plan named `board`.
kernel void count_paths(global int *paths) {
    COOP_LOCAL int ring[board_slots];
    COOP_FOR_RING (board, step) {
        COOP_FOR_STEP (board, step, position, part, 1) {
            int cell = coop_ring_block(board, position), sum = cell == 0;
            for (uint need = 0; need < coop_ring_need_count(board, position); need++)
                sum += ring[coop_ring_need_slot(board, position, need)];
            ring[coop_ring_slot(board, position)] = sum;
            paths[cell] = sum;
        }
    }
}
