// Part of heap.h: in debug mode, a guard follows each block, and a label ends its slot or run.

#define COOP__LONGEST_GUARD 256u

// With room for a guard and a label. A multiple of 64 or 128 stays one, and so stays aligned to it.
static inline ulong coop__guarded_bytes(ulong bytes) {
    return add_sat(bytes, clamp(bytes & -bytes, 32ul, 128ul));
}

// No two neighbours are equal, so no fill can pass for a guard.
static inline uchar coop__guard_byte(uint index) {
    return (uchar)(0xa7 + 29 * index);
}

static inline uint coop__guard_length(ulong bytes, ulong room) {
    return (uint)min(room - sizeof(coop__label) - bytes, (ulong)COOP__LONGEST_GUARD);
}

// `room` is the size of the whole slot or run. The access is volatile since, on the portable path,
// another group may have just written there.
static inline volatile global coop__label *coop__label_of(global uchar *block, ulong room) {
    return (volatile global coop__label *)(block + room) - 1;
}

static inline ulong coop__sealed(ulong bytes_and_kernel, ulong work_item) {
    work_item %= 1ul << COOP__SEAL_SHIFT;
    ulong seal = (bytes_and_kernel * 0x9e3779b97f4a7c15ul + work_item + 1) * 0x9e3779b97f4a7c15ul;
    return seal >> COOP__SEAL_SHIFT << COOP__SEAL_SHIFT | work_item;
}

static inline void coop__write_guards(global uchar *block, ulong room, ulong bytes,
                                      uint kernel_number, ulong work_item) {
    ulong bytes_and_kernel = bytes | (ulong)kernel_number << COOP__KERNEL_SHIFT;
    coop__label_of(block, room)->bytes_and_kernel = bytes_and_kernel;
    coop__label_of(block, room)->work_item_and_seal = coop__sealed(bytes_and_kernel, work_item);
    for (uint index = 0; index < coop__guard_length(bytes, room); index++)
        block[bytes + index] = coop__guard_byte(index);
}

// The bytes that were asked for, or -1 if the label has been overwritten.
static inline long coop__labelled_bytes(global uchar *block, ulong room) {
    ulong bytes_and_kernel = coop__label_of(block, room)->bytes_and_kernel;
    ulong sealed = coop__label_of(block, room)->work_item_and_seal;
    ulong bytes = bytes_and_kernel % (1ul << COOP__KERNEL_SHIFT);
    bool is_whole = sealed == coop__sealed(bytes_and_kernel, sealed);
    return is_whole && coop__guarded_bytes(bytes) <= room ? (long)bytes : -1;
}

static inline bool coop__guards_are_whole(global uchar *block, ulong room) {
    long bytes = coop__labelled_bytes(block, room);
    for (uint index = 0; bytes >= 0 && index < coop__guard_length(bytes, room); index++)
        if (((volatile global uchar *)block)[bytes + index] != coop__guard_byte(index))
            return false;
    return bytes >= 0;
}

COOP__INLINE bool coop__slot_is_live(coop__heap heap, uint page, uint slot) {
    uint live = coop_atomic_load(coop__live_word(heap, page, slot / 32)) &
                ~coop_atomic_load(coop__freed_word(heap, page, slot / 32));
    return live >> slot % 32 & 1;
}

// Whether a live block starts `within` the page, and its guards are damaged.
COOP__CALLED bool coop__is_overrun(coop__heap heap, uint owner, uint page, uint within,
                                   global uchar *block) {
    ulong room = (ulong)COOP__RUN_PAGES(owner) << COOP__PAGE_SHIFT(heap);
    bool is_live = owner != 0 && within == 0 && !(owner & COOP__IS_DIRTY);
    if (owner & COOP__IS_SLAB) {
        uint bytes = room = coop__class_bytes(COOP__SLAB_CLASS(owner));
        is_live = within % bytes == 0 && coop__slot_is_live(heap, page, within / bytes);
    }
    return is_live && !coop__guards_are_whole(block, room);
}

// A run has an owner on its first page only, and a bit for each page.
COOP__INLINE bool coop__is_in_live_block(coop__heap heap, ulong offset) {
    uint page = (uint)(offset >> COOP__PAGE_SHIFT(heap));
    uint within = (uint)offset & coop__low_bits(COOP__PAGE_SHIFT(heap));
    uint owner = coop_atomic_load(coop__owner_word(heap, page));
    if (owner & COOP__IS_SLAB)
        return coop__slot_is_live(heap, page, within / coop__class_bytes(COOP__SLAB_CLASS(owner)));
    return !(owner & COOP__IS_DIRTY) &&
           coop_atomic_load(coop__page_bits(heap, page / 16)) >> page % 16 & 1;
}
