// Each part of a block is a hash of the block's number and, in order, of the next part of each
// block that it reads. The ring is run twice, for other values.
kernel void hash_blocks(TABLE_PARAMETER global uint *hashes) {
    COOP_LOCAL uint ring[plan_slots][PARTS];
    for (uint run = 0; run < 2; run++) {
        COOP_FOR_RING (plan, step) {
            COOP_FOR_STEP (plan, step, position, part, PARTS) {
                uint block = coop_ring_block(plan, position), hash = block * PARTS + part + run;
                for (uint need = 0; need < coop_ring_need_count(plan, position); need++)
                    hash = hash * 31 +
                           ring[coop_ring_need_slot(plan, position, need)][(part + 1) % PARTS];
                ring[coop_ring_slot(plan, position)][part] = hash;
                hashes[((get_group_id(0) * 2 + run) * plan_blocks + block) * PARTS + part] = hash;
            }
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE); // PoCL needs one after a loop that holds others
}
