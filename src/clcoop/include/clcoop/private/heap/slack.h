// Part of heap.h: when a malloc takes a slot of a new slab although older ones have free slots.
//
// Among slabs that are packed, each slot that is freed draws a crowd, and is hard to find. So while
// pages are plentiful, a class that misses grows until a share of its slots is free.

#define COOP__SLACK_SHARE 8
#define COOP__PATIENCE 48 // misses, after which a GPU's crowd has as good as run out of slots
#define COOP__FEW_MARKS 4
#define COOP__FIRST_COMERS 8192 // the work-items of a GPU's launch that look there nonetheless

COOP__INLINE bool coop__may_add_slack(coop__heap heap, uint size_class) {
    global coop__size_class *record = &heap.state->classes[size_class];
    uint slots = coop__slab_slots(heap, size_class), held = record->slabs * slots;
    uint wanted = (held + coop_atomic_load(&record->tickets)) / COOP__SLACK_SHARE;
    uint idle = held - record->live + coop_atomic_load(&record->slack);
    if (idle + slots / 2 > wanted)
        return false;
    if (COOP__CPU) // where a thread takes all of the slab
        atomic_add(&record->slack, slots);
    else
        coop__count_together(&record->slack);
    return true;
}

// A few marked slabs cannot serve everyone who would meet there, and passing them over wastes no
// more than those. A CPU's other threads are likely to be using them, and on a GPU a part of a
// crowd is enough to fill them.
COOP__INLINE bool coop__are_too_few(coop__heap heap, uint marked, coop__caller caller) {
    if (COOP__CPU)
        return marked < COOP__CORES(heap) && marked < coop__pages_left(heap) / COOP__CLASSES;
    return marked < COOP__FEW_MARKS && (uint)caller.work_item >= COOP__FIRST_COMERS &&
           marked < coop__pages_left(heap) / (4 * COOP__CLASSES);
}

COOP__INLINE bool coop__prefers_fresh(coop__heap heap, uint size_class, uint marked,
                                      coop__caller caller, uint misses) {
    if (coop__are_too_few(heap, marked, caller))
        return true;
    if (coop__pages_left(heap) <= coop__reserved_pages(heap))
        return false;
    return (!COOP__CPU && misses >= COOP__PATIENCE) || coop__may_add_slack(heap, size_class);
}
