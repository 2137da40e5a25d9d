// Part of grid.h: shares out a loop over items together with each item's inner loop.
//
// A wave takes an item for each lane, lays their ranges end to end and works along them, one place
// for each lane at a step (Merrill, Garland and Grimshaw, 2012). It sets long ranges aside. If a
// sync then finds any, a second pass cuts each of them up among many waves.

#define COOP__SCAN_NAME(suffix) coop__length##suffix
#define COOP__SCAN_TYPE ulong
#define COOP__SCAN_OP(a, b) ((a) + (b))
#define COOP__SCAN_IDENTITY 0ul
#include <clcoop/private/group/scan.h>

#define COOP__MOST_BATCH (COOP__CPU ? 64u : COOP_MAX_LANES) // adjacent items that a wave takes
#define COOP__CLUSTER_RANGES 512u // the most deferred ranges that one wave looks through

#define COOP__WHOLE_PORTION (1u << 24)
#define COOP__RUN_UNIT 64 // in which the lengths of deferred ranges are summed

typedef struct {
    bool coop__is_on;

    // The wave's way through the pass's items, or through its deferred ranges.
    ulong size, next;
    uint batch, left_in_batch; // a batch is 0 in the second pass

    // This lane's item and range. With coop__has_item, the user's code gives the range.
    bool coop__is_loading, coop__has_item;
    ulong coop__index;
    ulong coop__batch_end; // a wave of one lane goes through its batch in a loop of its own
    long coop__first, coop__end;

    // The wave's ranges, end to end.
    ulong own_end; // where this lane's ends among them
    ulong shift;   // from a place within this lane's part to the inner index
    ulong done, total;

    // This step's work: the inner indices from coop__first to coop__end, for this item.
    ulong coop__owner;

    // What a drain carries from pass to pass. These are no struct of their own, which NVIDIA's
    // compiler would keep in slow private memory, and the whole walk with it.
    ulong last_tick; // when the pass began, or the clock was last read in rounds that run alone
    uint rounds_alone;
    bool is_sliced; // this and the rest are for worklist/slices.h
    bool is_wary;   // it must look at each batch before it runs it
    ulong steps;
    uint credit;
    uint notes; // of this pass, as bits
} coop__walk;

COOP__INLINE uint coop__grid_waves(coop__grid grid) {
    return grid.group->waves;
}

// Neighbours are in different groups, so that a few items spread over many compute units.
COOP__INLINE uint coop__grid_wave(coop__grid grid) {
    return coop_wave_id() * grid.group->groups + grid.group->rank;
}

// ---- The first pass

// Over the items from `first` below `end`. The grid must be live, unless there are none.
COOP__INLINE void coop__begin_first_pass(coop__grid grid, coop__walk *walk, ulong first,
                                         ulong end) {
    uint waves = coop__grid_waves(grid), batch = 1;
    if (end - first > waves)
        batch = ((uint)min(end - first, (ulong)waves * COOP__MOST_BATCH) + waves - 1) / waves;
    walk->size = end;
    walk->batch = walk->left_in_batch = batch;
    walk->next = first + coop__grid_wave(grid) * batch;
}

COOP__INLINE coop__walk coop__walk_over(coop__grid grid, ulong size) {
    coop__walk walk = {0};
    walk.coop__is_on = true;
    coop__begin_first_pass(grid, &walk, 0, size);
    return walk;
}

COOP__INLINE coop__walk coop__walk_begin(coop__grid grid, long size) {
    return coop__walk_over(grid, coop__grid_may_work(grid) ? max(size, 0L) : 0);
}

COOP__INLINE void coop__take_items(coop__grid grid, coop__walk *walk) {
#if COOP_MAX_LANES == 1
    walk->coop__has_item = true;
    walk->coop__index = walk->next;
    walk->coop__batch_end = min(walk->next + walk->batch, walk->size);
    walk->next += coop__grid_waves(grid) * walk->batch;
#else
    uint taken = min(walk->left_in_batch, coop_lane_count());
    walk->coop__index = walk->next + coop_lane_id();
    walk->coop__has_item = coop_lane_id() < taken && walk->coop__index < walk->size;
    walk->next += taken;
    walk->left_in_batch -= taken;
    if (walk->left_in_batch == 0) {
        walk->next += (coop__grid_waves(grid) - 1) * walk->batch;
        walk->left_in_batch = walk->batch;
    }
    walk->coop__batch_end = walk->coop__index + walk->coop__has_item;
#endif
}

// Sets this lane's range aside for the second pass, if there is room.
COOP__INLINE bool coop__defer(coop__grid grid, const coop__walk *walk) {
    global coop__barrier_state *counts = coop__barrier_of(grid);
    uint sense = coop__sense_index(grid);
    ulong place =
        coop__claim_since(&counts->deferred[sense], grid.group->deferred_before[sense], 1);
    if (place >= grid.shape.most_deferred)
        return false;
    coop__deferred_range range = {walk->coop__index, walk->coop__first, walk->coop__end};
    coop__deferred_of(grid)[place] = range;
    if (COOP__SLICED ? walk->is_sliced : false)
        coop__counter_add(
            &counts->deferred_runs[sense],
            (uint)min((ulong)(range.end - range.first) / COOP__RUN_UNIT + 1, (ulong)UINT_MAX));
    return true;
}

