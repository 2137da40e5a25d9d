// Part of host.c: arenas and heaps.

static coop_host_result check_nbytes(coop_host_structure *blocks, cl_ulong fewest) {
    if (fewest <= blocks->capacity && blocks->capacity <= COOP__MOST_BLOCK_BYTES)
        return COOP_HOST_OK;
    return REFUSE(blocks->host, "nbytes must be from %llu to %llu, not %llu", AS_LLU(fewest),
                  AS_LLU(COOP__MOST_BLOCK_BYTES), AS_LLU(blocks->capacity));
}

static coop_host_result add_blocks(coop_host_structure *blocks, coop_host_arg shape,
                                   cl_ulong nbytes) {
    cl_ulong tag = 1 + (cl_ulong)++blocks->host->serial * 0x4f1bbd % ((1u << 23) - 1);
    cl_ulong first = rounded_up(blocks->zeroed_bytes, COOP__BLOCKS_ALIGNMENT);
    COOP__FIRST_REF(blocks->range) = (tag << COOP__TAG_SHIFT) + first;
    COOP__FIRST_OFFSET(blocks->range) = first;
    COOP__BLOCK_BYTES(blocks->range) = nbytes;
    coop_host_arg state = COOP_HOST_VALUE(blocks->state);
    blocks->args = (arg_list){{shape, state, COOP_HOST_VALUE(blocks->range)}};
    blocks->finish_args = (arg_list){{state, shape, COOP_HOST_VALUE(blocks->errors)}};
    return add_buffer(blocks, first + nbytes + COOP__TRAP_BYTES, &blocks->state);
}

// Each failure is given only once, so the message names them all, and the `failure_bytes` that
// record them are cleared. `needed` is 0 unless the room ran out.
static coop_host_result take_failures(coop_host_structure *blocks, const coop__status *status,
                                      size_t failure_bytes, cl_ulong needed) {
    static const misuse misuses[] = {
        {1 << COOP__DAMAGED, "a kernel has overwritten the bookkeeping: clear the heap or arena"},
        {1 << COOP__MIXED_FORMS,
         "one launch used both forms of an arena, so its blocks overlap: clear the arena"},
        {1 << COOP__NOT_UNIFORM,
         "work-items made different calls of coop_arena_alloc_uniform, so blocks may overlap:"
         " clear the arena"},
        {1 << COOP__FOREIGN_REF,
         "a kernel used a coop_ref that belongs elsewhere, or has lost some of its 64 bits"},
        {1 << COOP__NOT_LIVE,
         "coop_free was given a block that is not live. That call did nothing"},
        {1 << COOP__BAD_ALIGN, "align must be a power of two"}};
    TRY(zero(blocks->host, blocks->state, 0, failure_bytes));
    coop_host_result result = check_inherited(blocks, status->inherited);
    if (result == COOP_HOST_OK && needed)
        result = too_small(blocks, needed);
    cl_uint faults = status->faults | blocks->lasting_faults;
    blocks->lasting_faults = faults & COOP__LASTING_FAULTS;
    for (size_t place = 0; place < COUNT_OF(misuses); place++) {
        if (!(faults & misuses[place].bit))
            continue;
        char others[1024] = "";
        if (result != COOP_HOST_OK)
            snprintf(others, sizeof others, ". Also, %.1000s", blocks->host->message);
        result = DEVICE_FAILS(blocks->host, "%s%s", misuses[place].cause, others);
    }
    return result;
}

// ---- Arenas

