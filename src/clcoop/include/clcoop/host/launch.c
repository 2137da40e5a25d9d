// Part of host.c: a kernel's arguments, and the kernels that follow it.

// How each structure's parameters begin, and how many they are.
static const struct {
    const char *first, *macro;
    cl_uint count;
} expansions[KINDS] = {
    [LIST] = {"coop__LIST__ITEMS__", "COOP_LIST", 5},
    [RAGGED] = {"coop__RAGGED__ITEMS__", "COOP_RAGGED", 3},
    [ARENA] = {"coop__ARENA__GRAINS__", "COOP_ARENA", 3},
    [HEAP] = {"coop__HEAP__SHAPE__", "COOP_HEAP", 3},
    [GRID] = {"coop__GRID__STATE__", "COOP_GRID", 4},
    [WORKLIST] = {"coop__WORKLIST__PILES__", "COOP_WORKLIST", 6},
};

typedef struct {
    coop_host_structure *structure;
    cl_uint index; // of its first parameter
    bool is_const;
} binding;

typedef struct {
    binding each[MOST_BOUND];
    size_t count;
} bindings;

static bool is_grid(const coop_host_structure *structure) {
    return structure && (structure->kind == GRID || structure->kind == WORKLIST);
}

// ---- Checking

// `parameters`, unless it is null, gets their real number.
static coop_host_result check_kernel(coop_host *host, cl_kernel kernel, cl_uint *parameters) {
    if (clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof *parameters, parameters, NULL))
        return REFUSE(host, "the kernel is null: did clCreateKernel fail?");
    return COOP_HOST_OK;
}

static coop_host_result check_program(coop_host *host, cl_kernel kernel) {
    cl_program program;
    size_t size = 0;
    cl_int code = clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
    if (code == CL_SUCCESS)
        code =
            clGetProgramBuildInfo(program, host->device, CL_PROGRAM_BUILD_OPTIONS, 0, NULL, &size);
    if (code != CL_SUCCESS) // on Intel's runtime, a kernel does not keep it alive
        return REFUSE(host, "the kernel's program is gone: release it only after the last launch");
    char *options = calloc(size + 1, 1);
    if (!options)
        return out_of_memory(host);
    clGetProgramBuildInfo(program, host->device, CL_PROGRAM_BUILD_OPTIONS, size, options, NULL);
    const char *mark = strstr(options, PATH_OPTION);
    unsigned long path = mark ? strtoul(mark + strlen(PATH_OPTION), NULL, 10) : 0;
    free(options);
    if (path == host->path)
        return COOP_HOST_OK;
    return REFUSE(host, "the kernel was built for another path than the host's: build it with"
                        " coop_host_build, or make the host with COOP_HOST_PORTABLE");
}

// The size of what a type such as "float4*" points to, or 0 for a typedef or a struct.
static size_t builtin_bytes(const char *type) {
    static const struct {
        const char *name;
        size_t bytes;
    } scalars[] = {{"char", 1}, {"uchar", 1}, {"short", 2}, {"ushort", 2}, {"half", 2},  {"int", 4},
                   {"uint", 4}, {"float", 4}, {"long", 8},  {"ulong", 8},  {"double", 8}};
    for (size_t place = 0; place < COUNT_OF(scalars); place++) {
        size_t length = strlen(scalars[place].name);
        char *end;
        if (strncmp(type, scalars[place].name, length) != 0)
            continue;
        size_t lanes = strtoul(type + length, &end, 10);
        bool is_vector = lanes == 2 || lanes == 3 || lanes == 4 || lanes == 8 || lanes == 16;
        if (*end == '*' && (is_vector || end == type + length))
            return scalars[place].bytes * (lanes == 3 ? 4 : most(lanes, 1));
    }
    return 0;
}

