// Visits each live block of a heap in debug mode. Dimension 1 counts the pages.
#include <clcoop/heap.h>
#include <clcoop/list.h>

// A leak is its reference and its label.
static void visit(COOP_HEAP(blocks), COOP_LIST(ulong4, leaks), int is_listed, ulong offset,
                  ulong room) {
    global uchar *start = COOP__MEMORY(blocks) + COOP__FIRST_OFFSET(COOP__RANGE(blocks)) + offset;
    volatile global coop__label *label = coop__label_of(start, room);
    coop_ref ref = COOP__FIRST_REF(COOP__RANGE(blocks)) + offset;
    ulong4 leak = {ref, coop__labelled_bytes(start, room),
                   label->work_item_and_seal % (1ul << COOP__SEAL_SHIFT),
                   label->bytes_and_kernel >> COOP__KERNEL_SHIFT};
    if (is_listed)
        coop_push(leaks, leak);
    else if (!coop__guards_are_whole(start, room))
        coop__blocks_report(COOP__MEMORY(blocks), COOP__OVERRUN, ref);
}

// Lists the blocks, or else checks their guards.
kernel void audit(COOP_HEAP(blocks), COOP_LIST(ulong4, leaks), int is_listed) {
    coop__heap heap = {COOP__HEAP_SHAPE(blocks), (global coop__heap_state *)COOP__MEMORY(blocks)};
    uint page = get_global_id(1), owner = *coop__owner_word(heap, page);
    bool is_slab = owner & COOP__IS_SLAB;
    uint slots = is_slab ? coop__slab_slots(heap, COOP__SLAB_CLASS(owner)) : owner != 0;
    ulong room = is_slab ? coop__class_bytes(COOP__SLAB_CLASS(owner))
                         : (ulong)COOP__RUN_PAGES(owner) << COOP__PAGE_SHIFT(heap);
    for (uint word = get_global_id(0); 32 * word < slots; word += get_global_size(0))
        for (uint live = is_slab ? *coop__live_word(heap, page, word) : 1; live; live &= live - 1) {
            ulong within = (32 * word + coop__lowest_bit(live)) * room;
            visit(COOP_HEAP_ARG(blocks), COOP_LIST_ARG(leaks), is_listed,
                  ((ulong)page << COOP__PAGE_SHIFT(heap)) + within, room);
        }
}
