// Running sums and running maxima in one kernel, each with a look-back of its own.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>

#define COOP__VIEW_NAME x
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME sums
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME peaks
#include <clcoop/private/tiles/view.h>

typedef struct {
    ulong size;
    x_view x;
    sums_view sums;
    peaks_view peaks;
} both_job;

typedef long adding_value;
#define adding_combine(a, b) ((a) + (b))
#define adding_identity() (long)0
typedef both_job sum_job;
#define sum_load(job, index) (long)(*x_at(&(job)->x, index))
#define sum_store(job, index, total) (*sums_at(&(job)->sums, index) = (total))
#define COOP__PASS_NAME sum
#define COOP__PASS_OP adding
#define COOP__PASS_OUTPUT sums
#include <clcoop/private/tiles/collectives.h>
#include <clcoop/private/tiles/scan_steps.h>
#include <clcoop/private/tiles/look_back.h>
#include <clcoop/private/tiles/end_pass.h>

typedef int topping_value;
#define topping_combine(a, b) max(a, b)
#define topping_identity() (int)0
typedef both_job peak_job;
#define peak_load(job, index) (int)(*x_at(&(job)->x, index))
#define peak_store(job, index, total) (*peaks_at(&(job)->peaks, index) = (total))
#define COOP__PASS_NAME peak
#define COOP__PASS_OP topping
#define COOP__PASS_OUTPUT peaks
#include <clcoop/private/tiles/collectives.h>
#include <clcoop/private/tiles/scan_steps.h>
#include <clcoop/private/tiles/look_back.h>
#include <clcoop/private/tiles/end_pass.h>

TILE_KERNEL both(ulong size, VIEW_PARAMETERS(x), VIEW_PARAMETERS(sums), VIEW_PARAMETERS(peaks),
                 global ulong *words, ulong stamp) {
    COOP_LOCAL sum_scratch for_sums;
    COOP_LOCAL peak_scratch for_peaks;
    COOP_LOCAL sum_news news_of_sums;
    COOP_LOCAL peak_news news_of_peaks;
    const both_job job = {size, VIEW_OF(x), VIEW_OF(sums), VIEW_OF(peaks)};
    tile_records records = {words + HEADER_BYTES / sizeof(ulong), stamp << STAMP_SHIFT};
    uint id = (uint)get_local_id(0);
    ulong own = take_tile((global uint *)words);

    sum_held sums_held;
    long sum = sum_read_and_look_back(&job, &for_sums, &news_of_sums, records, own, id, &sums_held);
    records.words += 2 * adding_WORDS * tile_count(size);
    peak_held held;
    int peak = peak_read_and_look_back(&job, &for_peaks, &news_of_peaks, records, own, id, &held);
    sum_write_tile(&job, &for_sums, own, &sums_held, sum);
    peak_write_tile(&job, &for_peaks, own, &held, peak);
}
