// Part of passes.cl, for one segment: Adinets and Merrill's Onesweep. One reading counts the digits
// of all passes. In a pass, each tile publishes its counts and looks back for those before it.
//
// No tile relies on another to start or to go on. If a tile's counts stay missing, the group that
// needs them counts that tile itself, which it can since a pass does not change what it reads.

// A tile has a record for each digit: a count or, marked as a prefix, the index after its run. The
// pass's stamp vouches for it, so it needs no fence, and no clearing between passes.
#define COUNT_MASK ((1UL << 40) - 1)
#define IS_PREFIX (1UL << 40)
#define STAMP_OF(pass) ((ulong)((pass)->shift + 1) << 41)
#define WINDOW_TILES 4 // whose records are read at once

COOP__INLINE bool is_current(const sort_pass *pass, ulong record) {
    return record >> 41 == STAMP_OF(pass) >> 41;
}

// ---- The survey

// Lanes count in different copies, which lie on different banks.
typedef struct {
    uint counts[PASSES * COOP_DIGITS][SURVEY_COPIES];
    INDEX_WORD sums[PASSES * COOP_DIGITS];
    tile_scratch scan;
} survey_scratch;

// Whether any of a batch should come after the next item.
COOP__INLINE bool falls_in_batch(const sort_job *job, ulong first, const sort_key *keys) {
    KEY_WORD next[BATCH_ITEMS];
    uint reach = (uint)min(job->segments.size - first, BATCH_ITEMS * SURVEY_GROUP_SIZE + 1UL),
         falls = 0;
    load_batch(&job->source.keys, first, get_local_id(0) + 1, reach, SURVEY_GROUP_SIZE, next);
    FOR_EACH_IN_BATCH (item)
        falls |= (keys[item] ^ key_flip(job)) > key_in(job, next[item]);
    return falls;
}

// The keys are not flipped, which is quicker to do to their counts.
COOP__INLINE void count_all_digits(COOP_LOCAL survey_scratch *scratch, sort_key key) {
    COOP_LOCAL uint *own = scratch->counts[0] + (uint)get_local_id(0) % SURVEY_COPIES;
#pragma unroll
    for (uint pass = 0; pass < PASSES; pass++, own += COOP_DIGITS * SURVEY_COPIES)
        atomic_inc(own + (uint)(uchar)(key >> 8 * pass) * SURVEY_COPIES);
}

COOP__INLINE void survey_items(const sort_job *job, COOP_LOCAL survey_scratch *scratch,
                               global key_survey *survey) {
    const uint id = get_local_id(0), round_items = BATCH_ITEMS * SURVEY_GROUP_SIZE;
    key_spread spread = new_spread(job);
    bool is_unsorted = false;
    for (ulong first = get_group_id(0) * (ulong)round_items; first + id < job->segments.size;
         first += get_num_groups(0) * (ulong)round_items) {
        uint length = (uint)min(job->segments.size - first, (ulong)round_items);
        KEY_WORD items[BATCH_ITEMS];
        sort_key keys[BATCH_ITEMS];
        load_batch(&job->source.keys, first, id, length, SURVEY_GROUP_SIZE, items);
        FOR_EACH_IN_BATCH (item)
            widen_spread(&spread, keys[item] = key_of(items[item]));
        is_unsorted = is_unsorted || falls_in_batch(job, first, keys);
        if (length == round_items)
            FOR_EACH_IN_BATCH (item)
                count_all_digits(scratch, keys[item]);
        else
#pragma unroll 1
            for (uint place = id; place < length; place += SURVEY_GROUP_SIZE)
                count_all_digits(scratch, key_of(*keys_at(&job->source.keys, first + place)));
    }
    report_spread(survey, &spread);
    add_bits(&survey->is_unsorted, is_unsorted);
}

kernel __attribute__((reqd_work_group_size(SURVEY_GROUP_SIZE, 1, 1))) void
survey_keys(SORT_PARAMETERS, global key_survey *survey, global ulong *records) {
    COOP_LOCAL survey_scratch scratch;
    const sort_job job = SORT_JOB;
    uint id = get_local_id(0);
    if (job.segments.size == 0)
        return;
    for (ulong word = get_global_id(0); word < tile_count(job.segments.size) * COOP_DIGITS;
         word += get_global_size(0))
        records[word] = 0;
    for (uint word = id; word < sizeof(scratch.counts) / 4; word += SURVEY_GROUP_SIZE)
        ((COOP_LOCAL uint *)scratch.counts)[word] = 0;
    group_barrier(); // the counts are zero
    survey_items(&job, &scratch, survey);
    group_barrier(); // all have counted
    for (uint slot = id; slot < PASSES * COOP_DIGITS; slot += SURVEY_GROUP_SIZE) {
        uint count = 0;
        for (uint copy = 0; copy < SURVEY_COPIES; copy++)
            count += scratch.counts[slot ^ (uchar)key_flip(&job)][(copy + id) % SURVEY_COPIES];
        scratch.sums[slot] = count;
    }
    group_barrier(); // each digit has its count
    sum_counts(&scratch.scan, scratch.sums, PASSES * COOP_DIGITS, SURVEY_GROUP_SIZE);
    group_barrier(); // and now its start, after the items of earlier passes
    for (uint slot = id; slot < PASSES * COOP_DIGITS; slot += SURVEY_GROUP_SIZE)
        coop_atomic_add64(survey->starts + slot,
                          scratch.sums[slot] - scratch.sums[slot - slot % COOP_DIGITS]);
}