static coop_host_result add_binding(coop_host *host, cl_kernel kernel, binding one,
                                    const char *name, bindings *found) {
    if (one.structure->host != host)
        return REFUSE(host, "the argument for '%s' belongs to another host", name);
    TRY(check_usable(one.structure));
    for (size_t earlier = 0; earlier < found->count; earlier++)
        if (found->each[earlier].structure == one.structure)
            return REFUSE(host, "the argument for '%s' is given twice", name);
    if (found->count == MOST_BOUND)
        return REFUSE(host, "a kernel may take %d structures at most", MOST_BOUND);
    char type[256] = "";
    cl_kernel_arg_type_qualifier qualifiers = 0;
    clGetKernelArgInfo(kernel, one.index, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, NULL);
    clGetKernelArgInfo(kernel, one.index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers,
                       &qualifiers, NULL);
    size_t bytes = builtin_bytes(type), given = one.structure->item_bytes;
    if (bytes && given && bytes != given)
        return REFUSE(host, "'%s' has items of %zu bytes, and its argument of %zu", name, bytes,
                      given);
    one.is_const = one.structure->kind == LIST && qualifiers & CL_KERNEL_ARG_TYPE_CONST;
    found->each[found->count++] = one;
    return COOP_HOST_OK;
}

// Sets a plain argument or notes a structure, and moves `index` past its parameters.
static coop_host_result take_arg(coop_host *host, cl_kernel kernel, coop_host_arg arg,
                                 cl_uint *index, bindings *found) {
    char name[1024];
    cl_uint first = (*index)++;
    if (clGetKernelArgInfo(kernel, first, CL_KERNEL_ARG_NAME, sizeof name, name, NULL))
        return REFUSE(host, "the kernel's parameters have no names: build it with coop_host_build,"
                            " or with -cl-kernel-arg-info");
    for (structure_kind kind = LIST; kind < KINDS; kind++) {
        size_t length = strlen(expansions[kind].first);
        if (strncmp(name, expansions[kind].first, length) != 0)
            continue;
        if (!arg.structure || arg.structure->kind != kind)
            return REFUSE(host, "'%s' is a %s, and its argument is no %s", name + length,
                          expansions[kind].macro, kind_names[kind]);
        *index = first + expansions[kind].count;
        return add_binding(host, kernel, (binding){arg.structure, first, false}, name + length,
                           found);
    }
    if (arg.structure)
        return REFUSE(host, "'%s' is a plain parameter, and its argument is a structure", name);
    cl_int code = clSetKernelArg(kernel, first, arg.size, arg.value);
    if (code != CL_SUCCESS)
        return REFUSE(host,
                      "'%s' does not take this argument of %zu bytes (error %d): give its own type",
                      name, arg.size, code);
    return COOP_HOST_OK;
}

// Some runtimes abort the process instead of refusing. NVIDIA's has more than it reports.
static coop_host_result check_local_memory(coop_host *host, cl_kernel kernel,
                                           const coop_host_arg *args, size_t count) {
    cl_ulong reported = 0, given = 0;
    clGetKernelWorkGroupInfo(kernel, host->device, CL_KERNEL_LOCAL_MEM_SIZE, sizeof reported,
                             &reported, NULL);
    for (size_t place = 0; place < count; place++)
        given += args[place].value ? 0 : least(args[place].size, UINT32_MAX);
    if (most(reported, given) <= host->local_bytes || strstr(host->vendor, "NVIDIA"))
        return COOP_HOST_OK;
    return REFUSE(host, "the kernel needs %llu bytes of local memory, and the device has %llu",
                  AS_LLU(most(reported, given)), AS_LLU(host->local_bytes));
}

// ---- Binding

// The first structure that can inherit a failure is the launch's witness. A grid comes last, and
// needs to know whether there was another.
static unsigned turn_of(binding one) {
    if (one.structure->kind == LIST)
        return one.is_const ? 3 : 0;
    return is_grid(one.structure) ? 2 : 1;
}

static void list_shape(const coop_host_structure *list, cl_ulong shape[4]) {
    shape[0] = list->capacity;
    shape[1] = LIST_STRIPES;
    shape[2] = list->capacity / LIST_STRIPES;
    shape[3] = 0;
}

