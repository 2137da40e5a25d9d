// Part of host.c: moves items between the host and a structure.

// Where the items of a list, or those that wait in a worklist, begin and how many they are.
static coop_host_result find_items(coop_host_structure *structure, grid_report *report,
                                   cl_ulong *offset) {
    TRY(check_usable(structure));
    *report = (grid_report){0};
    if (structure->kind == LIST)
        TRY(list_status(structure, &report->waiting));
    else if (structure->kind == WORKLIST)
        TRY(read_grid(structure, report));
    else
        return REFUSE(structure->host, "this call takes a list or a worklist");
    *offset = report->pile * structure->capacity * structure->item_bytes;
    return COOP_HOST_OK;
}

static coop_host_result check_room(coop_host *host, const void *items, cl_ulong room,
                                   cl_ulong count) {
    if (count == 0 || (items && count <= room))
        return COOP_HOST_OK;
    host->needed = count;
    return fail(host, COOP_HOST_CAPACITY_ERROR, "there are %llu items, and room for %llu",
                AS_LLU(count), AS_LLU(items ? room : 0));
}

coop_host_result coop_host_get(coop_host_structure *structure, void *items, cl_ulong room,
                               cl_ulong *count) {
    grid_report report;
    cl_ulong offset;
    if (count)
        *count = 0;
    TRY(find_items(structure, &report, &offset));
    TRY(check_room(structure->host, items, room, report.waiting));
    TRY(download(structure->host, items, structure->items, offset,
                 report.waiting * structure->item_bytes));
    if (count)
        *count = report.waiting;
    return COOP_HOST_OK;
}

coop_host_result coop_host_extend(coop_host_structure *structure, const void *items,
                                  cl_ulong count) {
    grid_report report;
    cl_ulong offset;
    TRY(find_items(structure, &report, &offset));
    coop_host *host = structure->host;
    if (count > 0 && !items)
        return REFUSE(host, "the items are null");
    if (count > structure->capacity - report.waiting)
        return too_small(structure, report.waiting + least(count, UINT64_MAX - report.waiting));
    offset += report.waiting * structure->item_bytes;
    TRY(upload(host, structure->items, offset, items, count * structure->item_bytes));
    cl_ulong total = (structure->kind == LIST ? report.waiting : report.pushed) + count;
    if (structure->kind == LIST)
        return upload(host, structure->state, 0, &total, sizeof total);
    if (report.waiting == 0)
        TRY(zero(host, structure->state, GRID_ROUNDS_OFFSET, 8));
    return upload(host, structure->state, GRID_PUSHED_OFFSET + 8 * report.pile, &total,
                  sizeof total);
}

coop_host_result coop_host_view(coop_host_structure *structure, cl_ulong ref, cl_mem *buffer,
                                size_t *offset) {
    TRY(check_usable(structure));
    coop_host *host = structure->host;
    bool has_blocks = structure->kind == ARENA || structure->kind == HEAP;
    if (!(has_blocks || structure->kind == LIST) || !buffer || !offset)
        return REFUSE(host, "coop_host_view takes a list, an arena or a heap, and two places");
    TRY(coop_host_status(structure, NULL));
    cl_ulong place = ref - structure->range[0];
    if (place > structure->range[2] || place % GRAIN)
        return REFUSE(host, "%#llx is no block of this %s", AS_LLU(ref),
                      kind_names[structure->kind]);
    *buffer = has_blocks ? structure->state : structure->items;
    *offset = structure->range[1] + place;
    return COOP_HOST_OK;
}

// ---- Ragged rows

// Copies each chunk to its place, as ragged.cl does on the device.
static void gather_rows(const coop_host_structure *ragged, const unsigned char *state,
                        const unsigned char *items, cl_long *offsets, unsigned char *values) {
    ragged_shape shape = ragged->ragged;
    offsets[0] = 0;
    for (size_t row = 0; row < shape.rows; row++)
        offsets[row + 1] = offsets[row] + uint_at(state, RAGGED_LENGTHS_OFFSET + 4 * row);
    const unsigned char *extras = state + ragged_owners_offset(shape) + 8ull * shape.rows;
    for (size_t chunk = 0; chunk < ragged_chunks(shape); chunk++) {
        size_t row = chunk, first = 0;
        if (chunk >= shape.rows) {
            size_t extra = chunk - shape.rows, stripe = extra / shape.stripe_chunks;
            cl_uint taken = uint_at(state, RAGGED_STRIPES_OFFSET + stripe * LINE_BYTES);
            if (extra % shape.stripe_chunks >= taken)
                continue;
            row = uint_at(extras, 8 * extra);
            first = uint_at(extras, 8 * extra + 4);
        }
        first += (size_t)offsets[row];
        cl_ulong count = least((cl_ulong)offsets[row + 1] - first, 1ull << shape.chunk_shift);
        if (count > 0)
            memcpy(values + first * ragged->item_bytes,
                   items + (chunk << shape.chunk_shift) * ragged->item_bytes,
                   count * ragged->item_bytes);
    }
}

coop_host_result coop_host_get_rows(coop_host_structure *ragged, cl_long *offsets, void *values,
                                    cl_ulong room) {
    TRY(check_usable(ragged));
    coop_host *host = ragged->host;
    if (ragged->kind != RAGGED || !offsets)
        return REFUSE(host, "coop_host_get_rows takes ragged rows, and a place for the offsets");
    cl_ulong state_bytes = ragged_owners_offset(ragged->ragged) + 8 * ragged_chunks(ragged->ragged);
    cl_ulong item_bytes = ragged->nbytes - state_bytes, total = 0;
    unsigned char *state, *items = NULL;
    coop_host_result result = read_rows(ragged, state_bytes, &state, &total);
    if (result == COOP_HOST_OK)
        result = check_room(host, values, room, total);
    if (result == COOP_HOST_OK)
        result = (items = malloc(item_bytes)) ? download(host, items, ragged->items, 0, item_bytes)
                                              : out_of_memory(host);
    if (result == COOP_HOST_OK)
        gather_rows(ragged, state, items, offsets, values);
    free(state);
    free(items);
    return result;
}
