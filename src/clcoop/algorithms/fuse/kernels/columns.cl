// Takes the place of scan/items.cl, so that the kernels of reduce compute the items that they
// combine. Their columns are the rows of arrays.cl.
#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>

#include "arrays.cl"

typedef struct {
    fuse_job job;
    chunk_place column;
} computed_view;

#define x_view computed_view
#define X_PARAMETERS FUSE_PARAMETERS, VIEW_PARAMETERS(x)
#define X_VIEW {FUSE_JOB(0)}
#define X_LENGTH(length) ROW_ITEMS

// The items of the one total. argmin and argmax take them as their bits.
#define OF_TOTAL(name, number, access) name
#define TOTAL FOR_EACH_TOTAL(OF_TOTAL)

COOP__INLINE x_stored item_of(const held_chunk *chunk, uint item) {
    union {
        COOP__JOIN(TOTAL, _item) computed;
        x_stored stored;
    } both = {chunk->TOTAL.items[item]};
    return both.stored;
}

typedef held_chunk x_fetched;

#define CLEAR(name, number, access) chunk.name.items[item] = 0;

COOP__INLINE held_chunk x_no_items(void) {
    held_chunk chunk;
    FOR_EACH_ITEM (item) {
        FOR_EACH_INPUT(CLEAR) FOR_EACH_TOTAL(CLEAR)
    }
    return chunk;
}

// A whole chunk, or else only its first item.
COOP__INLINE held_chunk fetch_inputs(const x_view *view, ulong first, bool is_one) {
    held_chunk chunk = x_no_items();
    chunk_place place = view->column;
    place.first = first;
    place.row_items = first + 1;
    if (is_one & (CHUNK_ITEMS > 1))
        load_part(&view->job, &place, &chunk);
    else
        load_whole(&view->job, &place, &chunk);
    return chunk;
}

#define x_fetch(view, first) fetch_inputs(view, first, false)

COOP__INLINE x_chunk x_items_of(const x_view *view, held_chunk chunk) {
    compute_chunk(&view->job, 0, &chunk);
    x_chunk computed;
    FOR_EACH_ITEM (item)
        computed.items[item] = item_of(&chunk, item);
    return computed;
}

#define x_load(view, index) x_items_of(view, fetch_inputs(view, index, true)).items[0]
#define x_load_chunk(view, first) x_items_of(view, x_fetch(view, first))

#if op_HAS_VECTORS
COOP__INLINE op_vector x_load_vector(const x_view *view, ulong first) {
    held_chunk chunk = x_fetch(view, first);
    compute_chunk(&view->job, 0, &chunk);
    return chunk.TOTAL.lanes[0];
}
#endif

#define X_MOVE_TO(view, columns, number) (view).column = row_at(&(view).job, INNER_RANK, number)

#define STEP_ACROSS(name, number, access)                                                          \
    view->column.rows[number] +=                                                                   \
        count *                                                                                    \
        (name##_ACROSS < 0 ? view->job.layout.strides[number][INNER_RANK % RANK] : name##_ACROSS);

COOP__INLINE void x_step_across(x_view *view, long count, long step) {
    FOR_EACH_INPUT(STEP_ACROSS);
}