static coop_host_result bind_grid(cl_kernel kernel, binding one, cl_mem others_witness) {
    coop_host_structure *grid = one.structure;
    if (grid->grid.meeting == GRID_MEETINGS) {
        TRY(zero(grid->host, grid->state, GRID_MEETINGS_OFFSET, GRID_MEETINGS_BYTES));
        grid->grid.meeting = 0;
    }
    grid_shape shape = grid->grid;
    shape.stamp = 2 + 2 * (++grid->host->serial % INT32_MAX);
    grid->grid.meeting++;
    coop_host_arg args[] = {COOP_HOST_VALUE(grid->items), COOP_HOST_LOCAL(grid->stage_bytes),
                            COOP_HOST_VALUE(grid->state), COOP_HOST_LOCAL(GRID_GROUP_BYTES),
                            COOP_HOST_VALUE(shape),       COOP_HOST_VALUE(others_witness)};
    size_t count = expansions[grid->kind].count;
    return set_args(grid->host, kernel, one.index, args + COUNT_OF(args) - count, count);
}

static coop_host_result bind_structure(cl_kernel kernel, binding one) {
    coop_host_structure *structure = one.structure;
    coop_host *host = structure->host;
    cl_mem earlier_witness = host->witness;
    host->witness = earlier_witness ? earlier_witness : structure->state;
    if (structure->kind == LIST) {
        cl_ulong shape[4];
        list_shape(structure, shape);
        cl_mem witness = host->witness;
        host->witness = one.is_const ? earlier_witness : witness;
        coop_host_arg args[] = {
            COOP_HOST_VALUE(structure->items), COOP_HOST_VALUE(structure->stripes),
            COOP_HOST_VALUE(structure->state), COOP_HOST_VALUE(witness), COOP_HOST_VALUE(shape)};
        return set_args(host, kernel, one.index, args, COUNT_OF(args));
    }
    if (structure->kind == RAGGED) { // no row has an owner yet
        ragged_shape shape = structure->ragged;
        TRY(zero(host, structure->state, ragged_owners_offset(shape), 4ull * shape.rows));
        coop_host_arg args[] = {COOP_HOST_VALUE(structure->items),
                                COOP_HOST_VALUE(structure->state), COOP_HOST_VALUE(shape)};
        return set_args(host, kernel, one.index, args, COUNT_OF(args));
    }
    if (is_grid(structure))
        return bind_grid(kernel, one, earlier_witness);
    cl_uint grains = (cl_uint)(structure->capacity / GRAIN);
    coop_host_arg args[] = {COOP_HOST_VALUE(grains), COOP_HOST_VALUE(structure->state),
                            COOP_HOST_VALUE(structure->range)};
    if (structure->kind == HEAP)
        args[0] = (coop_host_arg)COOP_HOST_VALUE(structure->heap);
    return set_args(host, kernel, one.index, args, COUNT_OF(args));
}

coop_host_result coop_host_bind(coop_host *host, cl_kernel kernel, const coop_host_arg *args,
                                size_t count) {
    TRY(check_ready(host));
    cl_uint parameters, index = 0;
    TRY(check_kernel(host, kernel, &parameters));
    bindings found = {.count = 0};
    size_t taken = 0;
    for (; args && taken < count && index < parameters; taken++)
        TRY(take_arg(host, kernel, args[taken], &index, &found));
    if (taken < count || index < parameters)
        return REFUSE(host, "the kernel takes %s arguments than %zu: give one for each as written",
                      index < parameters ? "more" : "fewer", count);
    if (found.count > 0)
        TRY(check_program(host, kernel));

    host->witness = NULL;
    host->written_count = 0;
    for (unsigned turn = 0; turn < 4; turn++)
        for (size_t place = 0; place < found.count; place++) {
            binding one = found.each[place];
            if (turn_of(one) != turn)
                continue;
            TRY(bind_structure(kernel, one));
            if (!one.is_const)
                host->written[host->written_count++] = one.structure;
        }
    TRY(check_local_memory(host, kernel, args, count));
    host->is_bound = true;
    return COOP_HOST_OK;
}

// ---- Finishing

