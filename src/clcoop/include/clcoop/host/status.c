// Part of host.c: reads a structure's state, and names the likeliest first cause of a failure.

typedef struct {
    cl_uint bit;
    const char *cause;
} misuse;

static coop_host_result check_misuses(coop_host *host, cl_uint faults, const misuse *misuses,
                                      size_t count) {
    for (size_t place = 0; place < count; place++)
        if (faults & misuses[place].bit)
            return fail(host, COOP_HOST_DEVICE_ERROR, "%s", misuses[place].cause);
    return COOP_HOST_OK;
}

static coop_host_result too_small(coop_host_structure *structure, cl_ulong needed) {
    structure->host->needed = needed;
    return fail(structure->host, COOP_HOST_CAPACITY_ERROR,
                "this %s has room for %llu %s, and ran out: give it %llu",
                kind_names[structure->kind], AS_LLU(structure->capacity),
                structure->item_bytes ? "items" : "bytes", AS_LLU(needed));
}

// For the faults of a list, which pass to whatever a launch that reads it fills.
static coop_host_result check_inherited(coop_host_structure *structure, cl_uint faults,
                                        cl_ulong needed) {
    coop_host *host = structure->host;
    const char *kind = kind_names[structure->kind];
    if (faults & LIST_TIMED_OUT)
        return fail(host, COOP_HOST_SYNC_TIMEOUT,
                    "this %s is incomplete: its kernel's grid could not synchronise", kind);
    if (faults && needed) {
        host->needed = needed;
        return fail(host, COOP_HOST_CAPACITY_ERROR,
                    "this %s is incomplete: its kernel used a list or worklist that had"
                    " overflowed, and that needed a capacity of %llu",
                    kind, AS_LLU(needed));
    }
    if (faults)
        return fail(host, COOP_HOST_DEVICE_ERROR,
                    "this %s may be wrong: its kernel used a list or grid that had failed", kind);
    return COOP_HOST_OK;
}

static coop_host_result check_witness(coop_host_structure *structure, const unsigned char *state) {
    return check_inherited(structure, uint_at(state, WITNESS_OFFSET),
                           ulong_at(state, WITNESS_OFFSET + 4));
}

// ---- Lists

static coop_host_result list_status(coop_host_structure *list, cl_ulong *count) {
    static const misuse misuses[] = {
        {4, "a kernel called coop_reserve with a negative count, or one of 2^32 or more"},
        {16, "a counter of this list ran out of bits: push or pop less in one launch"},
        {8, "one launch both popped from this list and pushed to it: use two lists"},
        {32, "staged pushes were lost: the whole group must reach coop_stage_flush"}};
    static const misuse bad_index = {2, "a kernel used an index outside this list, or outside the"
                                        " slots that it had reserved"};
    unsigned char state[LIST_NEW_FAULTS_OFFSET + 4];
    TRY(download(list->host, state, list->state, 0, sizeof state));
    cl_uint faults = uint_at(state, LIST_FAULTS_OFFSET) | uint_at(state, LIST_NEW_FAULTS_OFFSET);
    cl_ulong inherited_needed = ulong_at(state, 8);
    *count = ulong_at(state, 0);
    TRY(check_misuses(list->host, faults, misuses, COUNT_OF(misuses)));
    if (faults & LIST_TIMED_OUT || inherited_needed)
        TRY(check_inherited(list, faults, inherited_needed));
    if (faults & LIST_FULL)
        return too_small(list, *count);
    TRY(check_misuses(list->host, faults, &bad_index, 1));
    return check_inherited(list, faults, 0);
}

// ---- Arenas and heaps

// Reads the first `size` bytes of the state, and clears those that record failures.
static coop_host_result take_failures(coop_host_structure *blocks, unsigned char *state,
                                      size_t size, size_t failure_bytes) {
    TRY(download(blocks->host, state, blocks->state, 0, size));
    return zero(blocks->host, blocks->state, 0, failure_bytes);
}

