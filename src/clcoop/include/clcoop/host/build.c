// Part of host.c: building, with the cures of runtime/quirks.py.
//
// The headers are spliced in, since some compilers fail on an include path with a space, and some
// caches miss a changed header.

typedef struct {
    char *characters;
    size_t length, room;
    bool has_failed;
} text;

static void append(text *to, const char *characters, size_t length) {
    if (!to->has_failed && to->length + length >= to->room) {
        to->room = 2 * (to->length + length) + 1;
        char *larger = realloc(to->characters, to->room);
        to->has_failed = !larger;
        to->characters = larger ? larger : to->characters;
    }
    if (to->has_failed)
        return;
    memcpy(to->characters + to->length, characters, length);
    to->length += length;
    to->characters[to->length] = '\0';
}

static void append_string(text *to, const char *string) {
    append(to, string, strlen(string));
}

static void append_number(text *to, const char *before, cl_ulong number, const char *after) {
    char digits[24];
    snprintf(digits, sizeof digits, "%llu", AS_LLU(number));
    append_string(to, before);
    append_string(to, digits);
    append_string(to, after);
}

// ---- Splicing

static coop_host_result read_header(coop_host *host, const char *name, size_t length, text *to) {
    text path = {0};
    append_string(&path, host->include_folder);
    append_string(&path, "/");
    append(&path, name, length);
    FILE *file = path.has_failed ? NULL : fopen(path.characters, "rb");
    free(path.characters);
    append_string(to, "");
    char block[4096];
    for (size_t size; file && (size = fread(block, 1, sizeof block, file)) > 0;)
        append(to, block, size);
    bool is_read = file && !ferror(file);
    if (file)
        fclose(file);
    if (!is_read)
        return fail(host, COOP_HOST_BUILD_ERROR, "cannot read %.*s in the folder %s", (int)length,
                    name, host->include_folder);
    return to->has_failed ? out_of_memory(host) : COOP_HOST_OK;
}

// The header's name, if the line includes one of clcoop's.
static const char *included_by(const char *line) {
    static const char *const words[] = {"#", "include"};
    for (size_t word = 0; word < COUNT_OF(words); word++) {
        line += strspn(line, " \t");
        if (strncmp(line, words[word], strlen(words[word])) != 0)
            return NULL;
        line += strlen(words[word]);
    }
    line += strspn(line, " \t");
    return (*line == '<' || *line == '"') && strncmp(line + 1, "clcoop/", 7) == 0 ? line + 1 : NULL;
}

// Whether a block comment is open after the line, given whether one was before it.
static bool ends_in_comment(const char *line, const char *end, bool is_open) {
    for (bool is_quoted = false; line + 1 < end; line++) {
        if (!is_open && *line == '"')
            is_quoted = !is_quoted;
        else if (!is_open && !is_quoted && strncmp(line, "//", 2) == 0)
            break;
        else if (!is_quoted && strncmp(line, is_open ? "*/" : "/*", 2) == 0)
            is_open = !is_open, line++;
    }
    return is_open;
}

static coop_host_result splice(coop_host *host, const char *line, bool is_users, text *to) {
    bool is_in_comment = false;
    for (cl_ulong number = 1; *line; number++) {
        const char *end = line + strcspn(line, "\n");
        const char *name = is_in_comment ? NULL : included_by(line), *rest = line;
        if (name) {
            size_t length = strcspn(name, ">\"\n");
            text header = {0};
            coop_host_result result = read_header(host, name, length, &header);
            if (result == COOP_HOST_OK)
                result = splice(host, header.characters, false, to);
            free(header.characters);
            TRY(result);
            if (is_users)
                append_number(to, "#line ", number, "\n");
            rest = name + length + (name + length < end);
        }
        append(to, rest, (size_t)(end - rest));
        append_string(to, "\n");
        is_in_comment = ends_in_comment(line, end, is_in_comment);
        line = *end ? end + 1 : end;
    }
    return COOP_HOST_OK;
}

// ---- Building

#define PATH_OPTION "-DCOOP__HOST_PATH=" // by which a launch knows what a kernel was built for

static bool is_pocl(const coop_host *host) {
    return strcmp(host->runtime, "Portable Computing Language") == 0;
}

static void write_prelude(const coop_host *host, text *source, text *options) {
    append_number(options, "-cl-kernel-arg-info " PATH_OPTION, host->path, " ");
    if (host->path & C11)
        append_string(options, host->opencl_major == 2 ? "-cl-std=CL2.0 " : "-cl-std=CL3.0 ");
    for (size_t bit = 0; bit < COUNT_OF(switch_names); bit++) {
        append_string(source, "#define COOP__");
        append_string(source, switch_names[bit]);
        append_number(source, " ", host->path >> bit & 1, "\n");
    }
    if (is_pocl(host)) {
        append_number(source, "#define COOP__LOCAL_BYTES ", host->local_bytes, "\n");
        append_string(source, "#define COOP__KEEP_CALLS 1\n"
                              "#pragma clang diagnostic ignored \"-Wpragma-clang-attribute\"\n"
                              "#pragma clang attribute push(__attribute__((always_inline)),"
                              " apply_to=function)\n");
    } else if (strcmp(host->runtime, "Oclgrind") == 0) {
        append_string(source, "#define COOP__NO_INLINING 1\n");
        append_string(options, "-cl-opt-disable ");
    } else if (host->is_cpu && strncmp(host->runtime, "Intel", 5) == 0) {
        append_string(source, "#define COOP__SOUND_BARRIERS 1\n");
    }
    append_string(source, "#line 1\n");
}

static coop_host_result compile(coop_host *host, const char *source, const char *options,
                                cl_program *built) {
    cl_int code;
    cl_program program = clCreateProgramWithSource(host->context, 1, &source, NULL, &code);
    TRY(driver(host, code, "take a program"));
    code = clBuildProgram(program, 1, &host->device, options, NULL, NULL);
    if (code == CL_SUCCESS) {
        *built = program;
        return COOP_HOST_OK;
    }
    size_t size = 0;
    clGetProgramBuildInfo(program, host->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = calloc(size + 1, 1);
    if (log)
        clGetProgramBuildInfo(program, host->device, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    fail(host, COOP_HOST_BUILD_ERROR, "the build failed with error %d:\n%s", code, log ? log : "");
    free(log);
    clReleaseProgram(program);
    return COOP_HOST_BUILD_ERROR;
}

coop_host_result coop_host_build(coop_host *host, const char *source, const char *options,
                                 cl_program *program) {
    TRY(check_ready(host));
    if (!source || !program)
        return REFUSE(host, "coop_host_build needs a source, and a place for the program");
    *program = NULL;
    text whole = {0}, all_options = {0};
    write_prelude(host, &whole, &all_options);
    append_string(&all_options, options ? options : "");
    coop_host_result result = splice(host, source, true, &whole);
    append_string(&whole, is_pocl(host) ? "\n#pragma clang attribute pop\n" : "");
    if (result == COOP_HOST_OK && (whole.has_failed || all_options.has_failed))
        result = out_of_memory(host);
    if (result == COOP_HOST_OK)
        result = compile(host, whole.characters, all_options.characters, program);
    free(whole.characters);
    free(all_options.characters);
    return result;
}

static coop_host_result make_kernel(coop_host *host, cl_program program, const char *name,
                                    cl_kernel *kernel) {
    cl_int code;
    *kernel = clCreateKernel(program, name, &code);
    return driver(host, code, "make a kernel");
}
