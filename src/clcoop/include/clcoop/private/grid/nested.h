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

typedef struct {
    bool coop__is_on;

    // The wave's way through the pass's items, or through its deferred ranges.
    ulong size, next;
    uint batch, left_in_batch; // a batch is 0 in the second pass

    // This lane's item and range. With coop__has_item, the user's code gives the range.
    bool coop__is_loading, coop__has_item;
    ulong coop__index;
    long coop__first, coop__end;

    // The wave's ranges, end to end.
    ulong own_end; // where this lane's ends among them
    ulong shift;   // from a place within this lane's part to the inner index
    ulong done, total;

    // This step's work: the inner indices from coop__first to coop__end, for this item.
    ulong coop__owner;
} coop__walk;

COOP__INLINE uint coop__grid_waves(coop__grid grid) {
    return grid.group->groups * coop_wave_count();
}

// Neighbours are in different groups, so that a few items spread over many compute units.
COOP__INLINE uint coop__grid_wave(coop__grid grid) {
    return coop_wave_id() * grid.group->groups + grid.group->rank;
}

// ---- The first pass

// The grid must be live, unless `size` is 0.
COOP__INLINE coop__walk coop__walk_over(coop__grid grid, ulong size) {
    uint waves = coop__grid_waves(grid), batch = 1;
    if (size > waves)
        batch = ((uint)min(size, (ulong)waves * COOP__MOST_BATCH) + waves - 1) / waves;
    coop__walk walk = {0};
    walk.coop__is_on = true;
    walk.size = size;
    walk.batch = walk.left_in_batch = batch;
    walk.next = coop__grid_wave(grid) * batch;
    return walk;
}

COOP__INLINE coop__walk coop__walk_begin(coop__grid grid, long size) {
    return coop__walk_over(grid, coop__grid_is_live(grid) ? max(size, 0L) : 0);
}

COOP__INLINE void coop__take_items(coop__grid grid, coop__walk *walk) {
    uint taken = min(walk->left_in_batch, coop_lane_count());
    walk->coop__index = walk->next + coop_lane_id();
    walk->coop__has_item = coop_lane_id() < taken && walk->coop__index < walk->size;
    walk->next += taken;
    walk->left_in_batch -= taken;
    if (walk->left_in_batch == 0) {
        walk->next += (coop__grid_waves(grid) - 1) * walk->batch;
        walk->left_in_batch = walk->batch;
    }
}

// False if the wave must keep the range. Among more items than there is room for, a range must be
// longer to be set aside, so that the longest find room.
COOP__INLINE bool coop__defer(coop__grid grid, const coop__walk *walk, ulong length) {
    uint crowding =
        (uint)min(walk->size, 7ul * grid.shape.most_deferred) / grid.shape.most_deferred;
    if (length <= grid.shape.longest_range * (1 + crowding))
        return false;
    uint sense = coop__sense_index(grid);
    ulong place = coop__claim_since(&coop__barrier_of(grid)->deferred[sense],
                                    grid.group->deferred_before[sense], 1);
    if (place >= grid.shape.most_deferred)
        return false;
    coop__deferred_range range = {walk->coop__index, walk->coop__first, walk->coop__end};
    coop__deferred_of(grid)[place] = range;
    return true;
}

// ---- The second pass. The waves form clusters, and each range is cut up within one cluster.

COOP__INLINE uint coop__clusters(coop__grid grid, uint ranges) {
    return min((ranges + COOP__CLUSTER_RANGES - 1) / COOP__CLUSTER_RANGES, coop__grid_waves(grid));
}

COOP__INLINE void coop__begin_second_pass(coop__grid grid, coop__walk *walk) {
    walk->batch = 0;
    walk->size = grid.group->deferred;
    walk->next = coop__grid_wave(grid) % coop__clusters(grid, walk->size);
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
    ulong piece = (length / (members * COOP_MAX_LANES) + 1) * COOP_MAX_LANES;
    walk->coop__index = range.index;
    walk->coop__first = range.first + min(length, member * piece);
    walk->coop__end = range.first + min(length, (member + 1) * piece);
}

