// Reads and writes every tile in one launch, in which tiles learn of earlier ones by look-back.
//
// No group relies on another to start or to go on. If a tile's total stays missing, the group that
// needs it reads that tile itself, fills the total in, and then reads its own tile again: the
// fallback of Smith, Levien and Owens. Each such detour settles one tile for good.

// CPU runtimes hand groups to threads in long runs, so there tiles go in the order of arrival.
// The last group to arrive leaves the counter ready for the next launch.
COOP__INLINE ulong take_tile(global uint *counter) {
#if GROUP_SIZE == 1
    uint ticket = coop_atomic_add(counter, 1);
    if (ticket == get_num_groups(0) - 1)
        coop_atomic_store(counter, 0);
    return ticket;
#else
    return get_group_id(0);
#endif
}

// In place, a tile that seems stalled may wake and overwrite its items while a helper reads them.
// But it writes its total first, and fill_in_total then leaves that alone.
COOP__INLINE void offer_total(tile_records records, ulong tile, bool is_own, op_value total) {
    if (is_own)
        write_part(records, tile, PART_TOTAL, total);
#if IS_IN_PLACE
    // For the owner, puts the total before the results. For a helper, puts its reading of the
    // items before its look at the total. So one that has seen a result sees the total too.
    coop_fence();
#endif
    if (!is_own)
        fill_in_total(records, tile, total);
}

typedef struct {
    op_value before; // the total of all earlier tiles
    long next_tile;  // the one to read next, or NO_TILE once `before` is known
} look_back_news;

// The first wave's part, once the group holds its own tile.
COOP__INLINE look_back_news find_prefix(tile_records records, ulong own, op_value total,
                                        uint patience) {
    look_back_news news = {op_identity(), NO_TILE};
    news.next_tile = look_back(records, own, patience, &news.before);
    if (news.next_tile == NO_TILE && get_local_id(0) == 0)
        write_part(records, own, PART_PREFIX, op_combine(news.before, total));
    return news;
}

// A group spends most of its time waiting for others, with no loads under way. Fetching a later
// group's items keeps the memory busy meanwhile, and shortens that group's own loads.
COOP__INLINE void prefetch_tile(const tiled_arrays *arrays, ulong tile) {
#if PREFETCH_TILES > 0 && X_RANK == 0
    if ((tile + 1) * TILE_ITEMS > arrays->size)
        return;
    global const char *first = (global const char *)x_at(arrays, tile * TILE_ITEMS);
    for (uint line = get_local_id(0); line < TILE_ITEMS * sizeof(x_stored) / COOP_LINE_BYTES;
         line += GROUP_SIZE)
        coop_prefetch(first + line * COOP_LINE_BYTES);
#endif
}

TILE_KERNEL one_pass(JOB_PARAMETERS, global ulong *words, ulong stamp) {
    COOP_LOCAL tile_scratch scratch;
    COOP_LOCAL look_back_news shared_news;
    const tiled_job job = JOB_ARGUMENTS;
    tile_records records = {words + HEADER_BYTES / sizeof(ulong), stamp << STAMP_SHIFT};
    uint id = (uint)get_local_id(0);
    ulong own = take_tile((global uint *)words);
    begin_job(&job);
    if (own >= tile_count(&job.arrays))
        return;

    prefetch_tile(&job.arrays, own + PREFETCH_TILES);

    held_tile held;
    long tile = own;
    for (uint patience = PATIENCE; tile != NO_TILE; patience /= 2) {
        op_value total = read_tile(&job, &scratch, tile, &held);
        in_place_barrier(); // the leader's fence then covers everyone's reads
        extra_barrier();
        if (id == 0)
            offer_total(records, tile, tile == own, total);
        stage_tile(&scratch, &held);
        if (id < WAVE_SIZE) {
            look_back_news news = {op_identity(), own};
            if (tile == own)
                news = find_prefix(records, own, total, patience);
            if (id == 0)
                shared_news = news;
        }
        // Everyone sees the news and what is staged. The barriers in read_tile come between this
        // round's reading of them and the next round's writing.
        group_barrier();
        tile = shared_news.next_tile;
        extra_barrier();
    }
    extra_barrier();
    in_place_barrier(); // and comes before everyone's writes
    op_value before = shared_news.before;
    write_tile(&job, &scratch, own, &held, before);
}
