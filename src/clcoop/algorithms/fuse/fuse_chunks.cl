// The arguments of a fused function's kernels, and how their chunks of items move.
//
// The arrays are rows of one length, cut into chunks of CHUNK_ITEMS. Each row is cut so that its
// chunks start on a word of one array, the anchor, so the first and the last may be partly empty.
// layout.py works that out. program.py generates
//
//     FOR_EACH_INPUT(DO), FOR_EACH_OUTPUT(DO), FOR_EACH_TOTAL(DO)   DO(name, number, access)
//     name_stored, name_word, name_lanes   an item, a chunk, and the LANES items computed at once
//     call_values                          the arrays' offsets, and the scalars
//     compute(values, inputs..., pointers to results...)

#define FOR_EACH_RESULT(DO) FOR_EACH_OUTPUT(DO) FOR_EACH_TOTAL(DO)
#define FOR_EACH_ARRAY(DO) FOR_EACH_INPUT(DO) FOR_EACH_RESULT(DO)
#define FOR_EACH_ITEM(item) _Pragma("unroll") for (int item = 0; item < CHUNK_ITEMS; item++)

// Axis 0 runs along the rows. Its length counts chunks, and its strides are from item to item.
typedef struct {
    long row_items, lead_mask;
    ulong chunk_count;
    ulong lengths[RANK], reciprocals[RANK];
    long strides[ARRAY_COUNT][RANK];
} chunked_arrays;

#define POINTER_FIELD(name, number, access) global char *name;
#define POINTER_PARAMETER(name, number, access) , global char *name
#define POINTER_ARGUMENT(name, number, access) , name
typedef struct {
    chunked_arrays arrays;
    ulong size; // in items, with those that chunks lack
    call_values values;
    FOR_EACH_ARRAY(POINTER_FIELD)
} fuse_job;

#define COOP__PASS_PARAMETERS                                                                      \
    chunked_arrays arrays, call_values values FOR_EACH_ARRAY(POINTER_PARAMETER)
#define COOP__PASS_JOB                                                                             \
    {arrays, arrays.chunk_count * CHUNK_ITEMS, values FOR_EACH_ARRAY(POINTER_ARGUMENT)}

// ---- Finding a chunk

typedef struct {
    long rows[ARRAY_COUNT]; // the byte at which its row starts, in each array
    long first;             // its first item's index in that row, which may be negative
    long row_items;         // 0 for a chunk past the last
} chunk_place;

// Divides `*number` by an axis's length, and returns the remainder. Dividing is slow on any device,
// and the product with floor((2^64 - 1) / length) is at most one too small.
COOP__INLINE ulong take_index(const chunked_arrays *arrays, int axis, ulong *number) {
    ulong length = arrays->lengths[axis];
    ulong quotient = mul_hi(*number, arrays->reciprocals[axis]);
    ulong rest = *number - quotient * length;
    *number = quotient + (rest >= length);
    return rest >= length ? rest - length : rest;
}

COOP__INLINE chunk_place locate(const fuse_job *job, ulong chunk) {
    const chunked_arrays *arrays = &job->arrays;
    chunk_place place;
    place.row_items = chunk < arrays->chunk_count ? arrays->row_items : 0;
    ulong in_row = RANK > 1 ? take_index(arrays, 0, &chunk) : chunk;
#pragma unroll
    for (int array = 0; array < ARRAY_COUNT; array++)
        place.rows[array] = job->values.offsets[array];
#pragma unroll
    for (int axis = 1; axis < RANK; axis++) {
        long index = axis < RANK - 1 ? take_index(arrays, axis, &chunk) : chunk;
#pragma unroll
        for (int array = 0; array < ARRAY_COUNT; array++)
            place.rows[array] += index * arrays->strides[array][axis];
    }
    long lead = (ulong)place.rows[ANCHOR] / ANCHOR_ITEM_BYTES & arrays->lead_mask;
    place.first = in_row * CHUNK_ITEMS - lead;
    return place;
}