// ---- Both passes

// Then it is the first lane's. Such rounds are short, and quicker for not looking.
COOP__INLINE bool coop__has_one_item(const coop__walk *walk) {
    return walk->batch == 1;
}

// Called by the whole wave, once each lane has its range.
COOP__INLINE void coop__walk_load(coop__grid grid, coop__walk *walk) {
    ulong length = walk->coop__end > walk->coop__first ? walk->coop__end - walk->coop__first : 0;
    if (length > grid.shape.longest_range && walk->coop__has_item &&
        coop__defer(grid, walk, length))
        length = 0;
    coop__length_prefix prefix = {0, length, coop__length_wave_broadcast(length, 0)};
    if (!coop__has_one_item(walk))
        prefix = coop__length_wave_scan(length);
    walk->own_end = prefix.inclusive;
    walk->shift = walk->coop__first - prefix.exclusive;
    walk->done = 0;
    walk->total = prefix.total;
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

// Gives each lane one place. A wave of one lane gets its whole range.
COOP__INLINE void coop__deal(coop__walk *walk) {
    uint owner = coop__has_one_item(walk) ? 0 : coop__owning_lane(walk);
    ulong place = walk->done + coop_lane_id();
    ulong count = COOP_MAX_LANES == 1 ? walk->total : place < walk->total;
    walk->coop__owner = coop__length_wave_broadcast(walk->coop__index, owner);
    walk->coop__first = coop__length_wave_broadcast(walk->shift, owner) + place;
    walk->coop__end = walk->coop__first + count;
    walk->done += COOP_MAX_LANES == 1 ? count : coop_lane_count();
}

// Moves on to work or, failing that, to loading. False at the end of the wave's pass.
COOP__INLINE bool coop__walk_step(coop__grid grid, coop__walk *walk) {
    walk->coop__is_loading = walk->done >= walk->total;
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
        coop__begin_second_pass(grid, walk);
    coop__before_leader(); // PoCL needs one before a branch on what was read from local memory
}

// Shows the compiler that, among several lanes, each has one place at most.
COOP__INLINE long coop__next_inner(long inner) {
    return COOP_MAX_LANES == 1 ? inner + 1 : LONG_MAX;
}

// Goes after a loop that holds a barrier, where PoCL needs another.
COOP__INLINE bool coop__after_loop(void) {
    coop__before_leader();
    return false;
}

// The body of a shared loop has a variable of this name, which hides the type. Not every work-item
// runs such a body, so what the whole grid must reach does not build there.
typedef char coop__SHARED_LOOP;
#define COOP__OUTSIDE_LOOPS ((void)sizeof(char[sizeof(coop__SHARED_LOOP) == 1 ? 1 : -1]))

// The loops around a user's body. `declare(name, outer, index)` declares the item at `index`.
// The innermost loop runs once, so that `break` does what `continue` does on every path.
#define COOP__WALK(name, begin, step, end_pass, declare, outer, inner, first, end)                 \
    for (bool coop__outermost = (COOP__OUTSIDE_LOOPS, true); coop__outermost;                      \
         coop__outermost = coop__after_loop())                                                     \
        for (coop__walk coop__at = begin; coop__at.coop__is_on; end_pass)                          \
            while (step)                                                                           \
                if (coop__at.coop__is_loading) {                                                   \
                    if (coop__at.coop__has_item) {                                                 \
                        declare(name, outer, coop__at.coop__index);                                \
                        coop__at.coop__first = (first);                                            \
                        coop__at.coop__end = (end);                                                \
                    }                                                                              \
                    coop__walk_load(COOP__GRID(name), &coop__at);                                  \
                } else                                                                             \
                    for (long coop__inner = coop__at.coop__first, inner, coop__once,               \
                              coop__SHARED_LOOP;                                                   \
                         inner = coop__inner, coop__once = 1, coop__inner < coop__at.coop__end;    \
                         coop__inner = coop__next_inner(coop__inner))                              \
                        for (declare(name, outer, coop__at.coop__owner); coop__once; coop__once = 0)
