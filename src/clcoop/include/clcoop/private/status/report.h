// How a kernel records a failure in a coop__status.
#ifndef COOP__REPORT_H
#define COOP__REPORT_H

#include <clcoop/platform.h>
#include <clcoop/private/error_state.h>

typedef long coop__long; // for a layout.h, since a host's own long may be shorter

// `fault` is a bit's number.
static inline void coop__report(global coop__status *status, uint fault, ulong culprit) {
    if (!(atomic_or(&status->faults, 1u << fault) & 1u << fault))
        status->culprits[fault] = culprit;
}

// Tells the launch's errors, and so every structure that it fills, that it worked from bad data.
static inline void coop__note_bad_input(global coop__status *errors, ulong needed) {
    global coop__counter *most_needed = (global coop__counter *)&errors->inherited.needed;
    atomic_or(&errors->inherited.faults, COOP__ERROR_INHERITED);
    atomic_max(&most_needed->halves[COOP__LOW_HALF], (uint)needed);
    atomic_max(&most_needed->halves[1 - COOP__LOW_HALF], (uint)(needed >> 32));
}

// For one work-item of a finish kernel: learns whether the launch's input had failed.
static inline void coop__inherit(global coop__status *status, global const coop__status *errors) {
    status->inherited.faults |= errors->inherited.faults;
    status->inherited.needed = max(status->inherited.needed, errors->inherited.needed);
}

#endif
