// The kernels of running_mean: a scan of pairs, from two views into two others.
#include "generated.h"
#include <clcoop/private/tiles/tiles.h>

// What is summed up: the weighted values, and the weights.
typedef float2 sums_value;
#define sums_combine(a, b) ((a) + (b))
#define sums_identity() (float2)0
#define COOP__PASS_OP sums
#include <clcoop/private/tiles/collectives.h>

#define COOP__VIEW_NAME values
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME weights
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME means
#include <clcoop/private/tiles/view.h>
#define COOP__VIEW_NAME masses
#include <clcoop/private/tiles/view.h>

typedef struct {
    ulong size;
    values_view values;
    weights_view weights;
    means_view means;
    masses_view masses;
} mean_job;

#define COOP__PASS_NAME mean
#define COOP__PASS_PARAMETERS                                                                      \
    ulong size, VIEW_PARAMETERS(values), VIEW_PARAMETERS(weights), VIEW_PARAMETERS(means),         \
        VIEW_PARAMETERS(masses)
#define COOP__PASS_JOB {size, VIEW_OF(values), VIEW_OF(weights), VIEW_OF(means), VIEW_OF(masses)}

COOP__INLINE sums_value mean_load(const mean_job *job, ulong index) {
    float value = *values_at(&job->values, index), weight = *weights_at(&job->weights, index);
    return (float2)(value * weight, weight);
}

COOP__INLINE void mean_store(const mean_job *job, ulong index, sums_value sums) {
    *means_at(&job->means, index) = sums.x / sums.y;
    *masses_at(&job->masses, index) = sums.y;
}

// The steps that scan a tile with those two, on a GPU or on a CPU.
#define COOP__PASS_OUTPUT means
#include <clcoop/private/tiles/scan_steps.h>

// The kernels that take the steps over all tiles.
#include <clcoop/private/tiles/ordered.h>
