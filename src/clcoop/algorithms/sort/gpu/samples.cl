// The GPU's sort of one short row in one launch, by all compute units: a sample sort whose groups
// do not communicate. Each group ranks the same samples, and so finds its own two splitters. It
// then reads all the keys, counts those before its bucket, and ranks those within it by counting.
// Groups read what others would replace, so it cannot work in place.
#include "generated.h"
#include "../job.cl"

// A key with its index. No two are equal, so the sort is stable, and equal keys fill no bucket.
#if KEY_BYTES == 8
typedef ulong2 entry;
#define ENTRY(key, index) ((entry)(key, index))
#define INDEX_OF(own) ((uint)(own).y)
#define PRECEDES(one, other) ((one).x < (other).x | (one).x == (other).x & (one).y < (other).y)
#else
typedef ulong entry;
#define ENTRY(key, index) upsample(key, (uint)(index))
#define INDEX_OF(own) ((uint)(own))
#define PRECEDES(one, other) ((one) < (other))
#endif

typedef struct {
    entry entries[BUCKET_ITEMS]; // first the samples, and then the bucket
    entry low, high;             // the bucket's splitters, of which it holds the first
    uint before, count;          // of the entries that precede the bucket, and that lie in it
} sample_scratch;

COOP__INLINE entry entry_at(const sort_job *job, uint index) {
    return ENTRY(key_in(job, *keys_at(&job->source.keys, index)), index);
}

// One from each of `samples` equal stretches, at an irregular place, since keys may have a period.
COOP__INLINE uint sample_index(uint size, uint samples, uint number) {
    uint first = number * size / samples, end = (number + 1) * size / samples;
    return first + mul_hi(number * number * 0x9e3779b9u, end - first);
}

COOP__INLINE uint rank_among(COOP_LOCAL const entry *entries, uint count, entry own) {
    uint rank = 0;
#pragma unroll 8
    for (uint place = 0; place < count; place++) {
        entry other = entries[place];
        rank += PRECEDES(other, own);
    }
    return rank;
}

// Each of the `buckets` has BUCKET_SAMPLES samples. The first and the last have an open end.
COOP__INLINE void find_splitters(const sort_job *job, COOP_LOCAL sample_scratch *scratch,
                                 uint buckets) {
    uint id = get_local_id(0), samples = buckets > 1 ? buckets * BUCKET_SAMPLES : 0;
    if (id < samples)
        scratch->entries[id] = entry_at(job, sample_index(job->segments.size, samples, id));
    if (id == 0) {
        scratch->low = 0;
        scratch->high = ULONG_MAX;
        scratch->before = scratch->count = 0;
    }
    group_barrier(); // all see the samples, and the open ends are not written after a splitter
    if (id < samples) {
        entry own = scratch->entries[id];
        uint rank = rank_among(scratch->entries, samples, own);
        if (rank == get_group_id(0) * BUCKET_SAMPLES && rank > 0)
            scratch->low = own;
        if (rank == (get_group_id(0) + 1) * BUCKET_SAMPLES)
            scratch->high = own;
    }
    group_barrier(); // all see the splitters, and the bucket may replace the samples
}

// It goes on counting when the bucket is full.
COOP__INLINE void fill_bucket(const sort_job *job, COOP_LOCAL sample_scratch *scratch) {
    entry low = scratch->low, high = scratch->high;
    uint size = job->segments.size, before = 0;
    for (uint first = get_local_id(0); first < size; first += TILE_ITEMS) {
        entry read[TILE_ROWS]; // so that the loads are under way together
        FOR_EACH_ROW (row)
            read[row] = entry_at(job, min(first + row * GROUP_SIZE, size - 1));
        FOR_EACH_ROW (row) {
            bool is_item = first + row * GROUP_SIZE < size, is_before = PRECEDES(read[row], low);
            before += is_item & is_before;
            if (is_item & !is_before & PRECEDES(read[row], high)) {
                uint place = atomic_inc(&scratch->count);
                if (place < BUCKET_ITEMS)
                    scratch->entries[place] = read[row];
            }
        }
    }
    atomic_add(&scratch->before, before);
    group_barrier(); // all see the bucket and the counts
}

COOP__INLINE void move_item(const sort_job *job, uint index, uint rank) {
    if (!(HAS_INDICES && job->flags & DROPS_KEYS))
        *keys_at(&job->sorted.keys, rank) = *keys_at(&job->source.keys, index);
#if HAS_VALUES
    store_final_value(job, rank, source_value(job, index, 0));
#endif
}

// For a bucket that has overflowed, which takes keys that are made to defeat the samples.
COOP__INLINE void rank_among_all(const sort_job *job, entry low, entry high) {
    for (uint index = get_local_id(0); index < job->segments.size; index += GROUP_SIZE) {
        entry own = entry_at(job, index);
        if (PRECEDES(own, low) || !PRECEDES(own, high))
            continue;
        uint rank = 0;
        for (uint place = 0; place < job->segments.size; place++) {
            entry other = entry_at(job, place);
            rank += PRECEDES(other, own);
        }
        move_item(job, index, rank);
    }
}

// There are at most GROUP_SIZE / BUCKET_SAMPLES groups. A short list leaves some of them idle.
TILE_KERNEL sort_by_samples(SORT_PARAMETERS) {
    COOP_LOCAL sample_scratch scratch;
    const sort_job job = SORT_JOB;
    uint wanted = (job.segments.size + FEWEST_BUCKET_ITEMS - 1) / FEWEST_BUCKET_ITEMS;
    uint buckets = min(wanted, (uint)get_num_groups(0));
    if (get_group_id(0) >= buckets)
        return;
    find_splitters(&job, &scratch, buckets);
    fill_bucket(&job, &scratch);
    if (scratch.count > BUCKET_ITEMS) {
        rank_among_all(&job, scratch.low, scratch.high);
        return;
    }
    for (uint place = get_local_id(0); place < scratch.count; place += GROUP_SIZE) {
        entry own = scratch.entries[place];
        uint rank = scratch.before + rank_among(scratch.entries, scratch.count, own);
        move_item(&job, INDEX_OF(own), rank);
    }
}
