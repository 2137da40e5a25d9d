// What a work-item has combined so far. For each total, generated code gives name_combine and
// name_identity on items, name_lanes_combine and name_lanes_identity, and name_gather, which
// prepares a chunk's lanes for that.

#define LANES_FIELD(name, number, access) name##_lanes name;
typedef struct {
    FOR_EACH_TOTAL(LANES_FIELD)
    char unused;
} running_totals;

#define START_LANES(name, number, access) running->name = name##_lanes_identity();

COOP__INLINE void start_totals(running_totals *running) {
    FOR_EACH_TOTAL(START_LANES);
}

// A product of floats from here and there can overflow where no run of neighbours does. So a
// vector's product goes into its first lane.
#define PAIRS(lanes) ((lanes).even * (lanes).odd)
#define LANES_PRODUCT(name, lanes)                                                                 \
    (name##_lanes)(PAIRS(PAIRS(PAIRS(PAIRS(lanes)))), 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1)

#define ADD_LANES(name, number, access)                                                            \
    running->name = name##_lanes_combine(running->name, name##_gather(chunk->name.lanes[part]));

COOP__INLINE void add_chunk(running_totals *running, const held_chunk *chunk) {
#pragma unroll
    for (int part = 0; part < CHUNK_ITEMS / LANES; part++) {
        FOR_EACH_TOTAL(ADD_LANES);
    }
}

#define ADD_MORE(name, number, access)                                                             \
    running->name = name##_lanes_combine(running->name, more->name);

COOP__INLINE void add_lanes(running_totals *running, const running_totals *more) {
    FOR_EACH_TOTAL(ADD_MORE);
}

// Each step combines the lanes with those half as far away as the last.
#define FOLD(name, swizzle) lanes.name = name##_lanes_combine(lanes.name, lanes.name.swizzle);
#define FOLD_1(name) total.name = lanes.name;
#define FOLD_2(name) total.name = name##_combine(lanes.name.s0, lanes.name.s1);
#define FOLD_16(name)                                                                              \
    FOLD(name, s89abcdef01234567)                                                                  \
    FOLD(name, s45670123cdef89ab) FOLD(name, s23016745ab89efcd) FOLD_2(name)
#define FOLD_8(name) FOLD(name, s45670123) FOLD(name, s23016745) FOLD_2(name)
#define FOLD_4(name) FOLD(name, s2301) FOLD_2(name)
#define FOLD_LANES(name, number, access) COOP__JOIN(FOLD_, LANES)(name)

COOP__INLINE fused_totals total_of_lanes(running_totals lanes) {
    fused_totals total = {0};
    FOR_EACH_TOTAL(FOLD_LANES);
    return total;
}

#define IDENTITY(name, number, access) total.name = name##_identity();

COOP__INLINE fused_totals no_totals(void) {
    fused_totals total = {0};
    FOR_EACH_TOTAL(IDENTITY);
    return total;
}
