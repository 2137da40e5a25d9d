// Part of host.c: making, clearing and releasing structures. Grids are made in grids.c.

static coop_host_result add_buffer(coop_host_structure *structure, cl_ulong size, cl_mem *buffer) {
    coop_host *host = structure->host;
    if (size > host->largest_buffer)
        return REFUSE(host, "this %s needs a buffer of %llu bytes, and the largest has %llu",
                      kind_names[structure->kind], AS_LLU(size), AS_LLU(host->largest_buffer));
    cl_int code;
    *buffer = clCreateBuffer(host->context, CL_MEM_READ_WRITE, size, NULL, &code);
    structure->nbytes += size;
    return driver(host, code, "allocate a buffer");
}

// Items are copied in words of 2 to this power bytes.
static unsigned word_shift(size_t item_bytes) {
    return bit_length(least(item_bytes & (~item_bytes + 1), 16)) - 1;
}

static coop_host_result add_finish_kernel(coop_host_structure *structure, size_t gpu_group) {
    static const char *const names[] = {"list", "ragged", "arena", "heap"};
    static const char *const words[WORD_SIZES] = {"uchar", "ushort", "uint", "uint2", "uint4"};
    coop_host *host = structure->host;
    unsigned shift = structure->kind == LIST ? word_shift(structure->item_bytes) : 0;
    structure->finish_group = host->is_cpu ? 1 : least(gpu_group, host->largest_group);
    cl_program *program = &host->finish_programs[structure->kind][shift];
    char code[160];
    snprintf(code, sizeof code,
             "#define COOP__FINISH_WORD %s\n#define COOP__FINISH_GROUP %zu\n"
             "#include <clcoop/private/%s/finish.h>\n",
             words[shift], structure->finish_group, names[structure->kind]);
    if (!*program)
        TRY(coop_host_build(host, code, NULL, program));
    snprintf(code, sizeof code, "coop__%s_finish", names[structure->kind]);
    return make_kernel(host, *program, code, &structure->finish);
}

coop_host_result coop_host_clear(coop_host_structure *structure) {
    TRY(check_ready(structure ? structure->host : NULL));
    TRY(zero(structure->host, structure->state, 0, structure->zeroed_bytes));
    structure->is_abandoned = false;
    structure->lasting_faults = structure->grid.meeting = 0;
    return COOP_HOST_OK;
}

cl_ulong coop_host_device_bytes(const coop_host_structure *structure) {
    return structure ? structure->nbytes : 0;
}

void coop_host_structure_release(coop_host_structure *structure) {
    if (!structure)
        return;
    coop_host *host = structure->host;
    if (host->is_bound) // which may still need it
        coop_host_finish(host);
    coop_host_structure **link = &host->structures;
    while (*link != structure)
        link = &(*link)->next;
    *link = structure->next;
    cl_mem buffers[] = {structure->state, structure->items, structure->stripes,
                        structure->next_state, structure->blank_state};
    release_all(NULL, &structure->finish, 1, buffers, COUNT_OF(buffers));
    free(structure);
}

// Has `lay_out` check and complete a copy of `wanted`, and clears that.
static coop_host_result create(coop_host_structure wanted,
                               coop_host_result (*lay_out)(coop_host_structure *),
                               coop_host_structure **created) {
    coop_host *host = wanted.host;
    if (created)
        *created = NULL;
    TRY(check_ready(host));
    if (!created)
        return REFUSE(host, "the place for the new %s is null", kind_names[wanted.kind]);
    coop_host_structure *structure = malloc(sizeof *structure);
    if (!structure)
        return out_of_memory(host);
    *structure = wanted;
    structure->next = host->structures;
    host->structures = structure;
    coop_host_result result = lay_out(structure);
    if (result == COOP_HOST_OK)
        result = coop_host_clear(structure);
    if (result == COOP_HOST_OK)
        *created = structure;
    else
        coop_host_structure_release(structure);
    return result;
}

static coop_host_result check_capacity(coop_host_structure *structure, cl_ulong copies) {
    coop_host *host = structure->host;
    if (structure->item_bytes == 0 || structure->item_bytes > UINT32_MAX)
        return REFUSE(host, "item_bytes must be the size of the kernel's type, not %zu",
                      structure->item_bytes);
    cl_ulong limit = host->largest_buffer / copies / structure->item_bytes;
    if (structure->kind == RAGGED || !(host->path & ATOMIC64))
        limit = least(limit, structure->kind == RAGGED ? RAGGED_MOST_ITEMS : UINT32_MAX);
    if (structure->capacity > limit)
        return REFUSE(host, "the capacity must be at most %llu on this device, not %llu",
                      AS_LLU(limit), AS_LLU(structure->capacity));
    return COOP_HOST_OK;
}

// ---- Lists

static coop_host_result lay_out_list(coop_host_structure *list) {
    TRY(check_capacity(list, 1));
    cl_ulong size = most(list->capacity, 1) * list->item_bytes; // a bad index reads the first item
    TRY(add_buffer(list, size, &list->items));
    TRY(add_buffer(list, size, &list->stripes));
    TRY(add_buffer(list, list->zeroed_bytes = LIST_STATE_BYTES, &list->state));
    TRY(add_buffer(list, LIST_STATE_BYTES, &list->next_state));
    TRY(add_buffer(list, LIST_STATE_BYTES, &list->blank_state));
    return add_finish_kernel(list, list->host->path & NVIDIA ? 256 : 64);
}

