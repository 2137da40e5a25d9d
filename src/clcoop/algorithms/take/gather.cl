// out[outer, pick, inner] = x[outer, indices[pick], inner], where `inner` counts words.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>

#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME indices
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME out
#include <clcoop/private/tiles/view.h>

#define INDEX_PARAMETERS                                                                           \
    global const coop__length *choice_length, ulong most_choices,                                  \
        global const coop__length *pick_length, ulong most_picks, VIEW_PARAMETERS(indices),        \
        global coop__length *errors

// As in NumPy, a negative one counts from the end. One that is out of range gives `choices` or
// more.
COOP__INLINE ulong choice_of(const indices_view *indices, ulong pick, ulong choices) {
    indices_stored index = *indices_at(indices, pick);
    return (long)index < 0 && INDICES_ARE_SIGNED ? index + choices : index;
}

// A list that has failed has no choices, which deferred.cl reports.
COOP__INLINE void report_bad_index(global const coop__length *choice_length, ulong most_choices,
                                   global coop__length *errors) {
    if (errors && !has_failed(choice_length, most_choices))
        atomic_or(&errors->error.faults, COOP__ERROR_BAD_INDEX);
}

// `errors` then stands for the number of picks: later kernels find none there if one is bad.
SCALAR_KERNEL check_indices(INDEX_PARAMETERS) {
    const indices_view picked = VIEW_OF(indices);
    ulong choices = size_of(choice_length, most_choices), picks = size_of(pick_length, most_picks);
    bool is_bad = false;
    FOR_EACH_INDEX (pick, picks)
        is_bad |= choice_of(&picked, pick, choices) >= choices;
    if (is_bad)
        report_bad_index(choice_length, most_choices, errors);
    if (get_global_id(0) != 0)
        return;
    errors->total = picks;
    if (has_failed(choice_length, most_choices)) // so that no other array is taken from either
        atomic_or(&errors->error.faults, COOP__ERROR_INHERITED);
}

// With IS_ALONG_ROWS each `outer` has indices of its own. Without HAS_INDICES it is a copy. Of each
// item it takes a part, `skipped` bytes in.
SCALAR_KERNEL gather(INDEX_PARAMETERS, VIEW_PARAMETERS(x), VIEW_PARAMETERS(out), ulong outers,
                     ulong inners, ulong skipped) {
    inners = FEW_INNERS ? FEW_INNERS : inners;
    x_offset += skipped;
    out_offset += skipped;
    const x_view items = VIEW_OF(x);
    const indices_view picked = VIEW_OF(indices);
    const out_view results = VIEW_OF(out);
    ulong choices = size_of(choice_length, most_choices), picks = size_of(pick_length, most_picks);
    bool is_bad = false;
    FOR_EACH_INDEX (word, outers * picks * inners) {
        ulong row = word / inners, inner = word % inners;
        ulong outer = HAS_OUTERS ? row / picks : 0, pick = row - outer * picks;
        ulong choice = HAS_INDICES ? choice_of(&picked, IS_ALONG_ROWS ? row : pick, choices) : pick;
        is_bad |= choice >= choices;
        if (choice < choices)
            *out_at(&results, word) =
                *x_at(&items, (outer * most_choices + choice) * inners + inner);
    }
    if (is_bad)
        report_bad_index(choice_length, most_choices, errors);
}
