// A tile of select on a GPU. The kept items close up in local memory, and leave it in whole lines.
// For large items, indices and the members of moves.cl, only their places in the tile are staged.

#define COOP_GROUP_NAME kept_counts
#define COOP_GROUP_TYPE uint
#define COOP_GROUP_OP(a, b) ((a) + (b))
#define COOP_GROUP_IDENTITY 0u
#include <clcoop/group.h>

#if STAGES_ITEMS
typedef x_stored staged_item;
#else
typedef ushort staged_item;
#endif

typedef struct {
    staged_item staged[TILE_ITEMS];
    kept_counts_scratch counts;
} keep_scratch;

// Several rows' counts share a word, so that one scan of the wave serves them all.
#define COUNT_BITS (CHUNK_ITEMS * COOP_MAX_LANES < 256 ? 8 : 16)
#define ROWS_IN_WORD (32 / COUNT_BITS)
#define COUNT_WORDS ((TILE_ROWS + ROWS_IN_WORD - 1) / ROWS_IN_WORD)

typedef struct {
#if STAGES_ITEMS
    x_chunk chunks[TILE_ROWS];
#endif
    uint kept;                     // a bit for each of this work-item's items, at most 32
    uint before_lane[COUNT_WORDS]; // in each row, how many the lower lanes keep
    uint in_row[COUNT_WORDS];      // and how many all lanes do
    uint before_wave, in_whole_tile;
} keep_held;

// A bit for each item of the chunk that is kept.
COOP__INLINE uint test_chunk(const keep_job *job, const x_chunk *chunk, ulong first,
                             index_checks *checks) {
    uint kept = 0;
#if mask_IS_CHUNKED
    mask_chunk mask = mask_load_chunk(&job->mask, first);
#endif
    FOR_EACH_ITEM (item) {
#if mask_IS_CHUNKED
        bool keep = mask.items[item] != 0;
#elif HAS_MASK
        bool keep = is_kept(job, first + item, checks);
#else
        bool keep = keep_holds(chunk->items[item], first + item, &job->args, checks);
#endif
        kept |= (uint)keep << item;
    }
    return kept;
}

COOP__INLINE void load_whole_tile(const keep_job *job, tile_share share, keep_held *held,
                                  index_checks *checks) {
    FOR_EACH_ROW (row) {
        ulong first = share.first + STEP_TO(row, 0);
        x_chunk chunk = x_load_chunk(&job->x, first);
        held->kept |= test_chunk(job, &chunk, first, checks) << row * CHUNK_ITEMS;
#if STAGES_ITEMS
        held->chunks[row] = chunk;
#endif
    }
}

// Places past the end hold zeros, and are not kept.
COOP__INLINE void load_last_tile(const keep_job *job, tile_share share, keep_held *held,
                                 index_checks *checks) {
    FOR_EACH_ROW (row) {
#if STAGES_ITEMS
        held->chunks[row] = (x_chunk){{0}};
#endif
        FOR_EACH_ITEM (item) {
            ulong index = share.first + STEP_TO(row, item);
            if (!has_item(share, row, item))
                continue;
            held->kept |= (uint)is_kept(job, index, checks) << (row * CHUNK_ITEMS + item);
#if STAGES_ITEMS
            held->chunks[row].items[item] = *x_at(&job->x, index);
#endif
        }
    }
}

COOP__INLINE uint kept_in_chunk(uint kept, uint row) {
    return kept >> row * CHUNK_ITEMS & (1u << CHUNK_ITEMS) - 1;
}

COOP__INLINE uint count_in_row(const uint *words, uint row) {
    return words[row / ROWS_IN_WORD] >> row % ROWS_IN_WORD * COUNT_BITS & (1u << COUNT_BITS) - 1;
}

COOP__INLINE op_value keep_read_tile(const keep_job *job, COOP_LOCAL keep_scratch *scratch,
                                     ulong tile, keep_held *held) {
    tile_share share = share_of(job->size, tile);
    held->kept = 0;
    index_checks checks = {false, false};
    if (share.is_whole)
        load_whole_tile(job, share, held, &checks);
    else
        load_last_tile(job, share, held, &checks);
    report_outside(job, &checks);

    uint counts[COUNT_WORDS] = {0};
    FOR_EACH_ROW (row)
        counts[row / ROWS_IN_WORD] |= popcount(kept_in_chunk(held->kept, row))
                                      << row % ROWS_IN_WORD * COUNT_BITS;
#pragma unroll
    for (uint word = 0; word < COUNT_WORDS; word++) {
        kept_counts_prefix lanes = kept_counts_wave_scan(counts[word]);
        held->before_lane[word] = lanes.inclusive - counts[word];
        held->in_row[word] = lanes.total;
    }
    kept_counts_prefix group = kept_counts_scan(&scratch->counts, popcount(held->kept));
    held->before_wave = kept_counts_wave_broadcast(group.exclusive, 0);
    held->in_whole_tile = group.total;
    return group.total;
}

