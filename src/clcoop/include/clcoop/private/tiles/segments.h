// How items are divided: into rows of one length or, with HAS_OFFSETS, by the view `offsets`.
// segments.py makes the arguments, and has the offsets checked before a kernel relies on them.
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
    {size_of(length, most), size_of(length, most) ? size_of(offset_count, most_offsets) - 1 : 0,   \
     row_length, VIEW_OF(offsets)}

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
