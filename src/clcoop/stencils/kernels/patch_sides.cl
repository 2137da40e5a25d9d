// The GPU shape: which cells of a patch lie beside a side, and what they read. See patches.cl.
//
// Cells beyond a side that does not wrap around hold nothing of use. A read that would reach one
// takes the cell that it stands for. Tiles begin on whole patches, and the host tells where in a
// patch the grid ends, so only a few of its cells ever have to ask.

#define PATCH_SIDE(axis) ((axis) == Z ? 1 : (axis) == Y ? ROWS : COLUMNS)
// The last index of the grid, modulo that.
#define LAST(axis) ((axis) == Z ? 0 : (axis) == Y ? LAST_ROW : LAST_COLUMN)
// Of an axis between mirrors that a read can cross twice. Otherwise one more than the radius.
#define SHORT_LENGTH(axis) ((axis) == Z ? SHORT_Z : (axis) == Y ? SHORT_Y : SHORT_X)

// Only careful turns come near the first and the last planes.
COOP__INLINE bool heeds(bool is_careful, int axis) {
    return is_careful || axis != Z;
}

COOP__INLINE bool has_stand_ins(int axis, int side) {
    return RULE(axis, side) != FIXED && RULE(axis, side) != PERIODIC;
}

COOP__INLINE item fill_of(const grid *grid, int array) {
    return grid->job->fills[array < FIELD_COUNT ? array : 0];
}

// How many cells lie between this one and the side.
COOP__INLINE int distance_to(const grid *grid, const patch *own, int axis, int side, int cell,
                             int lead) {
    int index = axis == Z   ? own->front + lead
                : axis == Y ? own->top + cell / COLUMNS
                            : own->left + cell % COLUMNS;
    return side == LOW ? index : size_of(grid, axis) - 1 - index;
}

// The least that this can be within the grid. It can be more by whole patches.
COOP__INLINE int least_distance(int axis, int side, int cell) {
    int index = axis == Y ? cell / COLUMNS - ROWS_ABOVE : cell % COLUMNS - HALO_LEFT;
    return modulo(side == LOW ? index : LAST(axis) - index, PATCH_SIDE(axis));
}

// The move to the cell that stands for the one `move` away, which lies beyond `side`.
COOP__INLINE int folded(int axis, int side, int distance, int move) {
    int inside = 0; // the distance of that cell from the side
    if (RULE(axis, side) == REFLECT || RULE(axis, side) == SYMMETRIC) {
        int gap = RULE(axis, side) == SYMMETRIC, length = SHORT_LENGTH(axis);
        int period = 2 * (length - 1 + gap), beyond = (side == LOW ? -move : move) - distance;
        inside = (beyond - gap) % (period > 0 ? period : 1);
        inside = inside < length ? inside : period - gap - inside;
    }
    return side == LOW ? inside - distance : distance - inside;
}

COOP__INLINE bool keeps_beside(const grid *grid, const patch *own, int field, int axis, int side,
                               int cell, int lead) {
    return least_distance(axis, side, cell) < KEPT(field, axis, side) &&
           distance_to(grid, own, axis, side, cell, lead) < KEPT(field, axis, side);
}

COOP__INLINE bool keeps_along(const grid *grid, const patch *own, bool is_careful, int field,
                              int axis, int cell, int lead) {
    return heeds(is_careful, axis) && (keeps_beside(grid, own, field, axis, LOW, cell, lead) |
                                       keeps_beside(grid, own, field, axis, HIGH, cell, lead));
}

COOP__INLINE bool keeps(const grid *grid, const patch *own, bool is_careful, int field, int cell,
                        int lead) {
    return keeps_along(grid, own, is_careful, field, Z, cell, lead) |
           keeps_along(grid, own, is_careful, field, Y, cell, lead) |
           keeps_along(grid, own, is_careful, field, X, cell, lead);
}

// How many planes at that side need careful turns.
COOP__INLINE int careful_planes(int side) {
    int planes = has_stand_ins(Z, side) ? RADIUS_Z : 0;
#pragma unroll
    for (int field = 0; field < FIELD_COUNT; field++)
        planes = max(planes, KEPT(field, Z, side));
    return planes;
}
