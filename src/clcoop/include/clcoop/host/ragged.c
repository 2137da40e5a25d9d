// Part of host.c: ragged rows. Their state is read as far as the lengths, which the owners follow.

static cl_ulong chunks_of(coop__ragged_shape shape) {
    return COOP__ROWS(shape) + (cl_ulong)COOP__RAGGED_STRIPES * COOP__STRIPE_CHUNKS(shape);
}

static coop_host_result lay_out_ragged(coop_host_structure *ragged) {
    TRY(check_capacity(ragged, 1, COOP__LONGEST_ROW - 1));
    cl_ulong rows = COOP__ROWS(ragged->ragged);
    if (rows > INT32_MAX)
        return REFUSE(ragged->host, "there must be fewer than 2^31 rows");
    cl_ulong twice_the_mean = 2 * (ragged->capacity / most(rows, 1));
    cl_ulong items = least(most(twice_the_mean, 1) - 1, 1024 / ragged->item_bytes);
    unsigned shift = bit_length(most(items, most(16 / ragged->item_bytes, 2))) - 1;
    COOP__CHUNK_SHIFT(ragged->ragged) = shift;
    COOP__STRIPE_CHUNKS(ragged->ragged) =
        (cl_uint)(ragged->capacity >> shift) / COOP__RAGGED_STRIPES + 1;
    COOP__FIRST_TOKEN(ragged->ragged) = 1;
    COOP__OWN_ROW(ragged->ragged) = COOP__NO_CHUNK;
    cl_ulong chunks = chunks_of(ragged->ragged);
    if (chunks >= COOP__NO_CHUNK)
        return REFUSE(ragged->host, "there are too many rows for this capacity");
    ragged->read_bytes = ragged->zeroed_bytes = sizeof(coop__ragged_state) + 4 * (rows + 1);
    TRY(add_buffer(ragged, ragged->zeroed_bytes + 8 * chunks, &ragged->state));
    TRY(add_buffer(ragged, (chunks << shift) * ragged->item_bytes, &ragged->items));
    ragged->args = (arg_list){{COOP_HOST_VALUE(ragged->items), COOP_HOST_VALUE(ragged->state),
                               COOP_HOST_VALUE(ragged->ragged)}};
    return add_inheriting(ragged);
}

static coop_host_result forget_owners(coop_host_structure *ragged) {
    return zero(ragged->host, ragged->state, ragged->read_bytes, 4ull * COOP__ROWS(ragged->ragged));
}

static coop_host_result check_rows(coop_host_structure *ragged, const void *copy, contents *found) {
    static const misuse misuses[] = {
        {1 << COOP__RAGGED_BAD_ROW, "a kernel used a row that these ragged rows do not have"},
        {1 << COOP__RAGGED_SHARED_ROW,
         "two work-items of one launch used one row: give each row to one work-item"},
        {1 << COOP__RAGGED_OPEN_ROW,
         "a row was left open: each COOP_ROW_OPEN needs its coop_row_close"},
        {1 << COOP__RAGGED_CLOSED_ROW, "a kernel called coop_row_push after coop_row_close"},
        {0}};
    const coop__ragged_state *state = copy;
    const cl_uint *lengths = (const cl_uint *)(state + 1);
    cl_uint faults = state->status.faults;
    for (size_t row = 0; row < COOP__ROWS(ragged->ragged); row++) {
        faults |= (lengths[row] == COOP__IS_OPEN) << COOP__RAGGED_OPEN_ROW;
        found->count += lengths[row];
    }
    TRY(check_misuses(ragged->host, faults, misuses));
    TRY(check_inherited(ragged, state->status.inherited));
    return found->count > ragged->capacity ? too_small(ragged, found->count) : COOP_HOST_OK;
}

// Copies each chunk to its place, as csr.cl does on the device. `extras` has room for the places
// of the extra chunks, and after those for the items of all.
static coop_host_result gather_rows(coop_host_structure *ragged, coop__extra_chunk *extras,
                                    cl_long *offsets, char *values) {
    coop__ragged_shape shape = ragged->ragged;
    const coop__ragged_state *state = ragged->host->state_copy;
    size_t rows = COOP__ROWS(shape), extra_count = chunks_of(shape) - rows;
    size_t chunk_bytes = ragged->item_bytes << COOP__CHUNK_SHIFT(shape);
    char *items = (char *)(extras + extra_count);
    TRY(download(ragged->host, extras, ragged->state, ragged->read_bytes + 8 * rows,
                 extra_count * sizeof *extras));
    TRY(download(ragged->host, items, ragged->items, 0, chunks_of(shape) * chunk_bytes));
    offsets[0] = 0;
    for (size_t row = 0; row < rows; row++)
        offsets[row + 1] = offsets[row] + ((const cl_uint *)(state + 1))[row];
    for (size_t chunk = 0; chunk < chunks_of(shape); chunk++) {
        size_t extra = chunk - rows, in_stripe = COOP__STRIPE_CHUNKS(shape);
        if (chunk >= rows && extra % in_stripe >= state->stripes[extra / in_stripe].taken)
            continue;
        coop__extra_chunk place =
            chunk < rows ? (coop__extra_chunk){(cl_uint)chunk, 0} : extras[extra];
        size_t first = (size_t)offsets[place.row] + place.first;
        size_t rest = ((size_t)offsets[place.row + 1] - first) * ragged->item_bytes;
        if (rest > 0)
            memcpy(values + first * ragged->item_bytes, items + chunk * chunk_bytes,
                   least(rest, chunk_bytes));
    }
    return COOP_HOST_OK;
}

coop_host_result coop_host_get_rows(coop_host_structure *ragged, cl_long *offsets, void *values,
                                    cl_ulong room) {
    TRY(check_usable(ragged));
    coop_host *host = ragged->host;
    if (ragged->kind->check != check_rows || !offsets)
        return REFUSE(host, "coop_host_get_rows takes ragged rows, and a place for the offsets");
    cl_ulong total;
    TRY(coop_host_status(ragged, &total));
    TRY(check_room(host, values, room, total));
    coop__extra_chunk *extras = malloc(ragged->nbytes - ragged->read_bytes);
    coop_host_result result =
        extras ? gather_rows(ragged, extras, offsets, values) : out_of_memory(host);
    free(extras);
    return result;
}
