// The arguments of all kernels that sort items of one word, with a value of one word if HAS_VALUES.
//
// Items go from `source` to `sorted`, which may be the same, and in between back and forth between
// that and `spare`. With HAS_INDICES the values are the items' indices, which end up in `indices`.
#include <clcoop/private/tiles/tiles.h>
#include <clcoop/private/tiles/segments.h>
#include "keys.cl"

#define COOP__VIEW_NAME keys
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME values
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME indices
#include <clcoop/private/tiles/view.h>

typedef struct {
    keys_view keys;
    values_view values;
} columns;

// As in job.py.
enum sort_flag { DESCENDS = 1, REPLACES_SOURCE = 2, DROPS_KEYS = 4, SOURCE_IS_UNNUMBERED = 8 };

typedef struct {
    segment_list segments;
    columns source, sorted, spare;
    indices_view indices;
    uint flags;
} sort_job;

#if HAS_VALUES
#define COLUMN_PARAMETERS(name)                                                                    \
    TYPED_VIEW_PARAMETERS(keys, name##_keys), TYPED_VIEW_PARAMETERS(values, name##_values)
#define COLUMNS(name) {VIEW_OF(name##_keys), VIEW_OF(name##_values)}
#else
#define COLUMN_PARAMETERS(name) TYPED_VIEW_PARAMETERS(keys, name##_keys)
#define COLUMNS(name) {VIEW_OF(name##_keys), {0}}
#endif

#define SORT_PARAMETERS                                                                            \
    SEGMENT_PARAMETERS, COLUMN_PARAMETERS(source), COLUMN_PARAMETERS(sorted),                      \
        COLUMN_PARAMETERS(spare), VIEW_PARAMETERS(indices), uint flags
#define SORT_JOB                                                                                   \
    {SEGMENT_LIST, COLUMNS(source), COLUMNS(sorted), COLUMNS(spare), VIEW_OF(indices), flags}

// NVIDIA ignores a limit on registers for a kernel that states its group's size.
#if COOP__NVIDIA
#define PASS_KERNEL kernel void
#else
#define PASS_KERNEL TILE_KERNEL
#endif

// Such a kernel returns unless this holds, which it does. That tells the compiler the size after
// all.
#define HAS_GROUP_SIZE()                                                                           \
    (get_local_size(0) == GROUP_SIZE && get_local_size(1) == 1 && get_local_size(2) == 1)

// Keys always rise, so for a descending sort they are inverted.
COOP__INLINE sort_key key_flip(const sort_job *job) {
    return job->flags & DESCENDS ? LAST_KEY : 0;
}

COOP__INLINE sort_key key_in(const sort_job *job, KEY_WORD item) {
    return key_of(item) ^ key_flip(job);
}

// Indices count from their row's start, but not from their segment's.
COOP__INLINE VALUE_WORD index_value(ulong index, ulong row_start) {
    return (VALUE_WORD)(HAS_OFFSETS ? index : index - row_start);
}

COOP__INLINE VALUE_WORD source_value(const sort_job *job, ulong index, ulong row_start) {
    if (HAS_INDICES && job->flags & SOURCE_IS_UNNUMBERED)
        return index_value(index, row_start);
    return *values_at(&job->source.values, index);
}

COOP__INLINE void store_final_value(const sort_job *job, ulong index, VALUE_WORD value) {
#if HAS_INDICES
    *indices_at(&job->indices, index) = (indices_stored)value;
#else
    *values_at(&job->sorted.values, index) = value;
#endif
}

// How many bits it takes to write a number.
COOP__INLINE uint bit_length(ulong number) {
    return 64 - (uint)clz(number);
}
