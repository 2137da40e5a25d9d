// The CPU shape: a stage's arithmetic on a plane. See planes.cl.

// A core cannot compute while it waits for memory. So each step's sweep has the cache fetch its
// share of the rows that the next turn loads or stores, a little at a time.
typedef struct {
    size_t next, row_end; // addresses
    size_t stride, row_gap, row_pitch;
} errand;

COOP__INLINE void plan_errand(const task *task, errand *errand, global const item *array,
                              const range *box, int z, int batches) {
    const grid *grid = task->grid;
    range rows = overlap(box[Y], 0, size_of(grid, Y));
    range columns = overlap(box[X], 0, size_of(grid, X));
    int width = columns.end - columns.first;
    // Floats divide sooner than integers, and a hint may be a little off.
    float share = (float)((rows.end - rows.first) * width) / (int)grid->job->steps;
    int done = share * task->node->step, row = RANK < 3 ? 0 : (float)done / width;
    z = clamp(z, 0, size_of(grid, Z) - 1);
    size_t start = (size_t)(array + offset_of(grid, 0, z, rows.first + row, columns.first));
    errand->next = start + (done - row * width) * sizeof(item);
    errand->stride = (int)(share * sizeof(item) / batches);
    errand->row_pitch = size_of(grid, X) * sizeof(item);
    errand->row_gap = errand->row_pitch - width * sizeof(item);
    errand->row_end = RANK < 3 || errand->row_gap == 0 ? (size_t)-1 : start + width * sizeof(item);
}

COOP__INLINE void run_errand(errand *errand) {
#if COOP__NATIVE // there it may point anywhere; OpenCL's own prefetch is ignored
    __builtin_prefetch((global const void *)errand->next, 0, 2);
#endif
    errand->next += errand->stride;
    if (RANK == 3 && errand->next >= errand->row_end) {
        errand->next += errand->row_gap;
        errand->row_end += errand->row_pitch;
    }
}

// The spots that a stage computes. In the ring they begin on a vector, and may run on into the
// slot's padding. In an array they must be the very cells, and at least one batch.
COOP__INLINE range swept_spots(const task *task, int field, bool is_in_array) {
    const grid *grid = task->grid;
    range rows = task->rows;
    if (!HAS_RULE(Y, PERIODIC))
        rows = overlap(rows, KEPT(field, Y, LOW), size_of(grid, Y) - KEPT(field, Y, HIGH));
    int first = spot_of(task->tile, rows.first, task->columns.first);
    int end = rows.first < rows.end ? spot_of(task->tile, rows.end - 1, task->columns.end) : 0;
    return (range){is_in_array ? first : first / LANES * LANES, end};
}

// A plane beyond a reflecting side is computed as its image is, from planes in reverse order.
#define FIND_PLANES(n, start, field)                                                               \
    global const array##n##_item *planes##n[2 * RADIUS_Z + 1];                                     \
    _Pragma("unroll") for (int dz = -RADIUS_Z; dz <= RADIUS_Z; dz++) {                             \
        int slot = slot_at(tile, task->node->sources[n] + (task->plane.is_mirrored ? -dz : dz));   \
        planes##n[RADIUS_Z + dz] = tile->planes[clamp(slot, 0, MOST_SLOTS - 1)]; /* or unused */   \
    }

#define READ(reader, n, dz, dy, dx)                                                                \
    *(global const LANES_TYPE(n) *)(planes##n[RADIUS_Z + dz] + dy * pitch + dx + at)

#define BATCH_ITEMS (BATCH * LANES)
#define DEFINE_SWEEP(stage, field)                                                                 \
    COOP__CALLED void sweep##stage(const task *task, global item *plane, bool is_in_array,         \
                                   SCALARS_SPACE const scalar_values *restrict scalars) {          \
        const tile *tile = task->tile;                                                             \
        const grid *grid = task->grid;                                                             \
        range spots = swept_spots(task, field, is_in_array);                                       \
        if (spots.first >= spots.end)                                                              \
            return;                                                                                \
        FOR_EACH_ARRAY(FIND_PLANES)                                                                \
        int batches = (spots.end - spots.first - 1) / BATCH_ITEMS + 1;                             \
        long pitch = tile->pitch, first = spots.first;                                             \
        long last = is_in_array ? spots.end - BATCH_ITEMS : first + (batches - 1) * BATCH_ITEMS;   \
        errand loads, stores;                                                                      \
        plan_errand(task, &loads, grid->input##field, tile->held, tile->next_loaded, batches);     \
        plan_errand(task, &stores, grid->outputs[field], tile->owned, tile->next_stored, batches); \
        for (; batches > 0; batches--, first = min(first + BATCH_ITEMS, last)) {                   \
            run_errand(&loads);                                                                    \
            run_errand(&stores);                                                                   \
            array0_lanes values[BATCH]; /* with no store between them, they share their loads */   \
            _Pragma("unroll") for (int next = 0; next < BATCH; next++) {                           \
                long at = first + next * LANES;                                                    \
                STAGE##stage(values[next], scalars, 0);                                            \
            }                                                                                      \
            global LANES_TYPE(0) *results = (global LANES_TYPE(0) *)(plane + first);               \
            _Pragma("unroll") for (int next = 0; next < BATCH; next++) {                           \
                results[next] = values[next];                                                      \
            }                                                                                      \
        }                                                                                          \
    }
FOR_EACH_STAGE(DEFINE_SWEEP)
