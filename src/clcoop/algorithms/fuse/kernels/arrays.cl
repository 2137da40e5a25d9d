// The arguments of a fused function's kernels, and how their chunks of CHUNK_ITEMS items move.
//
// The arrays are rows of one length. The first INNER_RANK axes run along a row, and the others from
// row to row. layout.py works that out. program.py generates
//
//     FOR_EACH_ARRAY(DO), and _INPUT, _OUTPUT, _TOTAL, _STAGED_INPUT and _STAGED_OUTPUT
//                                          DO(name, number, access)
//     name_stored, name_word, name_lanes   an item, a chunk, and the LANES items computed at once
//     call_values                          the arrays' offsets, and the scalars
//     fused_totals                         an item for each total
//     compute(values, totals of the row, inputs..., pointers to outputs and to totals' items...)

typedef struct {
    ulong length, reciprocal;
} divisor;

typedef struct {
    long row_items;
    ulong row_count;
    long lead_mask;
    divisor axes[RANK]; // nothing is divided by the last, so its place is that of ACROSS_ROW
#if TILE_WIDTH
    divisor down; // the tiles along the second axis
    ulong height; // and its length
#endif
#if HAS_LIST
    ulong most, for_each; // the items that it may have, and the rows or a row's items for each
#endif
    long strides[ARRAY_COUNT][RANK];
} array_layout;

#define ACROSS_ROW axes[RANK - 1] // the chunks or the tiles in a row

// Arrays that pass through a stage, which on a GPU lies in local memory.
#if GROUP_SIZE == 1
#define STAGE_SPACE
#else
#define STAGE_SPACE COOP_LOCAL
#endif
#define STAGE_FIELD(name, number, access)                                                          \
    name##_item name[STAGE_ITEMS] __attribute__((aligned(16)));
#if HAS_STAGE
typedef struct {
    FOR_EACH_STAGED_INPUT(STAGE_FIELD) FOR_EACH_STAGED_OUTPUT(STAGE_FIELD)
} fuse_stage;
#define DECLARE_STAGE(name) STAGE_SPACE fuse_stage name[1]
#else
typedef char fuse_stage;
#define DECLARE_STAGE(name) STAGE_SPACE fuse_stage *name = 0
#endif

#define POINTER_FIELD(name, number, access) global char *name;
#define POINTER_PARAMETER(name, number, access) , global char *name
#define POINTER_ARGUMENT(name, number, access) , name
typedef struct {
    array_layout layout;
    call_values values;
    long row_items; // these two end with a List's items
    ulong row_count;
    ulong size; // for tiles.h
    FOR_EACH_ARRAY(POINTER_FIELD)
} fuse_job;

#if HAS_LIST
#define LENGTH_PARAMETER , global const coop__length *list_length
#define LIST_SHARE (size_of(list_length, layout.most) * layout.for_each)
#else
#define LENGTH_PARAMETER
#define LIST_SHARE 0
#endif
#define ROW_ITEMS (LIST_IS_ROW ? LIST_SHARE : layout.row_items)
#define ROW_COUNT (HAS_LIST > LIST_IS_ROW ? LIST_SHARE : layout.row_count)
#define FUSE_PARAMETERS                                                                            \
    array_layout layout, call_values values LENGTH_PARAMETER FOR_EACH_ARRAY(POINTER_PARAMETER)
#define FUSE_JOB(size) {layout, values, ROW_ITEMS, ROW_COUNT, size FOR_EACH_ARRAY(POINTER_ARGUMENT)}

// ---- Finding a chunk

#if IS_SMALL
typedef uint flat_index;
#else
typedef ulong flat_index;
#endif

// Divides `*number`, and returns the remainder. Dividing is slow on any device, and the product
// with floor((2^64 - 1) / length), or with its high half, is at most one too small.
COOP__INLINE flat_index take_index(const divisor *by, flat_index *number) {
    flat_index length = (flat_index)by->length;
#if IS_SMALL
    flat_index quotient = (uint)(*number * (by->reciprocal >> 32) >> 32);
#else
    flat_index quotient = mul_hi(*number, by->reciprocal);
#endif
    flat_index rest = *number - quotient * length;
    *number = quotient + (rest >= length);
    return rest >= length ? rest - length : rest;
}

