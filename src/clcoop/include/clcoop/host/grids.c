// Part of host.c: makes grids and worklists, once the device has passed private/grid/probe.cl.

static cl_ulong ticks_in(const coop_host *host, double seconds) {
    double ticks = seconds * host->ticks_per_second + 1;
    return ticks < 0x1p62 ? (cl_ulong)ticks : 1ull << 62;
}

static coop_host_result add_piles(coop_host_structure *worklist) {
    coop_host *host = worklist->host;
    TRY(check_capacity(worklist, 2));
    cl_ulong stage_bytes = host->is_cpu ? least(16384, host->local_bytes / 4) : 0;
    worklist->grid.stage_slots = (cl_uint)(stage_bytes / worklist->item_bytes);
    worklist->stage_bytes = most(stage_bytes, 16);
    cl_ulong pile_bytes = most(worklist->capacity, 1) * worklist->item_bytes;
    TRY(add_buffer(worklist, 2 * pile_bytes, &worklist->items));
    return zero(host, worklist->items, 0, worklist->item_bytes); // a bad index reads it
}

static coop_host_result lay_out_tried_grid(coop_host_structure *grid) {
    coop_host *host = grid->host;
    grid_shape *shape = &grid->grid;
    cl_uint fitting = host->ticks_per_second > 0 ? groups_that_may_fit(host, 1) : 1;
    cl_uint groups = shape->most_groups ? (cl_uint)least(shape->most_groups, fitting) : fitting;
    shape->timeout_ticks = ticks_in(host, grid->timeout);
    shape->quiet_ticks = ticks_in(host, host->is_cpu ? 0.02 : host->path & NVIDIA ? 2e-6 : 1e-4);
    shape->capacity = grid->capacity;
    shape->most_groups = groups;
    shape->flags_from = UINT32_MAX; // the counter serves all sizes
    shape->longest_range = host->is_cpu ? 8192 : 256;
    shape->most_deferred = 256 * (cl_uint)least(groups, host->compute_units);
    grid->zeroed_bytes = GRID_MEETINGS_OFFSET + GRID_MEETINGS_BYTES + (cl_ulong)LINE_BYTES * groups;
    cl_ulong scratch =
        (cl_ulong)GRID_SLOT_BYTES * groups + GRID_DEFERRED_BYTES * shape->most_deferred;
    TRY(add_buffer(grid, grid->zeroed_bytes + scratch, &grid->state));
    return grid->kind == WORKLIST ? add_piles(grid) : COOP_HOST_OK;
}

// ---- The probe

enum { PROBE_SHARE = 512, PROBE_ROUNDS = 32 };

typedef struct {
    cl_program program;
    cl_kernel wait_in_vain, pass_messages;
    cl_mem words, counts;
    coop_host_structure *grid;
} grid_probe;