static coop_host_result finish_list(coop_host_structure *list) {
    coop_host *host = list->host;
    cl_ulong shape[4];
    list_shape(list, shape);
    cl_mem state = list->state;
    cl_uint stripes = LIST_STRIPES;
    cl_uint item_words = (cl_uint)(list->item_bytes >> word_shift(list->item_bytes));
    coop_host_arg args[] = {COOP_HOST_VALUE(list->items),
                            COOP_HOST_VALUE(list->stripes),
                            COOP_HOST_VALUE(state),
                            COOP_HOST_VALUE(host->witness),
                            COOP_HOST_VALUE(shape),
                            COOP_HOST_VALUE(list->next_state),
                            COOP_HOST_VALUE(list->blank_state),
                            COOP_HOST_VALUE(stripes),
                            COOP_HOST_VALUE(item_words)};
    TRY(set_args(host, list->finish, 0, args, COUNT_OF(args)));
    cl_ulong groups = least((cl_ulong)host->compute_units * (host->is_cpu ? 4 : 64),
                            list->capacity * list->item_bytes / (host->is_cpu ? 1 << 18 : 8192));
    size_t global_size[] = {most(groups / stripes, 1) * list->finish_group, stripes};
    size_t local_size[] = {list->finish_group, 1};
    TRY(enqueue(host, list->finish, 2, global_size, local_size));
    list->state = list->next_state;
    list->next_state = state;
    return COOP_HOST_OK;
}

static coop_host_result finish_structure(coop_host_structure *structure) {
    coop_host *host = structure->host;
    if (structure->kind == LIST)
        return finish_list(structure);
    bool only_inherits = structure->kind == RAGGED || is_grid(structure);
    if (only_inherits && host->witness == structure->state)
        return COOP_HOST_OK;
    if (is_grid(structure)) {
        cl_int code =
            clEnqueueCopyBuffer(host->queue, host->witness, structure->state, WITNESS_OFFSET,
                                WITNESS_OFFSET, WITNESS_BYTES, 0, NULL, NULL);
        return driver(host, code, "copy a launch's failures");
    }
    cl_uint grains = (cl_uint)(structure->capacity / GRAIN);
    coop_host_arg args[] = {COOP_HOST_VALUE(structure->state), COOP_HOST_VALUE(grains),
                            COOP_HOST_VALUE(host->witness)};
    size_t global_size = structure->finish_group;
    if (structure->kind == HEAP) {
        args[1] = (coop_host_arg)COOP_HOST_VALUE(structure->heap);
        global_size *= least(host->compute_units * (host->is_cpu ? 1 : 16), structure->heap.pages);
    } else if (only_inherits) {
        args[1] = args[2];
    }
    TRY(set_args(host, structure->finish, 0, args, COUNT_OF(args) - only_inherits));
    return enqueue(host, structure->finish, 1, &global_size, &structure->finish_group);
}

coop_host_result coop_host_finish(coop_host *host) {
    if (!host || !host->is_bound)
        return host ? REFUSE(host, "coop_host_finish follows a coop_host_bind that succeeded")
                    : COOP_HOST_ARGUMENT_ERROR;
    host->is_bound = false;
    coop_host_result result = COOP_HOST_OK;
    for (size_t place = 0; place < host->written_count; place++) {
        if (result == COOP_HOST_OK)
            result = finish_structure(host->written[place]);
        host->written[place]->is_abandoned = result != COOP_HOST_OK;
    }
    return result;
}

// ---- Both at once

// At least as many as can run together.
static cl_uint groups_that_may_fit(const coop_host *host, size_t group_size) {
    cl_ulong per_unit = least(host->path & NVIDIA ? 32 : 16, most(2048 / group_size, 1));
    cl_ulong groups = host->compute_units * (host->is_cpu ? 1 : per_unit);
#ifdef __linux__
    cpu_set_t cores;
    if (host->is_cpu && sched_getaffinity(0, sizeof cores, &cores) == 0)
        groups = least(groups, (cl_ulong)CPU_COUNT(&cores));
#endif
    return (cl_uint)groups;
}

