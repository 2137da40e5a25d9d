// How items are divided: into rows of one length or, with HAS_OFFSETS, by the view `offsets`.
// segments.py makes the arguments. A kernel that relies on offsets must have them checked.
#define COOP__VIEW_NAME offsets
#include <clcoop/private/tiles/view.h>

typedef struct {
    ulong size;       // of all the items
    ulong count;      // of the segments, some of which may be empty
    ulong row_length; // without offsets
    offsets_view offsets;
} segment_list;

#define SEGMENT_PARAMETERS                                                                         \
    global const coop__length *length, ulong most, global const coop__length *offset_count,        \
        ulong most_offsets, ulong row_length, VIEW_PARAMETERS(offsets)
#define SEGMENT_LIST                                                                               \
    {size_of(length, most), segment_count(SEGMENT_COUNTS), row_length, VIEW_OF(offsets)}
#define SEGMENT_COUNTS length, most, offset_count, most_offsets

// There are none if the items or the offsets have failed.
COOP__INLINE ulong segment_count(global const coop__length *length, ulong most,
                                 global const coop__length *offset_count, ulong most_offsets) {
    return has_failed(length, most) ? 0 : sub_sat(size_of(offset_count, most_offsets), 1UL);
}

// For `segment` up to the count, where it gives the size.
COOP__INLINE ulong segment_start(const segment_list *segments, ulong segment) {
#if HAS_OFFSETS
    return *offsets_at(&segments->offsets, segment);
#else
    return min(segment * segments->row_length, segments->size);
#endif
}

// The first segment that starts at `index` or later, or else the count.
COOP__INLINE ulong first_segment_from(const segment_list *segments, ulong index) {
#if HAS_OFFSETS
    ulong low = 0, high = segments->count;
    while (low < high) {
        ulong middle = (low + high) / 2;
        if (segment_start(segments, middle) < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
#else
    return min((index + segments->row_length - 1) / segments->row_length, segments->count);
#endif
}

// One work-item's check of the first offset and the last. A list that has failed is passed over,
// since deferred.cl reports it.
COOP__INLINE void check_outer_offsets(const segment_list *segments,
                                      global const coop__length *length, ulong most,
                                      global const coop__length *offset_count, ulong most_offsets,
                                      global coop__length *errors) {
    if (has_failed(length, most) || has_failed(offset_count, most_offsets))
        return;
    bool has_offsets = size_of(offset_count, most_offsets) > 0;
    if (has_offsets ? segment_start(segments, 0) != 0 : segments->size > 0)
        report_culprit(errors, COOP__ERROR_BAD_SEGMENTS, 0);
    else if (has_offsets && segment_start(segments, segments->count) != segments->size)
        report_culprit(errors, COOP__ERROR_BAD_SEGMENTS, segments->count);
}

// A negative offset is huge.
COOP__INLINE bool is_bad_segment(const segment_list *segments, ulong start, ulong end) {
    return (start > end) | (end > segments->size);
}

// Reports the first that is bad of every GROUP_SIZE-th segment.
COOP__INLINE void report_bad_segment(const segment_list *segments, ulong segment, ulong end,
                                     global coop__length *errors) {
    for (; segment < end; segment += GROUP_SIZE) {
        if (is_bad_segment(segments, segment_start(segments, segment),
                           segment_start(segments, segment + 1))) {
            report_culprit(errors, COOP__ERROR_BAD_SEGMENTS, segment + 1);
            return;
        }
    }
}
