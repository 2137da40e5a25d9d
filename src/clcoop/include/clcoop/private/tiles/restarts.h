// Part of look_back.h and span_totals.h: where a pass's totals start again. See tiles.h.

COOP__INLINE ulong PASS(_first_tile)(const PASS(_job) *job, ulong tile) {
#ifdef COOP__PASS_FIRST_TILE
    return COOP__PASS_FIRST_TILE(job, tile);
#else
    return 0;
#endif
}

// Whether no tile before this one counts for those after it.
COOP__INLINE bool PASS(_restarts)(const PASS(_job) *job, ulong tile) {
#ifdef COOP__PASS_FIRST_TILE
    return COOP__PASS_FIRST_TILE(job, tile + 1) >= tile;
#else
    return false;
#endif
}
