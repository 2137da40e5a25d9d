// Part of host.c: hash sets and maps. `items` has their slots, and `item_bytes` is a key's size.

static cl_ulong slot_bytes_of(const coop_host_structure *table) {
    return COOP__SLOT_BYTES((cl_ulong)table->item_bytes, (cl_ulong)table->table.value_bytes);
}

static cl_ulong value_offset_of(const coop_host_structure *table) {
    return COOP__VALUE_OFFSET((cl_ulong)table->item_bytes, (cl_ulong)table->table.value_bytes);
}

// Its letters are those of Python's struct module.
static coop_host_result read_key_format(coop_host_structure *table) {
    static const char letters[] = "xbBhHiIqQefd";
    static const size_t sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
    coop__hash_shape *shape = &table->table.shape;
    for (const char *at = table->table.key_format; at && *at; at++) {
        const char *letter = strchr(letters, *at);
        size_t start = table->item_bytes, size = letter ? sizes[letter - letters] : 0;
        if (!letter || start + size > sizeof shape->key_masks)
            return REFUSE(table->host,
                          "a key has at most 64 bytes, and its format one of %s for"
                          " each number or byte of padding",
                          letters);
        cl_ulong *starts = *at == 'e'   ? &shape->halves
                           : *at == 'f' ? &shape->floats
                                        : &shape->doubles;
        bool is_float = strchr("efd", *at);
        *starts |= (cl_ulong)is_float << start;
        shape->is_irregular |= *at == 'x' || *at == 'e' || (is_float && start % 4);
        memset((char *)shape->key_masks + start, *at == 'x' ? 0 : 255, size);
        table->item_bytes += size;
    }
    return table->item_bytes ? COOP_HOST_OK : REFUSE(table->host, "the key's format is empty");
}

// Four empty slots, as finish.h takes them.
static coop_host_result add_blank(coop_host_structure *table) {
    size_t slot_bytes = slot_bytes_of(table);
    TRY(add_buffer(table, 4 * slot_bytes, &table->table.blank));
    TRY(zero(table->host, table->table.blank, 0, 4 * slot_bytes));
    for (size_t slot = 0; table->table.initial && slot < 4; slot++)
        TRY(upload(table->host, table->table.blank, slot * slot_bytes + value_offset_of(table),
                   table->table.initial, table->table.value_bytes));
    return COOP_HOST_OK;
}

static coop_host_result lay_out_table(coop_host_structure *table) {
    coop_host *host = table->host;
    coop__hash_shape *shape = &table->table.shape;
    bool is_map = table->kind->has_values;
    if (is_map && (table->table.value_bytes == 0 || table->table.value_bytes > INT32_MAX))
        return REFUSE(host, "value_bytes must be the size of the kernel's type");
    TRY(read_key_format(table));
    TRY(check_capacity(table, 1, COOP__HASH_MOST_KEYS));
    shape->capacity = (cl_uint)table->capacity;
    shape->slots = (cl_uint)COOP__SLOTS_FOR(table->capacity);
    shape->seed = (cl_uint)(((cl_ulong)time(NULL) + (uintptr_t)table + ++host->serial) *
                                0x9e3779b97f4a7c15u >>
                            32);
    cl_ulong slots = shape->slots + COOP__HASH_SPARE_SLOTS, spans = slots / COOP__HASH_SPAN + 1;
    table->read_bytes = table->zeroed_bytes = sizeof(coop__status);
    TRY(add_buffer(table, slots * (slot_bytes_of(table) + 4 * shape->is_numbered), &table->items));
    TRY(add_buffer(table, sizeof(coop__hash_state) + 4 * spans, &table->state));
    TRY(add_blank(table));
    coop_host_arg parts[] = {COOP_HOST_VALUE(table->items), COOP_HOST_VALUE(table->items),
                             COOP_HOST_VALUE(table->state), COOP_HOST_VALUE(*shape)};
    memcpy(table->args.each, parts + !is_map, (3u + is_map) * sizeof *parts);
    return add_inheriting(table);
}

