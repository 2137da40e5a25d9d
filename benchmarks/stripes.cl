// The candidates for coop_push's counters, without closing up. Each stripe has `room` slots.
kernel void push(global const int *x, int limit, global int *out, global uint *counters,
                 uint room) {
    int value = x[get_global_id(0)];
    if (value < limit) {
        uint stripe = (uint)(STRIPE_ID) % STRIPES;
        uint ticket = atomic_inc(&counters[stripe * PADDING]);
        if (ticket < room)
            out[(ulong)stripe * room + ticket] = value;
    }
}