// ---- A pass

#define NOT_STALLED 0

// Finds where a digit's run begins. Returns NOT_STALLED, or 1 more than a tile whose count is
// missing. `records` are the digit's own, and `first_index` is where its items begin.
COOP__INLINE uint look_back(const sort_pass *pass, global ulong *records, ulong first_index,
                            uint own, uint patience, ulong *before) {
    *before = 0;
    for (uint unread = own;;) {
        ulong window[WINDOW_TILES];
#pragma unroll
        for (uint step = 0; step < WINDOW_TILES; step++)
            window[step] =
                step < unread
                    ? coop_atomic_load64(records + (ulong)(unread - 1 - step) * COOP_DIGITS)
                    : STAMP_OF(pass) | IS_PREFIX | first_index;
        uint was_unread = unread;
#pragma unroll
        for (uint step = 0; step < WINDOW_TILES; step++) {
            if (!is_current(pass, window[step]))
                break;
            *before += window[step] & COUNT_MASK;
            if (window[step] & IS_PREFIX)
                return NOT_STALLED;
            unread--;
        }
        if (unread == was_unread && patience-- == 0)
            return unread;
    }
}

// Writes a stalled tile's counts for it, except for those that it has written by now.
COOP__INLINE void count_for(const sort_job *job, const sort_pass *pass, global ulong *records,
                            uint tile, COOP_LOCAL uint *counts) {
    key_spread unused = {0, 0, 0};
    FOR_EACH_DIGIT (digit)
        counts[digit] = 0;
    group_barrier(); // the counts are zero
    count_tile(job, pass, (ulong)tile * TILE_ITEMS, TILE_ITEMS, counts, &unused);
    group_barrier(); // all have counted
    FOR_EACH_DIGIT (digit) {
        global ulong *record = records + (ulong)tile * COOP_DIGITS + digit;
        ulong found = coop_atomic_load64(record);
        if (!is_current(pass, found))
            coop_atomic_cas64(record, found, STAMP_OF(pass) | counts[digit]);
    }
}

PASS_KERNEL scatter(SORT_PARAMETERS, global const key_survey *survey, global ulong *records,
                    uint number) {
    COOP_LOCAL pass_scratch scratch;
    COOP_LOCAL uint stalled_counts[COOP_DIGITS + 1], shared_stall;
    const sort_job job = SORT_JOB;
    const sort_pass pass = pass_of(&job, needed_passes(&job, survey), number);
    uint own = get_group_id(0);
    held_tile tile;
    tile.first = (ulong)own * TILE_ITEMS;
    if (!pass.is_needed || tile.first >= job.segments.size || !HAS_GROUP_SIZE())
        return;
    tile.length = tile_length(job.segments.size, own);
    tile.segment_start = 0;
    if (get_local_id(0) == 0)
        shared_stall = NOT_STALLED;

    global ulong *own_records = records + (ulong)own * COOP_DIGITS;
    read_tile(&job, &pass, &scratch, &tile);
    FOR_EACH_DIGIT (digit)
        coop_atomic_store64(own_records + digit,
                            STAMP_OF(&pass) | count_of(&scratch, &tile, digit));
    order_tile(&job, &pass, &scratch, &tile);
    for (uint patience = PATIENCE;; patience /= 2) {
        FOR_EACH_DIGIT (digit) {
            ulong before;
            uint stall =
                look_back(&pass, records + digit, survey->starts[number * COOP_DIGITS + digit], own,
                          patience, &before);
            if (stall == NOT_STALLED) {
                ulong after = before + count_of(&scratch, &tile, digit);
                coop_atomic_store64(own_records + digit, STAMP_OF(&pass) | IS_PREFIX | after);
                scratch.targets[digit] = before - scratch.ranking.coop__starts[digit];
            } else {
                atomic_max(&shared_stall, stall);
            }
        }
        group_barrier(); // everyone sees the targets, or else a stall
        uint stall = shared_stall;
        if (stall == NOT_STALLED)
            break;
        count_for(&job, &pass, records, stall - 1, stalled_counts);
        extra_barrier();
        if (get_local_id(0) == 0)
            shared_stall = NOT_STALLED;
        group_barrier(); // so the next round begins without a stall
    }
    extra_barrier();
    write_tile(&job, &pass, &scratch, &tile);
}
