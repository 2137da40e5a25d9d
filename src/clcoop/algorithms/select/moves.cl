// Part of select.cl: the members of a tuple, or rows, which are moved as plain words.
// FOR_EACH_MOVE(DO) calls DO(name, item_bytes, word_bytes, is_dense) for each.

// Its last three fields are constants once it is inlined, so the branches on them cost nothing.
typedef struct {
    global const char *first;
    long stride; // in bytes
    global char *out;
    uint item_bytes, word_bytes;
    bool is_dense;
} moved_member;

#define MEMBER_PARAMETERS(name, item_bytes, word_bytes, is_dense)                                  \
    , global const char *name, long name##_offset, long name##_stride, global char *name##_out
#define MEMBER_FIELD(name, item_bytes, word_bytes, is_dense) moved_member name;
#define MEMBER_OF(name, item_bytes, word_bytes, is_dense)                                          \
    , {                                                                                            \
        name + name##_offset, is_dense ? item_bytes : name##_stride, name##_out, item_bytes,       \
            word_bytes, is_dense                                                                   \
    }

COOP__INLINE uint4 load_word(global const char *from, uint bytes) {
    if (bytes == 16)
        return *(global const uint4 *)from;
    if (bytes == 8)
        return (uint4)(*(global const uint2 *)from, 0, 0);
    if (bytes == 4)
        return (uint4)(*(global const uint *)from);
    return (uint4)(bytes == 2 ? *(global const ushort *)from : *(global const uchar *)from);
}

COOP__INLINE void store_word(global char *to, uint bytes, uint4 word) {
    if (bytes == 16)
        *(global uint4 *)to = word;
    else if (bytes == 8)
        *(global uint2 *)to = word.lo;
    else if (bytes == 4)
        *(global uint *)to = word.x;
    else if (bytes == 2)
        *(global ushort *)to = (ushort)word.x;
    else
        *(global uchar *)to = (uchar)word.x;
}

// As x_prefetch. Of wider items, too much of what it fetched would not be kept.
COOP__INLINE void prefetch_member(moved_member own, ulong size, ulong index) {
#if PREFETCH_TILES > 0
    if (!own.is_dense || own.item_bytes > 32 || index + TILE_ITEMS > size)
        return;
    for (uint byte = get_local_id(0) * COOP_LINE_BYTES; byte < TILE_ITEMS * own.item_bytes;
         byte += GROUP_SIZE * COOP_LINE_BYTES)
        coop_prefetch(own.first + index * own.item_bytes + byte);
#endif
}