// A barrier must follow before keep_write_tile.
COOP__INLINE void keep_stage_tile(COOP_LOCAL keep_scratch *scratch, const keep_held *held) {
    uint before_row = held->before_wave;
    FOR_EACH_ROW (row) {
        COOP_LOCAL staged_item *slot =
            scratch->staged + before_row + count_in_row(held->before_lane, row);
        FOR_EACH_ITEM (item) {
            if (held->kept >> (row * CHUNK_ITEMS + item) & 1)
#if STAGES_ITEMS
                *slot++ = held->chunks[row].items[item];
#else
                *slot++ = own_place() + STEP_TO(row, item);
#endif
        }
        before_row += count_in_row(held->in_row, row);
    }
}

COOP__INLINE void write_staged(const keep_job *job, COOP_LOCAL keep_scratch *scratch, ulong first,
                               global out_stored *out, uint count) {
#if STAGES_ITEMS || GIVES_INDICES
#pragma unroll 4
    for (uint slot = out_first_place_to_store(out); slot < count; slot += GROUP_SIZE)
#if STAGES_ITEMS
        out[slot] = scratch->staged[slot];
#else
        out[slot] = first + scratch->staged[slot];
#endif
#else // work-items share each large item word by word, so that loads and stores are coalesced
    const uint item_words = sizeof(x_stored) / sizeof(ITEM_WORD);
#pragma unroll 4
    for (uint word = get_local_id(0); word < count * item_words; word += GROUP_SIZE) {
        global const x_stored *item = x_at(&job->x, first + scratch->staged[word / item_words]);
        ((global ITEM_WORD *)out)[word] = ((global const ITEM_WORD *)item)[word % item_words];
    }
#endif
}

#if HAS_MOVES

#define MOVE_DEPTH 4 // loads in flight for each work-item

// Work-items take the words of the kept items in turn. So stores are coalesced, and loads as far as
// the kept items are neighbours. The turns are rotated as in _first_place_to_store.
COOP__INLINE void move_member(moved_member own, COOP_LOCAL const staged_item *places, ulong tile,
                              ulong before_tile, uint count) {
    uint item_words = own.item_bytes / own.word_bytes, words = count * item_words;
    global const char *items = own.first + (long)tile * TILE_ITEMS * own.stride;
    global char *out = own.out + before_tile * own.item_bytes;
    uint misalignment = (uint)(size_t)out / own.word_bytes % ALIGNED_ITEMS;
    for (uint start = ((uint)get_local_id(0) - misalignment) % GROUP_SIZE; start < words;
         start += MOVE_DEPTH * GROUP_SIZE) {
        uint4 loaded[MOVE_DEPTH];
#pragma unroll
        for (uint turn = 0; turn < MOVE_DEPTH; turn++) {
            uint word = min(start + turn * GROUP_SIZE, words - 1);
            global const char *item = items + places[word / item_words] * own.stride;
            loaded[turn] = load_word(item + word % item_words * own.word_bytes, own.word_bytes);
        }
#pragma unroll
        for (uint turn = 0; turn < MOVE_DEPTH; turn++) {
            uint word = start + turn * GROUP_SIZE;
            if (word < words)
                store_word(out + word * own.word_bytes, own.word_bytes, loaded[turn]);
        }
    }
}

#define MOVE_MEMBER(name, item_bytes, word_bytes, is_dense)                                        \
    move_member(job->name, scratch->staged, tile, before_tile, count);

#endif

COOP__INLINE void keep_write_tile(const keep_job *job, COOP_LOCAL keep_scratch *scratch, ulong tile,
                                  const keep_held *held, op_value before_tile) {
    uint count = account_for_tile(job, tile, before_tile, held->in_whole_tile);
#if HAS_MOVES
    FOR_EACH_MOVE(MOVE_MEMBER)
#else
    write_staged(job, scratch, tile * TILE_ITEMS, out_at(&job->out, before_tile), count);
#endif
}
