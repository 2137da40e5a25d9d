// Part of host.c: the structures' memory, in bytes. It mirrors the headers in private/.

enum {
    LINE_BYTES = 128,
    WITNESS_OFFSET = 132, // inherited faults, then what the failed list needed: in every state
    WITNESS_BYTES = 12,

    // list_state.h
    LIST_STRIPES = 64,
    LIST_FIXED_BYTES = 512,
    LIST_STATE_BYTES = LIST_FIXED_BYTES + LIST_STRIPES * LINE_BYTES,
    LIST_FAULTS_OFFSET = 16,
    LIST_NEW_FAULTS_OFFSET = 128,
    LIST_FULL = 1,
    LIST_TIMED_OUT = 512,

    // blocks.h and arena.h
    GRAIN = 16,
    BLOCKS_ALIGNMENT = 4096,
    TRAP_BYTES = 4096,
    BLOCKS_STATUS_BYTES = 256,
    BLOCKS_LASTING_FAULTS = 0x68, // after which blocks may overlap
    TAG_SHIFT = 40,
    ARENA_HEAD_OFFSET = 264,
    ARENA_STATE_BYTES = 768,

    // heap_state.h
    HEAP_MOST_PAGES = 8192,
    HEAP_CLASSES = 64,
    HEAP_OWNERS_OFFSET = BLOCKS_STATUS_BYTES + (HEAP_CLASSES + 1) * LINE_BYTES,
    HEAP_FIXED_BYTES = HEAP_OWNERS_OFFSET + 8 * HEAP_MOST_PAGES +
        (4 + HEAP_MOST_PAGES / 16) * LINE_BYTES +
        HEAP_CLASSES * (3 * LINE_BYTES + HEAP_MOST_PAGES / 8),
    HEAP_SUMMARY_WORDS = 16,
    HEAP_IS_SLAB = 0x40000000,

    // grid_state.h
    GRID_FAULTS_OFFSET = 512,
    GRID_GROUPS_OFFSET = 516,
    GRID_PUSHED_BEFORE_OFFSET = 520,
    GRID_ROUNDS_OFFSET = 536,
    GRID_PILE_OFFSET = 552,
    GRID_DRAINING_OFFSET = 556,
    GRID_PUSHED_OFFSET = 640,
    GRID_MEETINGS_OFFSET = 768,
    GRID_MEETINGS = 32,
    GRID_MEETINGS_BYTES = GRID_MEETINGS * 256,
    GRID_SLOT_BYTES = 256, // for each group, beside a line for its flag
    GRID_DEFERRED_BYTES = 24,
    GRID_GROUP_BYTES = 128,

    // ragged_state.h
    RAGGED_STRIPES = 64,
    RAGGED_STRIPES_OFFSET = LIST_FIXED_BYTES + LINE_BYTES,
    RAGGED_LENGTHS_OFFSET = RAGGED_STRIPES_OFFSET + RAGGED_STRIPES * LINE_BYTES
};

#define MOST_BLOCK_BYTES ((1ull << 35) - GRAIN)
#define RAGGED_MOST_ITEMS (0xfffff000u - 1)

typedef struct {
    cl_ulong timeout_ticks, quiet_ticks, capacity;
    cl_uint stamp, meeting, most_groups, flags_from, longest_range, most_deferred, stage_slots;
    cl_uint padding;
} grid_shape;

typedef struct {
    cl_uint pages, page_shift, area_words, debug_kernel;
} heap_shape;

typedef struct {
    cl_uint rows, chunk_shift, stripe_chunks, first_token, own_row, padding[3];
} ragged_shape;

static cl_ulong heap_class_bytes(unsigned size_class) {
    return size_class < 4 ? GRAIN * (size_class + 1)
                          : (cl_ulong)(size_class % 4 + 5) << (size_class / 4 + 3);
}

static cl_ulong ragged_owners_offset(ragged_shape shape) {
    return RAGGED_LENGTHS_OFFSET + 4 * ((cl_ulong)shape.rows + 1);
}

static cl_ulong ragged_chunks(ragged_shape shape) {
    return shape.rows + (cl_ulong)RAGGED_STRIPES * shape.stripe_chunks;
}