// In bytes, for the item that is `index` along the axes from `axis` to before `end`.
COOP__INLINE long offset_along(const fuse_job *job, int array, int axis, int end, ulong index) {
    if (end == axis + 1)
        return index * job->layout.strides[array][axis];
    flat_index rest = (flat_index)index;
    long offset = 0;
#pragma unroll
    for (; axis < end; axis++) {
        flat_index own = axis < end - 1 ? take_index(&job->layout.axes[axis], &rest) : rest;
        offset += own * job->layout.strides[array][axis];
    }
    return offset;
}

typedef struct {
    long rows[ARRAY_COUNT]; // the byte at which its row starts, in each array
    long first;             // its first item's index in that row, which may be negative
    long row_items;         // 0 for a chunk past the last
    STAGE_SPACE fuse_stage *stage;
    ulong slot; // its first item's index there
} chunk_place;

// The start of the row that is `index` along the axes from `axis` on.
COOP__INLINE chunk_place row_at(const fuse_job *job, int axis, ulong index) {
    chunk_place place;
#pragma unroll
    for (int array = 0; array < ARRAY_COUNT; array++)
        place.rows[array] =
            job->values.offsets[array] + offset_along(job, array, axis, RANK, index);
    place.first = place.slot = 0;
    place.row_items = job->row_items;
    place.stage = 0;
    return place;
}

COOP__INLINE bool is_in_row(const chunk_place *place, int item) {
    return (ulong)(place->first + item) < (ulong)place->row_items;
}

// Whether it has all its items, and the MARGIN more on each side that a shifted load touches.
COOP__INLINE bool is_whole(const chunk_place *place) {
    return place->first >= MARGIN && place->first + CHUNK_ITEMS + MARGIN <= place->row_items;
}

// ---- An array's access is one of these:
//
//     wide      a chunk is one word
//     shifted   it lies across two
//     narrow    its items lie anywhere
//     repeated  one item stands for the whole row
//     gathered  the chunk holds its items' offsets, to which `compute` adds the indices
//     staged    a chunk is one word of the stage
//     crossed   its items lie side by side in the stage
//     faults    an output of error bits, which are gathered in one word

