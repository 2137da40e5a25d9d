// Part of host.c: a kernel's arguments, and the kernels that follow it.

typedef struct {
    coop_host_structure *structure;
    cl_uint index; // of its first parameter
    turn turn;
} binding;

typedef struct {
    binding each[MOST_BOUND];
    size_t count;
} bindings;

static bool is_grid(const coop_host_structure *structure) {
    return structure && structure->kind->turn == GRID_TURN;
}

// ---- Checking

// `parameters`, unless it is null, gets their real number.
static coop_host_result check_kernel(coop_host *host, cl_kernel kernel, cl_uint *parameters) {
    if (clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof *parameters, parameters, NULL))
        return REFUSE(host, "the kernel is null: did clCreateKernel fail?");
    return COOP_HOST_OK;
}

static coop_host_result check_program(coop_host *host, cl_kernel kernel, cl_program *program) {
    size_t size; // on Intel's runtime, a kernel does not keep its program alive
    if (clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof *program, program, NULL) ||
        clGetProgramBuildInfo(*program, host->device, CL_PROGRAM_BUILD_OPTIONS, 0, NULL, &size))
        return REFUSE(host, "the kernel's program is gone: release it only after the last launch");
    text options = {0};
    ASK_TEXT(options, clGetProgramBuildInfo, *program, host->device, CL_PROGRAM_BUILD_OPTIONS);
    const char *mark = strstr(string_of(options), PATH_OPTION);
    unsigned long path = mark ? strtoul(mark + strlen(PATH_OPTION), NULL, 10) : 0;
    free(options.characters);
    if (options.has_failed)
        return out_of_memory(host);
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

// For the parameter at `index`, which points to a structure's items. It may clear `is_const`.
static coop_host_result check_items(coop_host *host, cl_kernel kernel, cl_uint index,
                                    const char *name, size_t given, bool *is_const) {
    char type[256] = "";
    cl_kernel_arg_type_qualifier qualifiers = 0;
    clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, NULL);
    clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers, &qualifiers,
                       NULL);
    *is_const &= (qualifiers & CL_KERNEL_ARG_TYPE_CONST) != 0;
    size_t bytes = builtin_bytes(type);
    if (bytes && given && bytes != given)
        return REFUSE(host, "'%s' has items of %zu bytes, and its argument of %zu", name, bytes,
                      given);
    return COOP_HOST_OK;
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
    bool is_const = true;
    TRY(check_items(host, kernel, one.index, name, one.structure->item_bytes, &is_const));
    if (one.structure->kind->has_values)
        TRY(check_items(host, kernel, one.index + 1, name, one.structure->table.value_bytes,
                        &is_const));
    if (is_const && one.turn != GRID_TURN)
        one.turn = LAST_TURN;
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
    char macro[32];
    int length = 0;
    sscanf(name, "coop__%31[A-Z]__%*[A-Z]__%n", macro, &length);
    for (const structure_kind *kind = kinds; length && kind < kinds + COUNT_OF(kinds); kind++) {
        if (strcmp(macro, kind->macro) != 0)
            continue;
        if (!arg.structure || arg.structure->kind != kind)
            return REFUSE(host, "'%s' is a COOP_%s, and its argument is no %s", name + length,
                          macro, kind->name);
        *index = first + length_of(&arg.structure->args);
        binding one = {arg.structure, first, kind->turn};
        return add_binding(host, kernel, one, name + length, found);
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

// `*errors` is the state that keeps the launch's, once one does. A grid is never given its own.
static coop_host_result bind_structure(cl_kernel kernel, binding one, cl_mem *errors) {
    coop_host_structure *structure = one.structure;
    coop_host *host = structure->host;
    structure->errors = *errors || is_grid(structure) ? *errors : structure->state;
    if (one.turn != LAST_TURN) {
        *errors = *errors ? *errors : structure->state;
        host->written[host->written_count++] = structure;
    }
    if (structure->kind->report) {
        host->reporting[host->reporting_count++] = structure;
        structure->table.shape.is_written = one.turn != LAST_TURN;
    }
    if (structure->kind->before_launch)
        TRY(structure->kind->before_launch(structure));
    return set_args(host, kernel, one.index, &structure->args);
}

static bool fills_placeholder(cl_kernel kernel) {
    char name[1024];
    return !clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_NAME, sizeof name, name, NULL) &&
           strcmp(name, PLACEHOLDER) == 0 && !clSetKernelArg(kernel, 0, sizeof(cl_mem), NULL);
}