// Each failure is given only once, so the message names them all. `needed` is 0 unless the room
// ran out.
static coop_host_result judge_blocks(coop_host_structure *blocks, const unsigned char *state,
                                     cl_ulong needed) {
    static const misuse misuses[] = {
        {8, "a kernel has overwritten the heap's bookkeeping: clear the heap"},
        {32, "one launch used both forms of an arena, so its blocks overlap: clear the arena"},
        {64, "work-items made different calls of coop_arena_alloc_uniform, so blocks may overlap:"
             " clear the arena"},
        {1, "a kernel used a coop_ref that belongs elsewhere, or has lost some of its 64 bits"},
        {2, "coop_free was given a block that is not live. That call did nothing"},
        {16, "align must be a power of two"}};
    coop_host_result result = check_witness(blocks, state);
    if (result == COOP_HOST_OK && needed)
        result = too_small(blocks, needed);
    cl_uint faults = uint_at(state, 0) | blocks->lasting_faults;
    blocks->lasting_faults = faults & BLOCKS_LASTING_FAULTS;
    for (size_t place = 0; place < COUNT_OF(misuses); place++) {
        if (!(faults & misuses[place].bit))
            continue;
        char others[1024] = "";
        if (result != COOP_HOST_OK)
            snprintf(others, sizeof others, ". Also, %.1000s", blocks->host->message);
        result = fail(blocks->host, COOP_HOST_DEVICE_ERROR, "%s%s", misuses[place].cause, others);
    }
    return result;
}

static coop_host_result arena_status(coop_host_structure *arena, cl_ulong *used) {
    unsigned char state[ARENA_HEAD_OFFSET + 8];
    TRY(take_failures(arena, state, sizeof state, ARENA_HEAD_OFFSET));
    *used = GRAIN * ulong_at(state, ARENA_HEAD_OFFSET);
    cl_ulong needed = least(ulong_at(state, BLOCKS_STATUS_BYTES), UINT64_MAX / GRAIN);
    return judge_blocks(arena, state, GRAIN * needed);
}

static coop_host_result judge_heap(coop_host_structure *heap, unsigned char *state, size_t size,
                                   cl_ulong *used) {
    TRY(take_failures(heap, state, size, HEAP_OWNERS_OFFSET));
    cl_ulong page_bytes = 1ull << heap->heap.page_shift, refused = 0;
    const size_t rows = HEAP_MOST_PAGES / 32;
    *used = 0;
    for (size_t page = 0; page < heap->heap.pages; page++) {
        cl_uint owner = uint_at(state, HEAP_OWNERS_OFFSET + 4 * (page % rows * 32 + page / rows));
        cl_uint slots = uint_at(state, HEAP_OWNERS_OFFSET + 4 * (HEAP_MOST_PAGES + page));
        *used += owner & HEAP_IS_SLAB ? slots * heap_class_bytes(owner % HEAP_CLASSES)
                                      : (owner & 0xffff) * page_bytes;
    }
    for (unsigned size_class = 0; size_class <= HEAP_CLASSES; size_class++) {
        cl_ulong unit = size_class < HEAP_CLASSES ? heap_class_bytes(size_class) : page_bytes;
        cl_ulong count = ulong_at(state, BLOCKS_STATUS_BYTES + size_class * LINE_BYTES);
        refused += least(count, MOST_BLOCK_BYTES) * unit;
    }
    // A larger heap has larger pages, and rounding to those can double a block.
    return judge_blocks(heap, state, refused ? most(2 * (heap->capacity + refused), 1 << 16) : 0);
}

static coop_host_result heap_status(coop_host_structure *heap, cl_ulong *used) {
    size_t size = HEAP_OWNERS_OFFSET + 8 * HEAP_MOST_PAGES;
    unsigned char *state = malloc(size);
    coop_host_result result =
        state ? judge_heap(heap, state, size, used) : out_of_memory(heap->host);
    free(state);
    return result;
}

// ---- Ragged rows

static coop_host_result judge_rows(coop_host_structure *ragged, const unsigned char *state,
                                   cl_ulong *total) {
    enum { OPEN_ROW = 4 };
    static const misuse misuses[] = {
        {1, "a kernel used a row that these ragged rows do not have"},
        {2, "two work-items of one launch used one row: give each row to one work-item"},
        {OPEN_ROW, "a row was left open: each COOP_ROW_OPEN needs its coop_row_close"},
        {8, "a kernel called coop_row_push after coop_row_close"}};
    cl_uint faults = uint_at(state, LIST_FIXED_BYTES);
    *total = 0;
    for (size_t row = 0; row < ragged->ragged.rows; row++) {
        cl_uint length = uint_at(state, RAGGED_LENGTHS_OFFSET + 4 * row);
        faults |= length == UINT32_MAX ? OPEN_ROW : 0;
        *total += length;
    }
    TRY(check_misuses(ragged->host, faults, misuses, COUNT_OF(misuses)));
    TRY(check_witness(ragged, state));
    return *total > ragged->capacity ? too_small(ragged, *total) : COOP_HOST_OK;
}