#define DENSE_BYTE(name, number, item)                                                             \
    (job->name + place->rows[number] + (place->first + (item)) * (long)sizeof(name##_stored))
#define ANY_OFFSET(number, item)                                                                   \
    (place->rows[number] + offset_along(job, number, 0, INNER_RANK, place->first + (item)))

#define ITEM_wide(name, number, item) (*(global name##_stored *)DENSE_BYTE(name, number, item))
#define ITEM_shifted ITEM_wide
#define ITEM_narrow(name, number, item)                                                            \
    (*(global name##_stored *)(job->name + ANY_OFFSET(number, item)))
#define ITEM_repeated(name, number, item)                                                          \
    (*(global name##_stored *)(job->name + place->rows[number]))
#define ITEM_gathered(name, number, item) (ANY_OFFSET(number, item) - job->values.offsets[number])
#define ITEM_staged(name, number, item) place->stage->name[(uint)place->slot + (item)]
#define ITEM_crossed ITEM_staged

#define WORD_wide(name, number) (*(global name##_word *)DENSE_BYTE(name, number, 0))
#define WORD_staged(name, number) (*(STAGE_SPACE name##_word *)&ITEM_staged(name, number, 0))

#define CHUNK_FIELD(name, number, access)                                                          \
    union {                                                                                        \
        name##_word word;                                                                          \
        name##_lanes lanes[CHUNK_ITEMS / LANES];                                                   \
        name##_item items[CHUNK_ITEMS];                                                            \
    } name;
typedef struct {
    FOR_EACH_INPUT(CHUNK_FIELD) FOR_EACH_OUTPUT(CHUNK_FIELD) FOR_EACH_TOTAL(CHUNK_FIELD)
} held_chunk;

// ---- Loading

// Sixteen bytes from any address, by two aligned loads. The next work-item's first is this one's
// second, so the cache serves half of them.
COOP__INLINE uint4 load_shifted(global const char *first) {
    uint shift = (uint)(size_t)first % 16;
    global const uint4 *words = (global const uint4 *)(first - shift);
    uint4 low = words[0], high = words[1];
    uint2 after = shift & 8 ? high.zw : high.xy;
    low = shift & 8 ? (uint4)(low.zw, high.xy) : low;
    low = shift & 4 ? (uint4)(low.yzw, after.x) : low;
    uint4 next = (uint4)(low.yzw, shift & 4 ? after.y : after.x);
    uint bits = shift % 4 * 8;
    return low >> bits | next << 1 << (31 - bits); // a shift by 32 would be one by 0
}

#define LOAD_WHOLE(name, number, access) LOAD_##access(name, number, access);
#define LOAD_WORD(name, number, access) chunk->name.word = WORD_##access(name, number)
#define LOAD_ITEMS(name, number, access)                                                           \
    FOR_EACH_ITEM (item)                                                                           \
    chunk->name.items[item] = ITEM_##access(name, number, item)
#define LOAD_shifted(name, number, access)                                                         \
    chunk->name.word = load_shifted(DENSE_BYTE(name, number, 0))
#define LOAD_wide LOAD_WORD
#define LOAD_staged LOAD_WORD
#define LOAD_narrow LOAD_ITEMS
#define LOAD_repeated LOAD_ITEMS
#define LOAD_gathered LOAD_ITEMS
#if GROUP_SIZE == 1
#define LOAD_crossed(name, number, access) LOAD_WORD(name, number, staged)
#else
#define LOAD_crossed LOAD_ITEMS
#endif

COOP__INLINE void load_whole(const fuse_job *job, const chunk_place *place, held_chunk *chunk) {
    FOR_EACH_INPUT(LOAD_WHOLE);
}

// Missing items are zeros, on which no operation traps.
#define LOAD_ITEM(name, number, access)                                                            \
    chunk->name.items[item] =                                                                      \
        is_in_row(place, item) ? ITEM_##access(name, number, item) : (name##_item)0;

COOP__INLINE void load_part(const fuse_job *job, const chunk_place *place, held_chunk *chunk) {
    FOR_EACH_ITEM (item) {
        FOR_EACH_INPUT(LOAD_ITEM);
    }
}

// ---- Computing

#define PASS_INPUT(name, number, access) , FROM_##access(name, number) chunk->name.lanes[part]
#define FROM_gathered(name, number) job->name + job->values.offsets[number] +
#define FROM_wide(name, number)
#define FROM_shifted FROM_wide
#define FROM_narrow FROM_wide
#define FROM_repeated FROM_wide
#define FROM_staged FROM_wide
#define FROM_crossed FROM_wide
#define PASS_RESULT(name, number, access) , &chunk->name.lanes[part]

// `known` has the totals of its row, in a kernel that holds rows.
COOP__INLINE void compute_chunk(const fuse_job *job, const fused_totals *known, held_chunk *chunk) {
#pragma unroll
    for (int part = 0; part < CHUNK_ITEMS / LANES; part++)
        compute(&job->values, known FOR_EACH_INPUT(PASS_INPUT) FOR_EACH_OUTPUT(PASS_RESULT)
                                  FOR_EACH_TOTAL(PASS_RESULT));
}

// ---- Storing

#define PUT_ITEM(name, number, access) ITEM_##access(name, number, item) = chunk->name.items[item]
#define PUT_wide PUT_ITEM
#define PUT_narrow PUT_ITEM
#define PUT_staged PUT_ITEM
#define PUT_repeated(name, number, access)                                                         \
    if (place->first + item == 0)                                                                  \
    PUT_ITEM(name, number, access)
#define PUT_faults(name, number, access)                                                           \
    if (chunk->name.items[item])                                                                   \
    atomic_or((global uint *)(job->name + place->rows[number]), chunk->name.items[item])

#define STORE_WHOLE(name, number, access) STORE_##access(name, number, access);
#define STORE_WORD(name, number, access) WORD_##access(name, number) = chunk->name.word
#define STORE_ITEMS(name, number, access)                                                          \
    FOR_EACH_ITEM (item)                                                                           \
    PUT_##access(name, number, access)
#define STORE_wide STORE_WORD
#define STORE_staged STORE_WORD
#define STORE_narrow STORE_ITEMS
#define STORE_repeated STORE_ITEMS
#define STORE_faults STORE_ITEMS

COOP__INLINE void store_whole(const fuse_job *job, const chunk_place *place,
                              const held_chunk *chunk) {
    FOR_EACH_OUTPUT(STORE_WHOLE);
}

#define STORE_ITEM(name, number, access) PUT_##access(name, number, access);

COOP__INLINE
void store_part(const fuse_job *job, const chunk_place *place, const held_chunk *chunk) {
    FOR_EACH_ITEM (item) {
        if (is_in_row(place, item)) {
            FOR_EACH_OUTPUT(STORE_ITEM);
        }
    }
}
