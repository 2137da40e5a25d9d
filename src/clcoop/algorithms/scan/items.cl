// Part of scan_job.cl: its input, x. A fused function has a file that computes the items instead.
#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>

#define x_load(view, index) (*x_at(view, index))
#define x_load_vector(view, first) op_read_vector(x_at(view, first))

// For teams.cl, which loads several chunks before it needs their items.
#define x_fetched x_chunk
#define x_fetch x_load_chunk
#define x_items_of(view, fetched) (fetched)

COOP__INLINE x_chunk x_no_items(void) {
#if x_IS_CHUNKED // with an initializer, NVIDIA would keep the words in memory
    x_chunk chunk;
    chunk.word = 0;
#else
    x_chunk chunk = {{0}};
#endif
    return chunk;
}

// For columns.cl.
#define X_PARAMETERS VIEW_PARAMETERS(x)
#define X_VIEW VIEW_OF(x)
#define X_LENGTH(length) length
#define X_MOVE_TO(view, columns, number) (view).first = (global char *)x_columns_at(columns, number)
#define x_step_across(view, count, step) (view)->first += (count) * (step)
