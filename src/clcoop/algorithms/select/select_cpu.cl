// A tile of select for one work-item. The first reading notes a bit for each kept item, without a
// branch. The second fetches just those items from the cache.

typedef struct {
    char unused;
} keep_scratch;

#define BLOCK_ITEMS 64u

typedef struct {
    ulong kept[(TILE_ITEMS + BLOCK_ITEMS - 1) / BLOCK_ITEMS];
    uint in_whole_tile;
} keep_held;

// Multiplying eight bytes of 0 or 1 by this gathers them in the top byte, the first lowest.
#ifdef __ENDIAN_LITTLE__
#define BYTES_TO_BITS 0x0102040810204080UL
#else
#define BYTES_TO_BITS 0x8040201008040201UL
#endif

// A bit for each kept item. Compilers vectorise a loop best if it stores whole bytes.
COOP__INLINE ulong test_block(const keep_job *job, ulong first, uint length, bool is_inner) {
    union {
        ulong words[BLOCK_ITEMS / 8];
        uchar bytes[BLOCK_ITEMS];
    } flags = {{0}};
    index_checks checks = {is_inner, false};
    for (uint place = 0; place < length; place++)
        flags.bytes[place] = is_kept(job, first + place, &checks);
    report_outside(job, &checks);
    ulong kept = 0;
#pragma unroll
    for (uint word = 0; word < BLOCK_ITEMS / 8; word++)
        kept |= flags.words[word] * BYTES_TO_BITS >> 56 << 8 * word;
    return kept;
}

COOP__INLINE uint lowest_bit(ulong bits) {
    return 63 - (uint)clz(bits & -bits);
}

COOP__INLINE op_value keep_read_tile(const keep_job *job, COOP_LOCAL keep_scratch *scratch,
                                     ulong tile, keep_held *held) {
    uint length = tile_length(job->size, tile);
    uint total = 0;
    for (uint start = 0; start < length; start += BLOCK_ITEMS) {
        ulong first = tile * TILE_ITEMS + start;
        // Away from the ends, the loop has a constant length, and neighbours need no check.
        uint left = min(length - start, BLOCK_ITEMS);
        bool is_inner = left == BLOCK_ITEMS && first >= NEAR_ITEMS &&
                        first + BLOCK_ITEMS + NEAR_ITEMS <= job->size;
        ulong kept = is_inner ? test_block(job, first, BLOCK_ITEMS, true)
                              : test_block(job, first, left, false);
        held->kept[start / BLOCK_ITEMS] = kept;
        total += (uint)popcount(kept);
    }
    held->in_whole_tile = total;
    return total;
}

COOP__INLINE void keep_stage_tile(COOP_LOCAL keep_scratch *scratch, const keep_held *held) {
}

COOP__INLINE void write_item(const keep_job *job, global out_stored *to, ulong index) {
#if GIVES_INDICES
    *to = index;
#elif SHUFFLES_ITEMS // in the same type as shuffle_block, so that the two stay in order
    *(global uint *)to = *(global const uint *)x_at(&job->x, index);
#else
    *to = *x_at(&job->x, index);
#endif
}

#if SHUFFLES_ITEMS || HAS_MOVES // for dense, aligned items of four bytes

// For each byte of kept bits, the places of those bits in order, one to a hexadecimal digit.
constant uint kept_orders[256] = {KEPT_ORDERS};

// Closes up a whole block eight items at a time. It writes up to eight more than it keeps.
COOP__INLINE void shuffle_block(global uint *out, global const uint *items, ulong kept) {
#pragma unroll
    for (uint eighth = 0; eighth < BLOCK_ITEMS / 8; eighth++) {
        uint bits = kept >> 8 * eighth & 255;
        uint8 order = (uint8)kept_orders[bits] >> (uint8)(0, 4, 8, 12, 16, 20, 24, 28) & 7;
        vstore8(shuffle(vload8(eighth, items), order), 0, out);
        out += popcount(bits);
    }
}

#endif

#if HAS_MOVES

// Writes the first `left` kept items of one member's tile.
COOP__INLINE void move_member(moved_member own, const keep_held *held, ulong tile,
                              ulong before_tile, uint left) {
    global const char *items = own.first + (long)tile * TILE_ITEMS * own.stride;
    global char *out = own.out + before_tile * own.item_bytes;
    bool can_shuffle = own.is_dense && own.item_bytes == 4 && own.word_bytes == 4;
    for (uint block = 0; left > 0; block++, items += BLOCK_ITEMS * own.stride) {
        ulong kept = held->kept[block];
        uint count = min((uint)popcount(kept), left);
        left -= count;
        if (can_shuffle && count >= 8 && left >= 8) { // as in keep_write_tile
            shuffle_block((global uint *)out, (global const uint *)items, kept);
            out += count * own.item_bytes;
            continue;
        }
        for (; count > 0; count--, kept &= kept - 1, out += own.item_bytes) {
            global const char *item = items + lowest_bit(kept) * own.stride;
            for (uint byte = 0; byte < own.item_bytes; byte += own.word_bytes)
                store_word(out + byte, own.word_bytes, load_word(item + byte, own.word_bytes));
        }
    }
}

#define MOVE_MEMBER(name, item_bytes, word_bytes, is_dense)                                        \
    move_member(job->name, held, tile, before_tile, left);

#endif

COOP__INLINE void keep_write_tile(const keep_job *job, COOP_LOCAL keep_scratch *scratch, ulong tile,
                                  const keep_held *held, op_value before_tile) {
    uint left = account_for_tile(job, tile, before_tile, held->in_whole_tile);
#if HAS_MOVES
    FOR_EACH_MOVE(MOVE_MEMBER)
#else
    global out_stored *out = out_at(&job->out, before_tile);
    for (uint block = 0; left > 0; block++) {
        ulong kept = held->kept[block];
        ulong first = tile * TILE_ITEMS + block * BLOCK_ITEMS;
        uint count = min((uint)popcount(kept), left);
        left -= count;
#if SHUFFLES_ITEMS
        if (count >= 8 && left >= 8) { // so this tile's later items overwrite the excess
            shuffle_block((global uint *)out, (global const uint *)x_at(&job->x, first), kept);
            out += count;
            continue;
        }
#endif
        for (; count > 0; count--, kept &= kept - 1)
            write_item(job, out++, first + lowest_bit(kept));
    }
#endif
}