coop_host_result coop_host_list_init(coop_host *host, size_t item_bytes, cl_ulong capacity,
                                     coop_host_structure **list) {
    coop_host_structure wanted = {
        .host = host, .kind = LIST, .item_bytes = item_bytes, .capacity = capacity};
    return create(wanted, lay_out_list, list);
}

// ---- Arenas and heaps

static coop_host_result check_nbytes(coop_host_structure *blocks, cl_ulong fewest) {
    if (fewest <= blocks->capacity && blocks->capacity <= MOST_BLOCK_BYTES)
        return COOP_HOST_OK;
    return REFUSE(blocks->host, "nbytes must be from %llu to %llu, not %llu", AS_LLU(fewest),
                  MOST_BLOCK_BYTES, AS_LLU(blocks->capacity));
}

static coop_host_result add_blocks(coop_host_structure *blocks, cl_ulong state_bytes) {
    cl_ulong tag = 1 + (cl_ulong)++blocks->host->serial * 0x4f1bbd % ((1u << 23) - 1);
    cl_ulong first = rounded_up(blocks->zeroed_bytes = state_bytes, BLOCKS_ALIGNMENT);
    blocks->range[0] = (tag << TAG_SHIFT) + first;
    blocks->range[1] = first;
    blocks->range[2] = blocks->capacity;
    return add_buffer(blocks, first + blocks->capacity + TRAP_BYTES, &blocks->state);
}

static coop_host_result lay_out_arena(coop_host_structure *arena) {
    TRY(check_nbytes(arena, 0));
    arena->capacity = rounded_up(arena->capacity, GRAIN);
    TRY(add_blocks(arena, ARENA_STATE_BYTES));
    return add_finish_kernel(arena, 1);
}

static coop_host_result lay_out_heap(coop_host_structure *heap) {
    TRY(check_nbytes(heap, 1024));
    unsigned shift = (unsigned)most((bit_length(heap->capacity) - 1) / 2 + 2,
                                    bit_length(heap->capacity / (HEAP_MOST_PAGES + 1)));
    cl_ulong pages = heap->capacity >> shift, page_bytes = 1ull << shift;
    cl_ulong slot_words = rounded_up(page_bytes / GRAIN, 32) / 32;
    cl_ulong area_words =
        rounded_up(HEAP_SUMMARY_WORDS + (slot_words + 31) / 32 + 2 * slot_words, 8);
    unsigned classes = 0;
    while (classes < HEAP_CLASSES && heap_class_bytes(classes) <= page_bytes / 2)
        classes++;
    heap->heap = (heap_shape){(cl_uint)pages, shift, (cl_uint)area_words, 0};
    heap->capacity = pages * page_bytes;
    cl_ulong words = pages * area_words + rounded_up(pages, 64) * classes;
    TRY(add_blocks(heap, HEAP_FIXED_BYTES + 4 * words));
    return add_finish_kernel(heap, heap->host->path & NVIDIA ? 128 : 64);
}

coop_host_result coop_host_arena_init(coop_host *host, cl_ulong nbytes,
                                      coop_host_structure **arena) {
    coop_host_structure wanted = {.host = host, .kind = ARENA, .capacity = nbytes};
    return create(wanted, lay_out_arena, arena);
}

coop_host_result coop_host_heap_init(coop_host *host, cl_ulong nbytes, coop_host_structure **heap) {
    coop_host_structure wanted = {.host = host, .kind = HEAP, .capacity = nbytes};
    return create(wanted, lay_out_heap, heap);
}

// ---- Ragged rows

static coop_host_result lay_out_ragged(coop_host_structure *ragged) {
    TRY(check_capacity(ragged, 1));
    ragged_shape *shape = &ragged->ragged;
    if (shape->rows > INT32_MAX)
        return REFUSE(ragged->host, "there must be fewer than 2^31 rows");
    cl_ulong twice_the_mean = 2 * (ragged->capacity / most(shape->rows, 1));
    cl_ulong items = least(most(twice_the_mean, 1) - 1, 1024 / ragged->item_bytes);
    shape->chunk_shift = bit_length(most(items, most(16 / ragged->item_bytes, 2))) - 1;
    shape->stripe_chunks = (cl_uint)((ragged->capacity >> shape->chunk_shift) / RAGGED_STRIPES + 1);
    shape->first_token = 1;
    shape->own_row = UINT32_MAX;
    cl_ulong chunks = ragged_chunks(*shape);
    if (chunks >= UINT32_MAX)
        return REFUSE(ragged->host, "there are too many rows for this capacity");
    ragged->zeroed_bytes = ragged_owners_offset(*shape);
    TRY(add_buffer(ragged, ragged->zeroed_bytes + 8 * chunks, &ragged->state));
    TRY(add_buffer(ragged, (chunks << shape->chunk_shift) * ragged->item_bytes, &ragged->items));
    return add_finish_kernel(ragged, 1);
}

coop_host_result coop_host_ragged_init(coop_host *host, size_t item_bytes, cl_ulong rows,
                                       cl_ulong capacity, coop_host_structure **ragged) {
    coop_host_structure wanted = {.host = host,
                                  .kind = RAGGED,
                                  .item_bytes = item_bytes,
                                  .capacity = capacity,
                                  .ragged.rows = (cl_uint)least(rows, UINT32_MAX)};
    return create(wanted, lay_out_ragged, ragged);
}
