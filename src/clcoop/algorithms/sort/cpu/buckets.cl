// Part of serial.cl: shares one segment out among BUCKETS, from `source` to `spare`, and writes
// their `offsets`. The range of a sample's keys is cut into equal cells, and runs of those make the
// buckets.
#define SAMPLES (32 * BUCKETS)

typedef struct {
    ulong low, high, shift;
    uchar bucket_of_cell[CELLS];
} bucket_map;

COOP__INLINE uint cell_of(sort_key key, key_bounds bounds, uint shift) {
    return (min(max(key, bounds.low), bounds.high) - bounds.low) >> shift;
}

// The places are irregular, since items often repeat with some period.
COOP__INLINE sort_key sampled_key(const sort_job *job, ulong sample) {
    ulong index = mul_hi(sample * 0x9e3779b97f4a7c15UL, job->segments.size);
    return key_in(job, *keys_at(&job->source.keys, index));
}

SCALAR_KERNEL choose_buckets(SORT_PARAMETERS, global bucket_map *map, global ulong *counts) {
    const sort_job job = SORT_JOB;
    if (job.segments.size == 0)
        return;
    key_bounds bounds = no_bounds();
    for (uint sample = 0; sample < SAMPLES; sample++)
        bounds = widened(bounds, sampled_key(&job, sample));
    uint shift = sub_sat(bit_length(bounds.high - bounds.low), bit_length(CELLS - 1));
    ushort in_cell[CELLS] = {0};
    for (uint sample = 0; sample < SAMPLES; sample++)
        in_cell[cell_of(sampled_key(&job, sample), bounds, shift)]++;
    for (uint cell = 0, before = 0; cell < CELLS; before += in_cell[cell++])
        map->bucket_of_cell[cell] = min(before * BUCKETS / SAMPLES, BUCKETS - 1u);
    map->low = bounds.low;
    map->high = bounds.high;
    map->shift = shift;
}

// The next two kernels give each group the same span of the items.
COOP__INLINE ulong span_start(const sort_job *job, uint later) {
    return (get_group_id(0) + later) * job->segments.size / get_num_groups(0);
}

SCALAR_KERNEL count_buckets(SORT_PARAMETERS, global const bucket_map *map, global ulong *counts) {
    const sort_job job = SORT_JOB;
    const key_bounds bounds = {map->low, map->high};
    const uint shift = map->shift;
    ulong own[BUCKETS] = {0};
    const ulong start = span_start(&job, 0), end = span_start(&job, 1);
    FOR_EACH_IN_TURN (index, start, end)
        own[map->bucket_of_cell[cell_of(key_in(&job, *keys_at(&job.source.keys, index)), bounds,
                                        shift)]]++;
    for (uint bucket = 0; bucket < BUCKETS; bucket++)
        counts[get_group_id(0) * BUCKETS + bucket] = own[bucket];
}

// A core's own prefetcher cannot follow so many buckets.
COOP__INLINE void fetch_next_line(global const void *address) {
    coop__prefetch_for_core((global const char *)address + COOP_LINE_BYTES);
}

SCALAR_KERNEL fill_buckets(SORT_PARAMETERS, global const bucket_map *map,
                           global const ulong *counts) {
    const sort_job job = SORT_JOB;
    const key_bounds bounds = {map->low, map->high};
    const uint shift = map->shift;
    ulong targets[BUCKETS], before = 0;
    for (uint bucket = 0; bucket < BUCKETS; bucket++) {
        if (get_group_id(0) == 0)
            *offsets_at(&job.segments.offsets, bucket) = before;
        for (uint span = 0; span < get_num_groups(0); before += counts[span++ * BUCKETS + bucket])
            if (span == get_group_id(0))
                targets[bucket] = before;
    }
    if (get_group_id(0) == 0)
        *offsets_at(&job.segments.offsets, BUCKETS) = before;
    const ulong start = span_start(&job, 0), end = span_start(&job, 1);
    FOR_EACH_IN_TURN (index, start, end) {
        KEY_WORD item = *keys_at(&job.source.keys, index);
        ulong target = targets[map->bucket_of_cell[cell_of(key_in(&job, item), bounds, shift)]]++;
        *keys_at(&job.spare.keys, target) = item;
        fetch_next_line(keys_at(&job.spare.keys, target));
        if (HAS_VALUES) {
            *values_at(&job.spare.values, target) = source_value(&job, index, 0);
            fetch_next_line(values_at(&job.spare.values, target));
        }
    }
}