// The length of this lane's range, or 0 if it was long and has been set aside. Among more items
// than there is room for, a range must be longer for that, so that the longest find room.
COOP__INLINE ulong coop__kept_length(coop__grid grid, const coop__walk *walk) {
    ulong length = walk->coop__end > walk->coop__first ? walk->coop__end - walk->coop__first : 0;
    if (COOP__IS_LIKELY(length <= grid.shape.longest_range) || !walk->coop__has_item)
        return length;
    uint crowding =
        (uint)min(walk->size, 7ul * grid.shape.most_deferred) / grid.shape.most_deferred;
    bool is_long = length > grid.shape.longest_range * (1 + crowding);
    return is_long && coop__defer(grid, walk) ? 0 : length;
}

// ---- The second pass. The waves form clusters, and each range is cut up within one cluster.

COOP__INLINE uint coop__clusters(coop__grid grid, uint ranges) {
    return min((ranges + COOP__CLUSTER_RANGES - 1) / COOP__CLUSTER_RANGES, coop__grid_waves(grid));
}

COOP__INLINE void coop__begin_second_pass(coop__grid grid, coop__walk *walk, uint ranges) {
    walk->batch = 0;
    walk->size = ranges;
    walk->next = coop__grid_wave(grid) % coop__clusters(grid, walk->size);
}

static inline ulong coop__portion_of(ulong length, uint portion) {
    return length / COOP__WHOLE_PORTION * portion +
           length % COOP__WHOLE_PORTION * portion / COOP__WHOLE_PORTION;
}

COOP__INLINE void coop__take_pieces(coop__grid grid, coop__walk *walk) {
    uint clusters = coop__clusters(grid, walk->size), wave = coop__grid_wave(grid);
    uint place = (uint)walk->next + coop_lane_id() * clusters;
    walk->next += coop_lane_count() * clusters;
    if (place >= walk->size)
        return;
    coop__deferred_range range = coop__deferred_of(grid)[place];
    uint members = (coop__grid_waves(grid) - wave % clusters + clusters - 1) / clusters;
    // Pieces are whole steps, so some members get none. A hash varies which ones those are.
    uint member = (wave / clusters + (place * 2654435769u >> 8)) % members;
    ulong length = range.end - range.first;
    if (COOP__SLICED ? walk->is_sliced : false) {
        ulong done = coop__portion_of(length, grid.group->place.portion);
        range.first += done;
        length = coop__portion_of(length, grid.group->next_portion) - done;
    }
    ulong piece = (length / (members * COOP_MAX_LANES) + 1) * COOP_MAX_LANES;
    walk->coop__index = range.index;
    walk->coop__batch_end = range.index + 1;
    walk->coop__first = range.first + min(length, member * piece);
    walk->coop__end = range.first + min(length, (member + 1) * piece);
}

// ---- Both passes

// Then it is the first lane's. Such rounds are short, and quicker for not looking.
COOP__INLINE bool coop__has_one_item(const coop__walk *walk) {
    return walk->batch == 1;
}

// Called by the whole wave, with the part of each lane's range that it is to run.
COOP__INLINE void coop__lay_end_to_end(coop__walk *walk, ulong length) {
#if COOP_MAX_LANES == 1
    walk->coop__end = walk->coop__first + length;
    walk->total = length;
#else
    coop__length_prefix prefix = {0, length, coop__length_wave_broadcast(length, 0)};
    if (!coop__has_one_item(walk))
        prefix = coop__length_wave_scan(length);
    walk->own_end = prefix.inclusive;
    walk->shift = walk->coop__first - prefix.exclusive;
    walk->done = 0;
    walk->total = prefix.total;
#endif
}

// Called by the whole wave, once each lane has its range.
COOP__INLINE void coop__walk_load(coop__grid grid, coop__walk *walk) {
    coop__lay_end_to_end(walk, coop__kept_length(grid, walk));
}

// The first lane whose range ends after this lane's place in the step, by bisection.
COOP__INLINE uint coop__owning_lane(const coop__walk *walk) {
    uint own_end = (uint)min(sub_sat(walk->own_end, walk->done), (ulong)COOP_MAX_LANES);
    uint last = coop_lane_count() - 1, owner = 0;
    for (uint stride = COOP_MAX_LANES / 2; stride > 0; stride /= 2)
        if (coop_lane_shuffle(own_end, min(owner + stride - 1, last)) <= coop_lane_id())
            owner += stride;
    return min(owner, last);
}

