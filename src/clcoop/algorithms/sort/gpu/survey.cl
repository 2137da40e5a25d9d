// Part of passes.cl: what the first reading of the keys finds out, and the passes that follow from
// it.

// It is zero before that reading.
typedef struct {
    uint varying[2];  // the bits in which keys differ, the low ones first
    uint unfolded[2]; // the same, apart from the bits that only repeat a sign
    uint is_unsorted;
    uint span_count;                    // for counts.cl
    ulong starts[PASSES * COOP_DIGITS]; // for look_back.cl: each digit's first index
} key_survey;

kernel void clear_survey(global uint *words) {
    for (uint word = get_global_id(0); word < sizeof(key_survey) / 4; word += get_global_size(0))
        words[word] = 0;
}

// A work-item's part of those bits.
typedef struct {
    sort_key first, varying, unfolded;
} key_spread;

COOP__INLINE key_spread new_spread(const sort_job *job) {
    key_spread spread = {key_of(*keys_at(&job->source.keys, 0)), 0, 0};
    return spread;
}

COOP__INLINE void widen_spread(key_spread *spread, sort_key key) {
    sort_key differences = key ^ spread->first;
    spread->varying |= differences;
    if (IS_SIGNED)
        spread->unfolded |= differences & SIGN_KEY ? ~differences : differences;
}

// Many work-items find the same bits, and a load is cheaper than an atomic.
COOP__INLINE void add_bits(global uint *word, uint bits) {
    if (bits && bits & ~coop_atomic_load(word))
        atomic_or(word, bits);
}

COOP__INLINE void report_spread(global key_survey *survey, const key_spread *spread) {
    for (uint part = 0; part < sizeof(sort_key) / 4; part++) {
        add_bits(survey->varying + part, (uint)(spread->varying >> 32 * part));
        add_bits(survey->unfolded + part, (uint)(spread->unfolded >> 32 * part));
    }
}

// Loads are started in batches, so that many are under way. Those past the end repeat the last.
#define BATCH_ITEMS (KEY_BYTES == 8 ? 8 : 16)
#define FOR_EACH_IN_BATCH(item) _Pragma("unroll") for (uint item = 0; item < BATCH_ITEMS; item++)

COOP__INLINE void load_batch(const keys_view *keys, ulong first, uint start, uint length, uint step,
                             KEY_WORD *items) {
    KEY_WORD last = *keys_at(keys, first + length - 1);
    int reach = (int)length - (int)start;
    FOR_EACH_IN_BATCH (item)
        items[item] =
            (int)(item * step) < reach ? *keys_at(keys, first + start + item * (ulong)step) : last;
}

// A bit for each pass that is to run. One that the keys do not need does no harm.
COOP__INLINE uint needed_passes(const sort_job *job, global const key_survey *survey) {
    ulong varying = upsample(survey->varying[1], survey->varying[0]);
    ulong unfolded = IS_SIGNED ? upsample(survey->unfolded[1], survey->unfolded[0]) : ULONG_MAX;
    uint needed = 0, highest = 1u << (KEY_BYTES - 1);
    for (uint pass = 0; pass < KEY_BYTES; pass++)
        if ((uchar)(varying >> 8 * pass) &&
            ((uchar)(unfolded >> 8 * pass) || 1u << pass == highest))
            needed |= 1u << pass;
    if (LOOKS_BACK && !survey->is_unsorted)
        needed = 0;
    if (!(job->flags & REPLACES_SOURCE))
        return needed ? needed : highest;
    uint lowest_unneeded = ~needed & (needed + 1); // so that the items end where they began
    return popcount(needed) % 2 ? needed | lowest_unneeded : needed;
}

typedef struct {
    columns from, to;
    uint shift;
    bool is_needed, is_first, is_last;
} sort_pass;

COOP__INLINE sort_pass pass_of(const sort_job *job, uint needed, uint number) {
    uint later = needed >> number >> 1;
    bool goes_to_spare = popcount(later) % 2;
    sort_pass pass = {
        job->spare, job->sorted, 8 * number, needed >> number & 1, needed % (1u << number) == 0,
        later == 0};
    if (goes_to_spare) {
        pass.from = job->sorted;
        pass.to = job->spare;
    }
    if (pass.is_first)
        pass.from = job->source;
    return pass;
}

COOP__INLINE uint digit_of(const sort_job *job, const sort_pass *pass, KEY_WORD item) {
    return ((uint)(key_of(item) >> pass->shift) ^ (uint)key_flip(job)) % COOP_DIGITS;
}
