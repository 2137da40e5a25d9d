// The finish kernel of a structure that has none of its own, as one work-item. It is needed only if
// another structure has kept the launch's errors.
#include <clcoop/private/status/report.h>

kernel void coop__status_finish(global coop__status *status, global const coop__status *errors) {
    coop__inherit(status, errors);
}
