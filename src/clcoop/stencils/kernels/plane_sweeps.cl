// The CPU shape: a stage's arithmetic on a plane. See planes.cl.
//
// The host also generates, for each stage:
//   FOR_EACH_NEWEST0(DO)   DO(array, the furthest plane ahead that it reads there)

// A core cannot compute while it waits for memory. So each step's sweep has the cache fetch its
// share of the rows that the next turn loads or stores, a little with each batch.
typedef struct {
    size_t start, row_bytes; // an address, and the distance to the next row's
    int stride;              // from batch to batch
} errand;

// Whole rows lie end to end, so a share of them is one run of addresses. Else each row is a run.
COOP__INLINE bool has_one_run(const task *task) {
    range columns = task->tile->owned[X];
    return RANK < 3 || columns.end - columns.first == size_of(task->grid, X);
}

// Floats divide sooner than integers, and a hint may be a little off.
COOP__INLINE int quotient(int count, int parts) {
    return (float)(count + parts - 1) / parts;
}

COOP__INLINE int share_of_rows(const task *task, range rows) {
    return quotient(rows.end - rows.first, task->grid->job->steps);
}

COOP__INLINE void plan_errand(const task *task, errand *errand, global const item *array,
                              const range *box, int z, int run_batches) {
    const grid *grid = task->grid;
    range rows = overlap(box[Y], 0, size_of(grid, Y));
    range columns = overlap(box[X], 0, size_of(grid, X));
    int run_items = columns.end - columns.first, step = task->node->step;
    long first = offset_of(grid, 0, clamp(z, 0, size_of(grid, Z) - 1), rows.first, columns.first);
    if (has_one_run(task)) {
        run_items = quotient((rows.end - rows.first) * run_items, grid->job->steps);
        first += step * run_items;
    } else {
        first += (long)step * share_of_rows(task, rows) * size_of(grid, X);
    }
    errand->start = (size_t)array + first * sizeof(item);
    errand->row_bytes = size_of(grid, X) * sizeof(item);
    errand->stride = quotient(run_items * sizeof(item), run_batches);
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

// How far on the plane lies that stands for the one `dz` on. A plane beyond a reflecting side is
// computed as its image is, from planes in reverse order.
COOP__INLINE int planes_to(const task *task, int dz) {
    int z = task->plane.index;
    if (RULE(Z, LOW) == EDGE)
        dz = max(dz, -z);
    if (RULE(Z, HIGH) == EDGE)
        dz = min(dz, size_of(task->grid, Z) - 1 - z);
    return task->plane.is_mirrored ? -dz : dz;
}

#define FIND_PLANES(n, start, field)                                                               \
    global const array##n##_item *planes##n[2 * RADIUS_Z + 1];                                     \
    _Pragma("unroll") for (int dz = -RADIUS_Z; dz <= RADIUS_Z; dz++) {                             \
        int slot = slot_at(tile, task->node->sources[n] + planes_to(task, dz));                    \
        planes##n[RADIUS_Z + dz] = tile->planes[clamp(slot, 0, MOST_SLOTS - 1)]; /* or unused */   \
    }

#define READ(reader, n, dz, dy, dx)                                                                \
    *(global const LANES_TYPE(n) *)(planes##n[RADIUS_Z + dz] + dy * pitch + dx + at)

#define BATCH_ITEMS (BATCH * LANES)

// A single step reads its planes where they lie, and so has no time to fetch them in. It asks for
// the lines ahead in the newest plane of each array, and in its result.
COOP__INLINE void prefetch_batch(global const void *plane, long first, int item_bytes) {
#pragma unroll
    for (int bytes = 0; bytes < BATCH_ITEMS * item_bytes; bytes += LINE_BYTES)
        coop__prefetch_for_core((global const uchar *)plane + first * item_bytes + PREFETCH_BYTES +
                                bytes);
}

#define PREFETCH_NEWEST(n, dz)                                                                     \
    prefetch_batch(planes##n[RADIUS_Z + dz], first, sizeof(array##n##_item));

// With no store between them, a batch's vectors share their loads.
#define SWEEP_BATCH(stage)                                                                         \
    array0_lanes values[BATCH];                                                                    \
    _Pragma("unroll") for (int next = 0; next < BATCH; next++) {                                   \
        long at = first + next * LANES;                                                            \
        STAGE##stage(values[next], scalars, 0);                                                    \
    }                                                                                              \
    global LANES_TYPE(0) *results = (global LANES_TYPE(0) *)(plane + first);                       \
    _Pragma("unroll") for (int next = 0; next < BATCH; next++) {                                   \
        results[next] = values[next];                                                              \
    }

// The last batch is a run of its own, so that in an array it can overlap the one before it. The
// results there are set aside meanwhile, since they may lie over what that batch reads.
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
        int run =                                                                                  \
            has_one_run(task) ? batches : quotient(batches, share_of_rows(task, tile->held[Y]));   \
        long pitch = tile->pitch, first = spots.first;                                             \
        long last = is_in_array ? spots.end - BATCH_ITEMS : first + (batches - 1) * BATCH_ITEMS;   \
        bool is_single = grid->job->steps == 1 && tile->is_like_grid;                              \
        errand loads, stores;                                                                      \
        plan_errand(task, &loads, grid->input##field, tile->held, tile->next_loaded, run);         \
        plan_errand(task, &stores, grid->outputs[field], tile->owned, tile->next_stored, run);     \
        item aside[BATCH_ITEMS];                                                                   \
        int repeated = 0;                                                                          \
        while (first < spots.end) {                                                                \
            repeated = max(first - last, 0L);                                                      \
            for (int spot = 0; spot < repeated; spot++)                                            \
                aside[spot] = plane[last + spot];                                                  \
            first -= repeated;                                                                     \
            long end = clamp(last, first + 1, first + max(run, 1) * BATCH_ITEMS);                  \
            for (size_t load = loads.start, store = stores.start; first < end;                     \
                 first += BATCH_ITEMS) {                                                           \
                if (is_single) {                                                                   \
                    FOR_EACH_NEWEST##stage(PREFETCH_NEWEST)                                        \
                        prefetch_batch(plane, first, sizeof(item));                                \
                } else {                                                                           \
                    coop__prefetch_ahead(load);                                                    \
                    load += loads.stride;                                                          \
                    coop__prefetch_ahead(store);                                                   \
                    store += stores.stride;                                                        \
                }                                                                                  \
                SWEEP_BATCH(stage)                                                                 \
            }                                                                                      \
            loads.start += loads.row_bytes;                                                        \
            stores.start += stores.row_bytes;                                                      \
        }                                                                                          \
        for (int spot = 0; spot < repeated; spot++)                                                \
            plane[last + spot] = aside[spot];                                                      \
    }
FOR_EACH_STAGE(DEFINE_SWEEP)
