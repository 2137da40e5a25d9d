// Tiles learn of earlier ones within a launch: Merrill and Garland's decoupled look-back. It takes
// COOP__PASS_NAME and COOP__PASS_OP (see tiles.h). One kernel may have several.
//
// No group relies on another to start or to go on. If a tile's total stays missing, the group that
// needs it reads that tile itself, fills the total in, and then reads its own tile again: the
// fallback of Smith, Levien and Owens. Each such detour settles one tile for good.

#include <clcoop/private/tiles/records.h>
#include <clcoop/private/tiles/restarts.h>

// A CPU's one work-item looks back, or NVIDIA's first warp. Other GPUs' waves may be narrow.
#if GROUP_SIZE > 1 && COOP__GPU_BARRIERS && !COOP__NVIDIA
#define LOOKS_AS_GROUP 1
#include <clcoop/private/tiles/group_window.h>
#else
#define LOOKS_AS_GROUP 0
#include <clcoop/private/tiles/window.h>
#endif

// In place, a tile that seems stalled may wake and overwrite its items while a helper reads them.
// But it writes its total first, and fill_in_total then leaves that alone.
COOP__INLINE void PASS(_offer_total)(tile_records records, ulong tile, bool is_own,
                                     OP(_value) total) {
    if (is_own)
        PASS(_write_part)(records, tile, PART_TOTAL, total);
#if IS_IN_PLACE
    // For the owner, puts the total before the results. For a helper, puts its reading of the
    // items before its look at the total. So one that has seen a result sees the total too.
    coop_fence();
#endif
    if (!is_own)
        PASS(_fill_in_total)(records, tile, total);
}

typedef struct {
    OP(_value) before; // the total of all earlier tiles
    long next_tile;    // the one to read next, or NO_TILE once `before` is known
} PASS(_finding);

// What the group shares in local memory.
typedef struct {
    PASS(_finding) finding;
#if LOOKS_AS_GROUP
    PASS(_window) window;
#endif
} PASS(_news);

// Floats that are added one after another lose digits as their sum grows. So their prefixes start
// again in each section of 2^bits tiles, and the sections' totals are added up apart.
#define HAS_SECTIONS (OP(_COMMUTES) &&!OP(_IS_EXACT))
// There are at most 2^this sections. A GPU's small groups have small tiles, and so more to add up.
#define SECTION_COUNT_BITS (GROUP_SIZE == 1 || GROUP_SIZE > 64 ? 7 : GROUP_SIZE > 32 ? 8 : 10)

#if HAS_SECTIONS

// One work-item's wait for a section's total, which is its last tile's prefix. If that stays
// missing, the tiles' own totals give the same bits. Returns NO_TILE, or a tile that has none yet.
COOP__INLINE long PASS(_await_section)(tile_records records, uint first, uint end, uint patience,
                                       OP(_value) *total) {
    do {
        if (PASS(_read_part)(records, end - 1, PART_PREFIX, total))
            return NO_TILE;
    } while (patience-- > 0);
    *total = OP(_identity)();
#pragma unroll 1
    for (uint tile = first; tile < end; tile++) {
        OP(_value) next;
        if (!PASS(_read_part)(records, tile, PART_TOTAL, &next))
            return tile;
        *total = OP(_combine)(*total, next);
    }
    return NO_TILE;
}

