#include <clcoop/list.h>

kernel void rounds(int round_count, COOP_LIST(int, out)) {
    COOP_STAGE_DECLARE(int, out, 48);
    int id = get_global_id(0);
    for (int turn = 0; turn < round_count; turn++) {
        coop_stage_push_if(out, (id + turn) % 3 != 0, id * round_count + turn);
        coop_stage_flush(out);
    }
}

kernel void two_stages(COOP_LIST(int, whole), COOP_LIST(float, halves)) {
    COOP_STAGE_DECLARE(int, whole, 64);
    COOP_STAGE_DECLARE(float, halves, 1);
    int id = get_global_id(0);
    if (id % 2)
        coop_stage_push(halves, id / 2.0f);
    else
        coop_stage_push(whole, id / 2);
    coop_stage_flush(halves);
    coop_stage_flush(whole);
}

static int stage_and_return(COOP_STAGE(int, out), int value) {
    coop_stage_push(out, value);
    return value + 1;
}

kernel void nested(COOP_LIST(int, out)) {
    COOP_STAGE_DECLARE(int, out, 8);
    int first = 3 * get_global_id(0);
    coop_stage_push(out, first);
    coop_stage_push(out, stage_and_return(COOP_STAGE_ARG(out), first + 1));
    coop_stage_flush(out);
}

kernel void never_flushed(COOP_LIST(int, out)) {
    COOP_STAGE_DECLARE(int, out, 64);
    coop_stage_push_if(out, get_global_id(0) == 37, 1);
}

kernel void pushed_after_flush(int late_item, COOP_LIST(int, out)) {
    COOP_STAGE_DECLARE(int, out, 64);
    coop_stage_push(out, 1);
    coop_stage_flush(out);
    coop_stage_push_if(out, (int)get_global_id(0) == late_item, 2);
}

#if COOP__NVIDIA
kernel void part_returns(COOP_LIST(int, out)) {
    COOP_STAGE_DECLARE(int, out, 64);
    coop_stage_push(out, 1);
    if (get_local_id(0) >= 40)
        return;
    coop_stage_flush(out);
}
#endif