// The caller frees `*state`, which holds the first `size` bytes.
static coop_host_result read_rows(coop_host_structure *ragged, cl_ulong size, unsigned char **state,
                                  cl_ulong *total) {
    if (!(*state = malloc(size)))
        return out_of_memory(ragged->host);
    TRY(download(ragged->host, *state, ragged->state, 0, size));
    return judge_rows(ragged, *state, total);
}

static coop_host_result ragged_status(coop_host_structure *ragged, cl_ulong *total) {
    unsigned char *state;
    coop_host_result result =
        read_rows(ragged, ragged_owners_offset(ragged->ragged), &state, total);
    free(state);
    return result;
}

// ---- Grids and worklists

typedef struct {
    cl_uint groups, pile;
    cl_ulong pushed, waiting; // ever to that pile, and since its turn began
} grid_report;

static coop_host_result read_grid(coop_host_structure *grid, grid_report *report) {
    enum { GAVE_UP = 1 | 2, LEFT_DRAIN = 64, INHERITED = 128 };
    static const misuse misuses[] = {
        {4 | 8, "begin the kernel with `if (!coop_grid_join(name)) return;`, and join only there"},
        {32, "coop_worklist_get was given an index that is not below coop_worklist_size"}};
    static const misuse left = {LEFT_DRAIN, "a kernel left a drain by `return`, and lost items"};
    unsigned char state[GRID_PUSHED_OFFSET + 16];
    TRY(download(grid->host, state, grid->state, 0, sizeof state));
    cl_uint faults = uint_at(state, GRID_FAULTS_OFFSET),
            pile = uint_at(state, GRID_PILE_OFFSET) & 1;
    cl_ulong pushed = ulong_at(state, GRID_PUSHED_OFFSET + 8 * pile);
    cl_ulong waiting = pushed - ulong_at(state, GRID_PUSHED_BEFORE_OFFSET + 8 * pile);
    *report = (grid_report){uint_at(state, GRID_GROUPS_OFFSET), pile, pushed, waiting};
    TRY(check_misuses(grid->host, faults, misuses, COUNT_OF(misuses)));
    if (faults & GAVE_UP)
        return fail(grid->host, COOP_HOST_SYNC_TIMEOUT,
                    "a sync could not complete within %g s, and the results are incomplete. Every"
                    " work-item that joins must reach every sync",
                    grid->timeout);
    if (waiting > grid->capacity)
        return too_small(grid, waiting);
    TRY(check_witness(grid, state));
    TRY(check_inherited(grid, faults & INHERITED, 0));
    faults = faults || uint_at(state, GRID_DRAINING_OFFSET) ? LEFT_DRAIN : 0;
    return check_misuses(grid->host, faults, &left, 1);
}

static coop_host_result grid_status(coop_host_structure *grid, cl_ulong *count) {
    grid_report report = {0};
    coop_host_result result = read_grid(grid, &report);
    *count = grid->kind == GRID ? report.groups : report.waiting;
    if (result != COOP_HOST_OK && grid->kind == GRID) // it holds nothing, so it can start afresh
        TRY(coop_host_clear(grid));
    return result;
}

coop_host_result coop_host_status(coop_host_structure *structure, cl_ulong *count) {
    static coop_host_result (*const statuses[KINDS])(coop_host_structure *, cl_ulong *) = {
        [LIST] = list_status, [RAGGED] = ragged_status, [ARENA] = arena_status,
        [HEAP] = heap_status, [GRID] = grid_status,     [WORKLIST] = grid_status};
    cl_ulong found = 0;
    coop_host_result result = check_usable(structure);
    if (result == COOP_HOST_OK)
        result = statuses[structure->kind](structure, &found);
    if (count)
        *count = result == COOP_HOST_OK ? found : 0;
    return result;
}