// Puts the total of the first `count` sections before `*total`, or returns a tile that is missing.
COOP__INLINE long PASS(_add_sections)(COOP_LOCAL PASS(_news) *news, tile_records records, uint bits,
                                      uint count, uint patience, OP(_value) *total) {
    OP(_value) earlier = OP(_identity)();
    long missing = NO_TILE;
#pragma unroll 1
    for (uint section = get_local_id(0) < LOOKERS ? get_local_id(0) : count;
         section < count && missing == NO_TILE; section += LOOKERS) {
        OP(_value) next;
        missing =
            PASS(_await_section)(records, section << bits, (section + 1) << bits, patience, &next);
        earlier = OP(_combine)(earlier, next);
    }
#if LOOKS_AS_GROUP
    uint stop = PASS(_fill_window)(&news->window, earlier, (uint)missing);
    earlier = PASS(_fold_window)(&news->window, min(count, (uint)LOOKERS), OP(_identity)());
    missing = stop == NO_STOP ? NO_TILE : stop;
#elif GROUP_SIZE > 1
    earlier = OP(_group_wave_reduce)(earlier);
    coop_lane_mask lacking = coop_lane_ballot(missing != NO_TILE);
    if (lacking)
        missing = coop_lane_shuffle((uint)missing, coop__lowest_lane(lacking));
#endif
    *total = OP(_combine)(earlier, *total);
    return missing;
}

#endif

// The part of those who look back, once the group holds its own tile. Tiles are numbered from the
// first that counts for it.
COOP__INLINE PASS(_finding)
    PASS(_find_prefix)(const PASS(_job) *job, COOP_LOCAL PASS(_news) *news, tile_records records,
                       ulong own, OP(_value) total, uint patience) {
    uint origin = (uint)PASS(_first_tile)(job, own);
    bool has_prefix = !PASS(_restarts)(job, own); // else its total will do
    records.words = PASS(_part_at)(records, origin, PART_TOTAL);
    own -= origin;
    uint bits =
        max(FEWEST_SECTION_BITS, 64 - SECTION_COUNT_BITS - (int)clz(tile_count(job->size) - 1));
    uint first = HAS_SECTIONS ? (uint)own >> bits << bits : 0;
    tile_records section = {PASS(_part_at)(records, first, PART_TOTAL), records.stamp};
    PASS(_finding) found = {OP(_identity)(), NO_TILE};
    if (own > 0)
#if LOOKS_AS_GROUP
        found.next_tile =
            PASS(_look_back)(&news->window, section, own - first, patience, &found.before);
#else
        found.next_tile = PASS(_look_back)(section, own - first, patience, &found.before);
#endif
    if (found.next_tile != NO_TILE) {
        found.next_tile += origin + first;
        return found;
    }
    if (get_local_id(0) == 0 && has_prefix)
        PASS(_write_part)(records, own, PART_PREFIX, OP(_combine)(found.before, total));
#if HAS_SECTIONS
    if (first > 0)
        found.next_tile =
            PASS(_add_sections)(news, records, bits, first >> bits, patience, &found.before);
    if (found.next_tile != NO_TILE)
        found.next_tile += origin;
#endif
    return found;
}

// Reads and stages the group's own tile, and returns the total of all earlier ones. `id` is the
// work-item's local one.
COOP__INLINE OP(_value)
    PASS(_read_and_look_back)(const PASS(_job) *job, COOP_LOCAL PASS(_scratch) *scratch,
                              COOP_LOCAL PASS(_news) *news, tile_records records, ulong own,
                              uint id, PASS(_held) *held) {
    long tile = own;
    for (uint patience = PATIENCE; tile != NO_TILE; patience /= 2) {
        OP(_value) total = PASS(_read_tile)(job, scratch, tile, held);
        in_place_barrier(); // the leader's fence then covers everyone's reads
        extra_barrier();
        if (id == 0)
            PASS(_offer_total)(records, tile, tile == own, total);
        PASS(_stage_tile)(scratch, held);
        if (LOOKS_AS_GROUP ? true : id < WAVE_SIZE) {
            PASS(_finding) found = {OP(_identity)(), own};
            if (tile == own)
                found = PASS(_find_prefix)(job, news, records, own, total, patience);
            if (id == 0)
                news->finding = found;
        }
        // Everyone sees the news and what is staged. The barriers in read_tile come between this
        // round's reading of them and the next round's writing.
        group_barrier();
        tile = news->finding.next_tile;
        extra_barrier();
    }
    extra_barrier();
    in_place_barrier(); // and comes before everyone's writes
    OP(_value) before = news->finding.before;
    return before;
}