// Gives each lane one place.
COOP__INLINE void coop__deal(coop__walk *walk) {
    uint owner = coop__has_one_item(walk) ? 0 : coop__owning_lane(walk);
    ulong place = walk->done + coop_lane_id();
    walk->coop__owner = coop__length_wave_broadcast(walk->coop__index, owner);
    walk->coop__first = coop__length_wave_broadcast(walk->shift, owner) + place;
    walk->coop__end = walk->coop__first + (place < walk->total);
    walk->done += coop_lane_count();
}

// Moves on to work or, failing that, to loading. False at the end of the wave's pass.
COOP__INLINE bool coop__walk_step(coop__grid grid, coop__walk *walk) {
    walk->coop__is_loading = COOP_MAX_LANES == 1 ? true : walk->done >= walk->total;
    if (!walk->coop__is_loading) {
        coop__deal(walk);
        return true;
    }
    if (walk->next >= walk->size)
        return false;
    walk->coop__has_item = false;
    walk->coop__first = walk->coop__end = 0;
    if (walk->batch == 0)
        coop__take_pieces(grid, walk);
    else
        coop__take_items(grid, walk);
    return true;
}

// For the leader, after coop__grid_meet: notes how many ranges the pass has set aside.
COOP__INLINE uint coop__count_deferred(coop__grid grid, uint sense) {
    ulong before = grid.group->deferred_before[sense];
    ulong counter = coop__settled(&coop__barrier_of(grid)->deferred[sense]);
    uint count = min(counter - before, (ulong)grid.shape.most_deferred);
    grid.group->deferred_before[sense] = counter;
    grid.group->deferred = count;
    return count;
}

COOP__INLINE void coop__walk_end_pass(coop__grid grid, coop__walk *walk) {
    uint sense = coop__sense_index(grid);
    if (coop__grid_meet(grid))
        coop__count_deferred(grid, sense);
    walk->coop__is_on = coop__grid_conclude(grid) && grid.group->deferred > 0;
    if (walk->coop__is_on)
        coop__begin_second_pass(grid, walk, grid.group->deferred);
    coop__before_leader(); // PoCL needs one before a branch on what was read from local memory
}

// Goes after a loop that holds a barrier, where PoCL needs another.
COOP__INLINE bool coop__after_loop(void) {
    coop__before_leader();
    return false;
}

// The loops around a user's body. `steps` begins the names of three functions, which take `subject`
// and the walk: _step, _load and _end_pass. `declare(name, outer, index)` declares the item at
// `index`. The innermost loop runs once, so that `break` does what `continue` does on every path.
#define COOP__WALK(name, begin, steps, subject, after_body, declare, outer, inner, first, end)     \
    for (bool coop__outermost = (COOP__OUTSIDE_LOOPS, true); coop__outermost;                      \
         coop__outermost = coop__after_loop())                                                     \
        for (coop__walk coop__at = begin; coop__at.coop__is_on;                                    \
             steps##_end_pass(subject, &coop__at))                                                 \
            while (steps##_step(subject, &coop__at))                                               \
    COOP__STEP(name, steps##_load(subject, &coop__at), after_body, declare, outer, inner, first,   \
               end)

#if COOP_MAX_LANES == 1

// Plain loops over a batch and its ranges, which a CPU runs as it would the user's own.
#define COOP__STEP(name, load, after_body, declare, outer, inner, first, end)                      \
    for (; coop__at.coop__index < coop__at.coop__batch_end; coop__at.coop__index++)                \
        for (bool coop__is_due = true; coop__is_due;)                                              \
            for (declare(name, outer, coop__at.coop__index); coop__is_due; coop__is_due = false)   \
                for (long coop__inner =                                                            \
                              (coop__at.coop__has_item ? (coop__at.coop__first = (first),          \
                                                         coop__at.coop__end = (end), load)         \
                                                       : (void)0,                                  \
                               coop__at.coop__first),                                              \
                          inner, coop__once, coop__SHARED_LOOP;                                    \
                     inner = coop__inner, coop__once = 1, coop__inner < coop__at.coop__end;        \
                     after_body, coop__inner++)                                                    \
                    for (declare(name, outer, coop__at.coop__index); coop__once; coop__once = 0)

#else

// The inner loop shows the compiler that each lane has one place at most.
#define COOP__STEP(name, load, after_body, declare, outer, inner, first, end)                      \
    if (coop__at.coop__is_loading) {                                                               \
        if (coop__at.coop__has_item) {                                                             \
            declare(name, outer, coop__at.coop__index);                                            \
            coop__at.coop__first = (first);                                                        \
            coop__at.coop__end = (end);                                                            \
        }                                                                                          \
        load;                                                                                      \
    } else                                                                                         \
        for (long coop__inner = coop__at.coop__first, inner, coop__once, coop__SHARED_LOOP;        \
             inner = coop__inner, coop__once = 1, coop__inner < coop__at.coop__end;                \
             after_body, coop__inner = LONG_MAX)                                                   \
            for (declare(name, outer, coop__at.coop__owner); coop__once; coop__once = 0)

#endif