coop_host_result coop_host_bind(coop_host *host, cl_kernel kernel, const coop_host_arg *args,
                                size_t count) {
    TRY(check_ready(host));
    cl_uint parameters, index = 0;
    TRY(check_kernel(host, kernel, &parameters));
    if (parameters == 1 && fills_placeholder(kernel))
        parameters = 0;
    bindings found = {.count = 0};
    size_t taken = 0;
    for (; args && taken < count && index < parameters; taken++)
        TRY(take_arg(host, kernel, args[taken], &index, &found));
    if (taken < count || index < parameters)
        return REFUSE(host, "the kernel takes %s arguments than %zu: give one for each as written",
                      index < parameters ? "more" : "fewer", count);
    if (found.count > 0)
        TRY(check_program(host, kernel, &(cl_program){NULL}));

    cl_mem errors = NULL;
    host->written_count = host->reporting_count = 0;
    for (turn now = FIRST_TURN; now <= LAST_TURN; now++)
        for (size_t place = 0; place < found.count; place++)
            if (found.each[place].turn == now)
                TRY(bind_structure(kernel, found.each[place], &errors));
    TRY(check_local_memory(host, kernel, args, count));
    host->is_bound = true;
    return COOP_HOST_OK;
}

// ---- Finishing

static coop_host_result finish_structure(coop_host_structure *structure) {
    coop_host *host = structure->host;
    if (structure->only_inherits && (!structure->errors || structure->errors == structure->state))
        return COOP_HOST_OK;
    TRY(set_args(host, structure->finish, 0, &structure->finish_args));
    TRY(enqueue(host, structure->finish, 2, structure->finish_size, structure->finish_group));
    if (structure->kind->after_finish)
        structure->kind->after_finish(structure);
    return COOP_HOST_OK;
}

coop_host_result coop_host_finish(coop_host *host) {
    if (!host || !host->is_bound)
        return host ? REFUSE(host, "coop_host_finish follows a coop_host_bind that succeeded")
                    : COOP_HOST_ARGUMENT_ERROR;
    host->is_bound = false;
    coop_host_result result = COOP_HOST_OK;
    for (size_t place = 0; host->written_count && place < host->reporting_count; place++)
        if (result == COOP_HOST_OK)
            result = host->reporting[place]->kind->report(host->reporting[place]);
    for (size_t place = 0; place < host->written_count; place++) {
        if (result == COOP_HOST_OK)
            result = finish_structure(host->written[place]);
        host->written[place]->is_abandoned = result != COOP_HOST_OK;
    }
    return result;
}

// ---- Both at once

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

// Swaps a grid's kernel for one that is built without barriers, for groups of one work-item. PoCL
// can miscompile many barriers in branches, or take hours over them.
static coop_host_result drop_barriers(coop_host *host, cl_kernel *kernel) {
    cl_program program;
    TRY(check_program(host, *kernel, &program));
    text name = {0}, options = {0}, source = {0}, solo = {0};
    ASK_TEXT(name, clGetKernelInfo, *kernel, CL_KERNEL_FUNCTION_NAME);
    ASK_TEXT(options, clGetProgramBuildInfo, program, host->device, CL_PROGRAM_BUILD_OPTIONS);
    ASK_TEXT(source, clGetProgramInfo, program, CL_PROGRAM_SOURCE);
    append(&solo, "#undef barrier\n#define barrier(fences) ((void)0)\n%s", string_of(source));
    coop_host_result result = COOP_HOST_OK;
    if (name.has_failed || options.has_failed || source.has_failed || solo.has_failed)
        result = out_of_memory(host);
    else if (strstr(options.characters, PATH_OPTION) && *source.characters) // coop_host_build's
        result = find_kernel(host, solo.characters, options.characters, name.characters, kernel);
    free(name.characters);
    free(options.characters);
    free(source.characters);
    free(solo.characters);
    return result;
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
        if (structure && structure->kind->counts_work_items && work_items >= UINT32_MAX)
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

    if (grid && is_pocl(host) && sizes.local[0] * sizes.local[1] * sizes.local[2] == 1)
        TRY(drop_barriers(host, &kernel));
    TRY(coop_host_bind(host, kernel, args, count));
    coop_host_result result = COOP_HOST_OK;
    if (work_items > 0)
        result =
            enqueue(host, kernel, dimensions, sizes.global, sizes.has_local ? sizes.local : NULL);
    host->written_count *= result == COOP_HOST_OK; // nothing ran, so nothing must follow
    TRY(coop_host_finish(host));
    return result;
}
