// Bins that a group keeps in local memory, and then merges into an array with one atomic for each.
//
//     #define COOP_BINS_NAME counts
//     #define COOP_BINS_TYPE uint   // int, uint, long, ulong, float or double, spelt so
//     #define COOP_BINS_SLOTS 1024  // in local memory
//     #include <clcoop/bins.h>
//
//     COOP_LOCAL counts_scratch scratch;                        // in the kernel's outermost block
//     counts_bins bins = counts_open(&scratch, totals, size);   // the whole group
//     for (...) counts_add(&bins, key, 1);
//     counts_flush(&bins);                                      // the whole group
//
// Bins that get no slot take a global atomic for each value. COOP_BINS_OP(a, b) and
// COOP_BINS_IDENTITY replace the sum. For counts in ulong totals, COOP_BINS_COUNTER_BITS of 16 or
// 32 makes the slots that narrow. Include the header again for each kind of bins.
#ifndef COOP__BINS_H
#define COOP__BINS_H

#include <clcoop/platform.h>
#include <clcoop/private/group/loops.h>
#include <clcoop/private/bins/sums.h>

// Where there are slots to spare, each bin gets up to 2^7 copies, so that fewer work-items meet.
#define COOP__MOST_COPY_BITS (COOP__CPU ? 0u : 7u)

// Sums of floats take an eighth more slots at most, and a byte for each, for hot.h.
#define COOP__HOT_COPY_BITS 5
#define COOP__HOT_COPIES (1 << COOP__HOT_COPY_BITS)
#define COOP__HOT_BINS_FOR(slots)                                                                  \
    (COOP__CPU ? 0 : (slots) >= 16384 ? 64 : (slots) / (8 * COOP__HOT_COPIES))

#endif

#if defined(COOP_BINS_NAME) || defined(COOP_BINS_TYPE) || defined(COOP_BINS_SLOTS)
#include <clcoop/private/bins/typed.h>
#endif
