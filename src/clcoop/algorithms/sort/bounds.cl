// The lowest and highest of some keys, and `bounds_reduce` for those of a group.
typedef struct {
    sort_key low, high;
} key_bounds;

COOP__INLINE key_bounds no_bounds(void) {
    key_bounds none = {LAST_KEY, 0};
    return none;
}

COOP__INLINE key_bounds joined_bounds(key_bounds first, key_bounds second) {
    key_bounds both = {min(first.low, second.low), max(first.high, second.high)};
    return both;
}

COOP__INLINE key_bounds widened(key_bounds bounds, sort_key key) {
    key_bounds alone = {key, key};
    return joined_bounds(bounds, alone);
}

#define COOP_GROUP_NAME bounds
#define COOP_GROUP_TYPE key_bounds
#define COOP_GROUP_OP(a, b) joined_bounds(a, b)
#define COOP_GROUP_IDENTITY no_bounds()
#include <clcoop/group.h>
