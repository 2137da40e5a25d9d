// Part of heap.h: when a malloc takes a slot of a new slab although older ones have free slots.
//
// Among slabs that are packed, each slot that is freed draws a crowd, and is hard to find. So while
// pages are plentiful, a class that misses grows until a share of its slots is free.

#ifndef COOP__SLACK_SHARE
#define COOP__SLACK_SHARE 8
#endif
#ifndef COOP__SCARCE_SHARE
#define COOP__SCARCE_SHARE 32 // with no more of the pages left, each free slot is used first
#endif
#ifndef COOP__PATIENCE
#define COOP__PATIENCE 16 // misses, after which a GPU's crowd has run out of free slots
#endif
#ifndef COOP__HASTE
#define COOP__HASTE 1
#endif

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

COOP__INLINE bool coop__prefers_fresh(coop__heap heap, uint size_class, uint marked, uint misses) {
    if (!COOP__CPU && misses < COOP__HASTE)
        return false;
    uint left = coop__pages_left(heap);
    if (left <= COOP__PAGES(heap) / COOP__SCARCE_SHARE)
        return false;
    if (COOP__CPU ? marked < min(COOP__CORES(heap), left / COOP__CLASSES)
                  : misses >= COOP__PATIENCE)
        return true; // a CPU's other threads are likely to be using those few slabs
    return coop__may_add_slack(heap, size_class);
}
