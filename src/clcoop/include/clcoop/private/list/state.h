// Part of list.h: the untyped steps under its calls.
//
// A launch reads what earlier launches published and counts its own work beside that. The finish
// kernel then writes a fresh state elsewhere, so nothing but atomics crosses groups in a launch.

static inline global coop__stripe *coop__stripe_at(global coop__list_state *state, uint stripe) {
    return (global coop__stripe *)(state + 1) + stripe;
}

// ---- Pushing

// On a CPU this is a needless loop, of at most two turns. Intel's compiler weighs loops heavily
// when it decides whether to vectorise a kernel. Without one it vectorises kernels that do little
// but push, which then take three times as long; kernels that compute are vectorised either way.
static inline void coop__list_report_wrap(global coop__list_state *state) {
    uint earlier;
    do
        earlier = atomic_or(&state->status.faults, COOP__LIST_WRAPPED);
    while (COOP__CPU && !(earlier & COOP__LIST_WRAPPED));
}

// Claims `count` adjacent slots in their final place and returns the first. It may lie past the
// capacity: a full list keeps counting. Tickets count from the published total, so even one that
// has wrapped (an overflow in any case) cannot reach the items of earlier launches.
static inline ulong coop__list_append(global coop__list_state *state, uint count) {
    ulong ticket = coop__counter_add(&state->appended, count);
    if (ticket == ULONG_MAX)
        coop__list_report_wrap(state);
    return add_sat(state->status.length.total, ticket);
}

typedef struct {
    ulong coop__index;
    bool coop__striped; // whether the index counts in the stripes or in the items
} coop__list_slot;

// Claims one slot in the group's stripe or, if that is full, spills to a final place. A stripe
// that alone has passed the capacity proves an overflow, and from then on only counts.
static inline coop__list_slot coop__list_claim(global coop__list_state *state,
                                               coop__list_shape shape) {
    uint stripe = coop__own_stripe((uint)COOP__STRIPE_COUNT(shape));
    ulong ticket = coop__counter_add(&coop__stripe_at(state, stripe)->pushes, 1);
    coop__list_slot slot = {stripe * COOP__STRIPE_ROOM(shape) + ticket,
                            ticket < COOP__STRIPE_ROOM(shape)};
    if (!slot.coop__striped)
        slot.coop__index = ticket < COOP__CAPACITY(shape) ? coop__list_append(state, 1) : ULONG_MAX;
    return slot;
}

// Adjacent slots in a list.
typedef struct {
    ulong first; // the index of the first; the capacity, if they do not fit
    uint count;
} coop_slots;

static inline coop_slots coop__list_reserve(global coop__list_state *state, ulong capacity,
                                            ulong count) {
    if (count > UINT_MAX) {
        atomic_or(&state->status.faults, COOP__LIST_BAD_COUNT);
        count = 0;
    }
    ulong first = count == 0 ? 0 : coop__list_append(state, (uint)count);
    coop_slots slots = {min(first, capacity), (uint)count};
    return slots;
}

// The index of a reserved slot. It lies past the capacity if the slot must not be written.
static inline ulong coop__reserved_index(global coop__list_state *state, coop_slots slots,
                                         ulong place) {
    if (place < slots.count)
        return slots.first + place;
    atomic_or(&state->status.faults, COOP__LIST_BAD_INDEX);
    return ULONG_MAX;
}

// ---- Reading

// A failed list has holes, so kernels see it as empty.
static inline ulong coop__list_size(global coop__list_state *state, global coop__status *errors) {
    global coop__length *length = &state->status.length;
    uint faults = length->error.faults;
    if (faults == 0)
        return length->total;
    coop__note_bad_input(errors, faults & COOP__ERROR_FULL ? length->total : length->error.needed);
    return 0;
}

// Returns `index` if it is within the list, and else reports it and returns 0, which is safe.
static inline ulong coop__list_check(global coop__list_state *state, global coop__status *errors,
                                     ulong index) {
    if (index < coop__list_size(state, errors))
        return index;
    if (!state->status.length.error.faults) // or else the index may be good, and is not to blame
        atomic_or(&state->status.faults, COOP__LIST_BAD_INDEX);
    coop__note_bad_input(errors, 0);
    return 0;
}

// The index of the last item that nobody has taken, or ULONG_MAX if there is none.
static inline ulong coop__list_pop(global coop__list_state *state, global coop__status *errors) {
    ulong size = coop__list_size(state, errors);
    ulong ticket = size == 0 ? 0 : coop__counter_add(&state->pops, 1);
    if (ticket == COOP__LAST_TICKET) // the next tickets repeat; the finish kernel reports that
        coop__note_bad_input(errors, 0);
    return ticket < size ? size - 1 - ticket : ULONG_MAX;
}