// One of finish.h. Without `args`, it is one of those that visit all slots.
static coop_host_result run_on_table(coop_host_structure *table, const char *name,
                                     const arg_list *args) {
    coop_host *host = table->host;
    char code[160];
    snprintf(code, sizeof code,
             "#define COOP__FINISH_KEY_BYTES %zu\n#define COOP__FINISH_VALUE_BYTES %zu\n"
             "#include <clcoop/private/hash/finish.h>\n",
             table->item_bytes, table->table.value_bytes);
    cl_kernel kernel;
    TRY(find_kernel(host, code, "", name, &kernel));
    arg_list for_slots = {{COOP_HOST_VALUE(table->items), COOP_HOST_VALUE(table->state),
                           COOP_HOST_VALUE(table->table.shape),
                           COOP_HOST_VALUE(table->table.blank)}};
    TRY(set_args(host, kernel, 0, args ? args : &for_slots));
    size_t group = args || host->is_cpu ? 1 : least(256, largest_group_for(host, kernel));
    size_t groups = least(table->table.shape.slots / 4096 + 1, 8ull * host->compute_units);
    size_t size = args ? 1 : groups * group;
    return enqueue(host, kernel, 1, &size, &group);
}

static coop_host_result clear_table(coop_host_structure *table) {
    return run_on_table(table, "coop__hash_clear", NULL);
}

static coop_host_result report_table(coop_host_structure *table) {
    arg_list args = {{COOP_HOST_VALUE(table->state), COOP_HOST_VALUE(table->table.shape),
                      COOP_HOST_VALUE(table->errors)}};
    TRY(run_on_table(table, "coop__hash_finish", &args));
    TRY(run_on_table(table, "coop__hash_find_anchors", NULL));
    return run_on_table(table, "coop__hash_purge", NULL);
}

static coop_host_result check_table(coop_host_structure *table, const void *copy, contents *found) {
    static const misuse misuses[] = {
        {1 << COOP__HASH_NOT_NUMBERED,
         "a kernel asked for a key's number: make the set with COOP_HOST_NUMBERED"},
        {1 << COOP__HASH_ERASED_NUMBER, "a kernel erased from a numbered set"},
        {1 << COOP__HASH_PILED_UP,
         "one launch erased the same keys and added them again over and over"},
        {1 << COOP__HASH_MIXED_NUMBERS,
         "one launch both inserted and called coop_set_number: use two launches"},
        {1 << COOP__HASH_MIXED_VALUES,
         "one launch called coop_map_insert and also read or updated values: use two launches"},
        {0}};
    const coop__status *status = copy;
    found->count = status->length.total;
    TRY(check_misuses(table->host, status->faults, misuses));
    if (status->length.error.faults)
        return too_small(table, found->count);
    return check_inherited(table, status->inherited);
}

static bool are_coprime(cl_ulong one, cl_ulong other) {
    return other == 0 ? one == 1 : are_coprime(other, one % other);
}

// In a scattered order, for the reason that contents.cl gives. `words` is a copy of the slots.
static void copy_out(const coop_host_structure *table, cl_uint *words, char *keys, char *values) {
    size_t slots = table->table.shape.slots, slot_words = slot_bytes_of(table) / 4;
    size_t key_bytes = table->item_bytes, value_bytes = table->table.value_bytes;
    const cl_uint *numbers = words + (slots + COOP__HASH_SPARE_SLOTS) * slot_words;
    size_t step = (size_t)(0.6180339887 * (double)slots), taken = 0;
    while (!are_coprime(slots, step))
        step++;
    for (size_t visited = 0, slot = 0; visited < slots; visited++, slot = (slot + step) % slots) {
        cl_uint *own = words + slot * slot_words;
        if (*own <= COOP__TOMBSTONE)
            continue;
        size_t place = table->table.shape.is_numbered ? numbers[slot] : taken++;
        for (size_t word = 0; 4 * word < key_bytes; word++)
            own[word] ^= COOP__SALT(slot);
        memcpy(keys + place * key_bytes, own, key_bytes);
        if (values)
            memcpy(values + place * value_bytes, (char *)own + value_offset_of(table), value_bytes);
    }
}

coop_host_result coop_host_get_keys(coop_host_structure *table, void *keys, void *values,
                                    cl_ulong room, cl_ulong *count) {
    if (count)
        *count = 0;
    TRY(check_usable(table));
    coop_host *host = table->host;
    if (table->kind->check != check_table)
        return REFUSE(host, "coop_host_get_keys takes a set or a map");
    cl_ulong total;
    TRY(coop_host_status(table, &total));
    TRY(check_room(host, keys, room, total));
    size_t nbytes = 0;
    clGetMemObjectInfo(table->items, CL_MEM_SIZE, sizeof nbytes, &nbytes, NULL);
    cl_uint *words = malloc(nbytes);
    coop_host_result result =
        words ? download(host, words, table->items, 0, nbytes) : out_of_memory(host);
    if (result == COOP_HOST_OK)
        copy_out(table, words, keys, values);
    if (result == COOP_HOST_OK && count)
        *count = total;
    free(words);
    return result;
}