COOP__INLINE bool has_item(const chunk_place *place, int item) {
    return (ulong)(place->first + item) < (ulong)place->row_items;
}

// Whether it has all its items, and the MARGIN more on each side that a shifted load touches.
COOP__INLINE bool is_whole(const chunk_place *place) {
    return place->first >= MARGIN && place->first + CHUNK_ITEMS + MARGIN <= place->row_items;
}

// An array's access is one of these four.
#define STRIDE_wide(name, number) (long)sizeof(name##_stored)    // a chunk is one word
#define STRIDE_shifted(name, number) (long)sizeof(name##_stored) // it lies across two
#define STRIDE_narrow(name, number) job->arrays.strides[number][0]
#define STRIDE_repeated(name, number) 0 // it is broadcast along the row

#define BYTE_OF(name, number, access, item)                                                        \
    (job->name + place->rows[number] + (place->first + (item)) * STRIDE_##access(name, number))
#define ITEM_OF(name, number, access, item)                                                        \
    (*(global name##_stored *)BYTE_OF(name, number, access, item))

// ---- Moving it

#define CHUNK_FIELD(name, number, access)                                                          \
    union {                                                                                        \
        name##_word word;                                                                          \
        name##_lanes lanes[CHUNK_ITEMS / LANES];                                                   \
        name##_item items[CHUNK_ITEMS];                                                            \
    } name;
typedef struct {
    FOR_EACH_ARRAY(CHUNK_FIELD)
} held_chunk;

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

#define LOAD_WHOLE(name, number, access) LOAD_##access(name, number);
#define LOAD_wide(name, number)                                                                    \
    chunk->name.word = *(global const name##_word *)BYTE_OF(name, number, wide, 0)
#define LOAD_shifted(name, number)                                                                 \
    chunk->name.word = load_shifted(BYTE_OF(name, number, shifted, 0))
#define LOAD_narrow(name, number)                                                                  \
    FOR_EACH_ITEM (item)                                                                           \
    chunk->name.items[item] = ITEM_OF(name, number, narrow, item)
#define LOAD_repeated(name, number)                                                                \
    FOR_EACH_ITEM (item)                                                                           \
    chunk->name.items[item] = ITEM_OF(name, number, repeated, 0)

COOP__INLINE void load_whole(const fuse_job *job, const chunk_place *place, held_chunk *chunk) {
    FOR_EACH_INPUT(LOAD_WHOLE);
}

// Missing items are zeros, on which no operation traps.
#define LOAD_ITEM(name, number, access)                                                            \
    chunk->name.items[item] =                                                                      \
        has_item(place, item) ? ITEM_OF(name, number, access, item) : (name##_item)0;

COOP__INLINE void load_part(const fuse_job *job, const chunk_place *place, held_chunk *chunk) {
    FOR_EACH_ITEM (item) {
        FOR_EACH_INPUT(LOAD_ITEM);
    }
}

#define STORE_WHOLE(name, number, access) STORE_##access(name, number);
#define STORE_wide(name, number)                                                                   \
    *(global name##_word *)BYTE_OF(name, number, wide, 0) = chunk->name.word
#define STORE_narrow(name, number)                                                                 \
    FOR_EACH_ITEM (item)                                                                           \
    ITEM_OF(name, number, narrow, item) = chunk->name.items[item]

COOP__INLINE void store_whole(const fuse_job *job, const chunk_place *place,
                              const held_chunk *chunk) {
    FOR_EACH_OUTPUT(STORE_WHOLE);
}

#define STORE_ITEM(name, number, access)                                                           \
    ITEM_OF(name, number, access, item) = chunk->name.items[item];

COOP__INLINE
void store_part(const fuse_job *job, const chunk_place *place, const held_chunk *chunk) {
    FOR_EACH_ITEM (item) {
        if (has_item(place, item)) {
            FOR_EACH_OUTPUT(STORE_ITEM);
        }
    }
}