static double seconds_now(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Twice the best of several rates, since a wait may be quicker in another kernel.
static coop_host_result time_ticks(coop_host *host, grid_probe *probe) {
    cl_ulong ticks = 1024;
    size_t one = 1;
    double rate = 0;
    for (int timings = 0; timings < 8; timings++) {
        coop_host_arg args[] = {COOP_HOST_VALUE(probe->counts), COOP_HOST_VALUE(ticks)};
        double start = seconds_now();
        TRY(coop_host_launch(host, probe->wait_in_vain, 1, &one, &one, args, COUNT_OF(args)));
        TRY(driver(host, clFinish(host->queue), "wait for a kernel"));
        double seconds = seconds_now() - start;
        if (seconds >= 0.005)
            rate = (double)ticks / seconds > rate ? (double)ticks / seconds : rate;
        else if ((ticks *= 2) != 0)
            rate = 0, timings = -1;
        else
            return fail(host, COOP_HOST_DEVICE_ERROR, "the device does not wait");
    }
    host->ticks_per_second = 2 * rate;
    return COOP_HOST_OK;
}

static coop_host_result run_grid_probe(coop_host *host, grid_probe *probe) {
    TRY(coop_host_build(host, "#include <clcoop/private/grid/probe.cl>", NULL, &probe->program));
    TRY(make_kernel(host, probe->program, "wait_in_vain", &probe->wait_in_vain));
    TRY(make_kernel(host, probe->program, "pass_messages", &probe->pass_messages));
    coop_host_structure wanted = {.host = host, .kind = GRID, .timeout = 1}, buffers = wanted;
    cl_uint counts[2], share = PROBE_SHARE, rounds = PROBE_ROUNDS;
    TRY(add_buffer(&buffers, 4ull * share * groups_that_may_fit(host, 1), &probe->words));
    TRY(add_buffer(&buffers, sizeof counts, &probe->counts));
    TRY(zero(host, probe->counts, 0, sizeof counts));
    TRY(time_ticks(host, probe));

    TRY(create(wanted, lay_out_tried_grid, &probe->grid));
    coop_host_arg args[] = {COOP_HOST_STRUCTURE(probe->grid), COOP_HOST_VALUE(probe->words),
                            COOP_HOST_VALUE(share), COOP_HOST_VALUE(rounds),
                            COOP_HOST_VALUE(probe->counts)};
    cl_ulong groups = 0;
    for (int attempt = 0; attempt < 3 && groups < 2; attempt++) { // the machine may be busy
        TRY(coop_host_launch(host, probe->pass_messages, 1, NULL, NULL, args, COUNT_OF(args)));
        TRY(coop_host_status(probe->grid, &groups));
    }
    TRY(download(host, counts, probe->counts, 0, sizeof counts));
    return groups > 1 && counts[0] == 0 && counts[1] == rounds ? COOP_HOST_OK
                                                               : COOP_HOST_DEVICE_ERROR;
}

// Any failure leaves grids at one group, which is always right.
static void try_grids(coop_host *host) {
    static const char *const stalling_vendors[] = {"Apple", "ARM", "Arm"}; // see policies.py
    bool may_wait = host->path & (NVIDIA | C11) && groups_that_may_fit(host, 1) > 1;
    for (size_t place = 0; !host->is_cpu && place < COUNT_OF(stalling_vendors); place++)
        may_wait &= !strstr(host->vendor, stalling_vendors[place]);
    grid_probe probe = {0};
    if (!may_wait || run_grid_probe(host, &probe) != COOP_HOST_OK)
        host->ticks_per_second = 0;
    host->has_tried_grids = true;
    coop_host_structure_release(probe.grid);
    cl_kernel kernels[] = {probe.wait_in_vain, probe.pass_messages};
    cl_mem buffers[] = {probe.words, probe.counts};
    release_all(probe.program, kernels, COUNT_OF(kernels), buffers, COUNT_OF(buffers));
}

// ---- The calls

static coop_host_result lay_out_grid(coop_host_structure *grid) {
    if (!(grid->timeout > 0 && grid->timeout < 1e300))
        return REFUSE(grid->host, "timeout must be a positive, finite number of seconds");
    if (!grid->host->has_tried_grids)
        try_grids(grid->host);
    return lay_out_tried_grid(grid);
}

coop_host_result coop_host_grid_init(coop_host *host, double timeout, cl_uint max_groups,
                                     coop_host_structure **grid) {
    coop_host_structure wanted = {
        .host = host, .kind = GRID, .timeout = timeout, .grid.most_groups = max_groups};
    return create(wanted, lay_out_grid, grid);
}

coop_host_result coop_host_worklist_init(coop_host *host, size_t item_bytes, cl_ulong capacity,
                                         double timeout, cl_uint max_groups,
                                         coop_host_structure **worklist) {
    coop_host_structure wanted = {.host = host,
                                  .kind = WORKLIST,
                                  .item_bytes = item_bytes,
                                  .capacity = capacity,
                                  .timeout = timeout,
                                  .grid.most_groups = max_groups};
    return create(wanted, lay_out_grid, worklist);
}