static size_t largest_group_for(const coop_host *host, cl_kernel kernel) {
    size_t size = 1;
    clGetKernelWorkGroupInfo(kernel, host->device, CL_KERNEL_WORK_GROUP_SIZE, sizeof size, &size,
                             NULL);
    return size;
}

typedef struct {
    size_t global[3], local[3];
    bool has_local; // or else the runtime chooses
} launch_sizes;

// The given size of group, or the one that the kernel requires, or for a grid the usual one.
static coop_host_result choose_group(coop_host *host, cl_kernel kernel, cl_uint dimensions,
                                     const size_t *given, bool is_for_grid, launch_sizes *sizes) {
    size_t required[3] = {0};
    clGetKernelWorkGroupInfo(kernel, host->device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                             sizeof required, required, NULL);
    sizes->has_local = given || required[0] || is_for_grid;
    if (given)
        memcpy(sizes->local, given, dimensions * sizeof *given);
    else if (required[0])
        memcpy(sizes->local, required, sizeof required);
    else if (is_for_grid && !host->is_cpu)
        sizes->local[0] = least(256, largest_group_for(host, kernel));
    double items = (double)sizes->local[0] * (double)sizes->local[1] * (double)sizes->local[2];
    if (items < 1 || items > (double)host->largest_group)
        return REFUSE(host, "local_size must have 1 to %zu work-items", host->largest_group);
    bool lacks_an_axis = (dimensions < 2 && required[1] > 1) || (dimensions < 3 && required[2] > 1);
    if (required[0] && (lacks_an_axis || memcmp(required, sizes->local, sizeof required) != 0))
        return REFUSE(host, "the launch does not suit the kernel's reqd_work_group_size");
    return COOP_HOST_OK;
}

// A grid's groups lie in a row.
static void fit_grid(const coop_host_structure *grid, launch_sizes *sizes) {
    size_t items = sizes->local[0] * sizes->local[1] * sizes->local[2];
    memcpy(sizes->global, sizes->local, sizeof sizes->local);
    sizes->global[0] *= least(grid->grid.most_groups, groups_that_may_fit(grid->host, items));
}

coop_host_result coop_host_launch(coop_host *host, cl_kernel kernel, cl_uint dimensions,
                                  const size_t *global_size, const size_t *local_size,
                                  const coop_host_arg *args, size_t count) {
    TRY(check_ready(host));
    TRY(check_kernel(host, kernel, NULL));
    if (dimensions < 1 || dimensions > 3)
        return REFUSE(host, "a launch has 1 to 3 dimensions, not %u", dimensions);
    double work_items = 1;
    for (cl_uint axis = 0; global_size && axis < dimensions; axis++)
        work_items *= (double)global_size[axis];
    coop_host_structure *grid = NULL;
    for (size_t place = 0; args && place < count; place++) {
        coop_host_structure *structure = args[place].structure;
        grid = is_grid(structure) ? structure : grid;
        if (structure && structure->kind == RAGGED && work_items >= UINT32_MAX)
            return REFUSE(host, "a launch on ragged rows has fewer than 2^32 - 1 work-items");
    }
    if (!grid == !global_size)
        return REFUSE(host, "global_size must be null if, and only if, the kernel takes a grid or"
                            " a worklist");
    launch_sizes sizes = {{1, 1, 1}, {1, 1, 1}, false};
    TRY(choose_group(host, kernel, dimensions, local_size, grid, &sizes));
    if (grid)
        fit_grid(grid, &sizes);
    else
        memcpy(sizes.global, global_size, dimensions * sizeof *global_size);
    for (int axis = 0; axis < 3; axis++)
        if (sizes.global[axis] % sizes.local[axis] != 0)
            return REFUSE(host, "global_size must be a multiple of local_size: round it up, and"
                                " test the index in the kernel");

    TRY(coop_host_bind(host, kernel, args, count));
    coop_host_result result = COOP_HOST_OK;
    if (work_items > 0)
        result =
            enqueue(host, kernel, dimensions, sizes.global, sizes.has_local ? sizes.local : NULL);
    host->written_count *= result == COOP_HOST_OK; // nothing ran, so nothing must follow
    TRY(coop_host_finish(host));
    return result;
}
