// Holds a group up until the tile two further on knows its prefix, which it can only do by working
// out this tile's total itself. If that never happens, a false prefix spoils the result.
COOP__INLINE void stall(tile_records records, ulong own, bool is_late) {
    extra_barrier();
    if (is_late && get_local_id(0) == 0) {
        OP(_value) unused;
        uint tries = GROUP_SIZE == 1 ? 4000000000u : 4000000u;
        while (tries > 0 && !PASS(_read_part)(records, own + 2, PART_PREFIX, &unused))
            tries--;
        if (tries == 0)
            PASS(_write_part)(records, own - 1, PART_PREFIX, OP(_identity)());
    }
    group_barrier();
}
