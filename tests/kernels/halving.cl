#include <clcoop/worklist.h>

typedef struct {
    int first, end;
    short depth;
} span;

// Halves a span until single places are left, twice in one launch.
kernel void halve(COOP_WORKLIST(span, spans), int size, global int *depths) {
    if (!coop_grid_join(spans))
        return;
    for (int repeat = 0; repeat < 2; repeat++) {
        COOP_FOR (spans, i, 1)
            coop_worklist_push(spans, ((span){0, size, 0}));
        COOP_DRAIN (spans, span own) {
            int middle = (own.first + own.end) / 2;
            if (middle == own.first) {
                depths[middle] += own.depth;
                continue;
            }
            coop_worklist_push(spans, ((span){own.first, middle, own.depth + 1}));
            coop_worklist_push(spans, ((span){middle, own.end, own.depth + 1}));
        }
    }
}