static coop_host_result lay_out_arena(coop_host_structure *arena) {
    TRY(check_nbytes(arena, 0));
    arena->capacity = rounded_up(arena->capacity, COOP__GRAIN);
    arena->arena_grains = (cl_uint)(arena->capacity / COOP__GRAIN);
    arena->read_bytes = arena->zeroed_bytes = sizeof(coop__arena_state);
    cl_ulong reserve = COOP__GRAIN * (cl_ulong)(arena->arena_grains / COOP__CHUNK_RESERVE);
    cl_ulong others = rounded_up(arena->zeroed_bytes, COOP__BLOCKS_ALIGNMENT) + COOP__TRAP_BYTES;
    if (!arena->host->is_cpu || arena->arena_grains < COOP__FEWEST_CHUNKED_GRAINS ||
        arena->capacity + reserve + others > arena->host->largest_buffer)
        reserve = 0;
    TRY(add_blocks(arena, (coop_host_arg)COOP_HOST_VALUE(arena->arena_grains),
                   arena->capacity + reserve));
    return add_finish_kernel(arena, "arena", 1, "");
}

static coop_host_result check_arena(coop_host_structure *arena, const void *copy, contents *found) {
    const coop__arena_state *state = copy;
    found->count = COOP__GRAIN * (cl_ulong)state->head.used;
    cl_ulong needed = COOP__GRAIN * least(state->needed, UINT64_MAX / COOP__GRAIN);
    return take_failures(arena, &state->status, offsetof(coop__arena_state, head), needed);
}

// ---- Heaps

static coop_host_result lay_out_heap(coop_host_structure *heap) {
    coop_host *host = heap->host;
    TRY(check_nbytes(heap, 1024));
    unsigned shift = (unsigned)most((bit_length(heap->capacity) - 1) / 2 + 2,
                                    bit_length(heap->capacity / (COOP__MOST_PAGES + 1)));
    cl_ulong pages = heap->capacity >> shift, page_bytes = 1ull << shift;
    unsigned classes = 0;
    while (classes < COOP__CLASSES && coop__class_bytes(classes) <= page_bytes / 2)
        classes++;
    COOP__PAGES(heap->heap) = (cl_uint)pages;
    COOP__PAGE_SHIFT(heap->heap) = shift;
    COOP__CORES(heap->heap) = host->compute_units;
    heap->capacity = pages * page_bytes;
    cl_ulong words = pages * coop__area_words(shift) + rounded_up(pages, 64) * classes;
    heap->zeroed_bytes = sizeof(coop__heap_state) + sizeof(cl_uint) * words;
    heap->read_bytes = offsetof(coop__heap_state, taken_pages);
    TRY(add_blocks(heap, (coop_host_arg)COOP_HOST_VALUE(heap->heap.shape), heap->capacity));
    TRY(add_finish_kernel(heap, "heap", host->path & NVIDIA ? 128 : 64, ""));
    heap->finish_size[0] *= least(host->compute_units * (host->is_cpu ? 1 : 16), pages);
    return COOP_HOST_OK;
}

static coop_host_result check_heap(coop_host_structure *heap, const void *copy, contents *found) {
    const coop__heap_state *state = copy;
    cl_ulong page_bytes = 1ull << COOP__PAGE_SHIFT(heap->heap), refused = 0;
    for (size_t page = 0, rows = COUNT_OF(state->owners); page < COOP__PAGES(heap->heap); page++) {
        cl_uint owner = state->owners[page % rows][page / rows];
        cl_ulong slot_bytes = coop__class_bytes(owner % COOP__CLASSES);
        found->count += owner & COOP__IS_SLAB ? state->live_slots[page] * slot_bytes
                                              : COOP__RUN_PAGES(owner) * page_bytes;
    }
    for (unsigned size_class = 0; size_class <= COOP__CLASSES; size_class++) {
        cl_ulong unit = size_class < COOP__CLASSES ? coop__class_bytes(size_class) : page_bytes;
        refused += least(state->refused[size_class].count, COOP__MOST_BLOCK_BYTES) * unit;
    }
    // A larger heap has larger pages, and rounding to those can double a block.
    cl_ulong needed = refused ? most(2 * (heap->capacity + refused), 1 << 16) : 0;
    return take_failures(heap, &state->status, offsetof(coop__heap_state, owners), needed);
}
