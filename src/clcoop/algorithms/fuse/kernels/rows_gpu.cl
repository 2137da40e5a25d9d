// Part of rows.cl. A team of TEAM_SIZE work-items holds a row in registers, TILE_ROWS chunks each.
// Chunks divide the row, and only a member's last may lie beyond it.

#define TEAMS (GROUP_SIZE / TEAM_SIZE)
#define GROUP_ROWS (TEAMS * TURNS) // a team takes very short rows one after another

// ---- Short rows that split sectors move through local memory, a whole group's at once.

#define TILE_WORDS(name) ((TURNS * TILE_ROWS * CHUNK_ITEMS * (uint)sizeof(name##_stored) + 15) / 16)
#define FOR_EACH_IN_TURN(word, name)                                                               \
    _Pragma("unroll") for (uint turn = 0, word = id; turn < TILE_WORDS(name);                      \
                           turn++, word += GROUP_SIZE)

// All loads come before the stores, so that they are under way together.
#define COPY_ITEMS(name, TO_SPACE, to, FROM_SPACE, from)                                           \
    {                                                                                              \
        uint whole = count * (uint)sizeof(name##_stored) / 16;                                     \
        uint4 words[TILE_WORDS(name)];                                                             \
        FOR_EACH_IN_TURN (word, name)                                                              \
            words[turn] = word < whole ? ((FROM_SPACE const uint4 *)(from))[word] : 0;             \
        FOR_EACH_IN_TURN (word, name) {                                                            \
            if (word < whole)                                                                      \
                ((TO_SPACE uint4 *)(to))[word] = words[turn];                                      \
        }                                                                                          \
        uint last = whole * 16 / (uint)sizeof(name##_stored) + id;                                 \
        if (last < count)                                                                          \
            (to)[last] = (from)[last];                                                             \
    }
#define GROUPS_ITEMS(name, number)                                                                 \
    ((global name##_stored *)(job->name + job->values.offsets[number]) + first_row * job->row_items)
#define STAGE_IN(name, number, access)                                                             \
    COPY_ITEMS(name, COOP_LOCAL, stage->name, global, GROUPS_ITEMS(name, number))
#define STAGE_OUT(name, number, access)                                                            \
    COPY_ITEMS(name, global, GROUPS_ITEMS(name, number), COOP_LOCAL, stage->name)

COOP__INLINE void move_staged(const fuse_job *job, COOP_LOCAL fuse_stage *stage, ulong first_row,
                              bool is_inward) {
#if HAS_STAGE
    uint id = (uint)get_local_id(0);
    uint count =
        (uint)min(sub_sat(job->row_count, first_row), (ulong)GROUP_ROWS) * (uint)job->row_items;
    if (is_inward) {
        FOR_EACH_STAGED_INPUT(STAGE_IN);
    }
    group_barrier(); // the stage is full, and others than those who filled it read it
    if (!is_inward) {
        FOR_EACH_STAGED_OUTPUT(STAGE_OUT);
    }
#endif
}

// The teams of a wave take rows that are TEAM_SIZE apart, so that they meet in no bank of the
// stage.
COOP__INLINE uint row_of(uint team) {
#if HAS_STAGE && TEAMS % 32 == 0
    uint in_wave = 32 / TEAM_SIZE;
    return team / 32 * 32 + team % in_wave * TEAM_SIZE + team / in_wave % TEAM_SIZE;
#else
    return team;
#endif
}

// Stores that split sectors are slow. So where a row of LEAD_ARRAY starts `lead` chunks into a
// cache line, the members rotate by as many work-items. All waves but one then store whole sectors.
COOP__INLINE uint lead_of(const chunk_place *place) {
#if LEAD_BYTES
    return (uint)place->rows[LEAD_ARRAY] % COOP_LINE_BYTES / LEAD_BYTES;
#else
    return 0;
#endif
}

// ---- A team's totals

// The word of the work-item `source`.
COOP__INLINE uint word_of(COOP_LOCAL uint *words, uint word, uint source) {
    words[get_local_id(0)] = word;
    group_barrier(); // all have written
    word = words[source];
    group_barrier(); // all have read, so the next call may write
    return word;
}

// Members pair up by each bit of their numbers in turn. Once the waves have their totals, each
// takes those of all into its lanes, if they fit, and the pairs are again within the wave.
#define WAVES_FIT_LANES (TEAM_SIZE <= WAVE_SIZE * WAVE_SIZE)
#define PAIRING_BIT(bit) ((WAVES_FIT_LANES & (bit >= WAVE_SIZE)) ? bit / WAVE_SIZE : bit)

// Returns the partner's word. It may first replace its own. Before the first pairing the words
// rotate back, so that the lead does not change a total's rounding.
COOP__INLINE uint pair_up(COOP_LOCAL uint *words, uint *own, uint bit, uint lead) {
    uint id = (uint)get_local_id(0), first = id / TEAM_SIZE * TEAM_SIZE;
    if ((LEAD_BYTES > 0) & (bit == 1))
        *own = word_of(words, *own, first + (id + lead) % TEAM_SIZE);
    if (WAVES_FIT_LANES & (bit == WAVE_SIZE)) {
        uint wave = id % (TEAM_SIZE / bit); // any of its lanes will do, so take one in another bank
        *own = word_of(words, *own, first + wave * WAVE_SIZE + wave);
    }
    if (PAIRING_BIT(bit) < WAVE_SIZE)
        return coop_lane_shuffle(*own, coop_lane_id() ^ PAIRING_BIT(bit));
    return word_of(words, *own, id ^ bit);
}

// Both of a pair combine in the same order, so that all members end with the same bits.
#define SHARE_TOTAL(name, number, access)                                                          \
    if (number == level) {                                                                         \
        union {                                                                                    \
            uint words[(sizeof(name##_item) + 3) / 4];                                             \
            name##_item item;                                                                      \
        } one = {{0}}, other;                                                                      \
        one.item = own.name;                                                                       \
        _Pragma("unroll") for (uint bit = 1; bit < TEAM_SIZE; bit *= 2) {                          \
            _Pragma("unroll") for (uint word = 0; word < sizeof(one.words) / 4; word++)            \
                other.words[word] = pair_up(swapped, one.words + word, bit, lead);                 \
            one.item = (get_local_id(0) & PAIRING_BIT(bit))                                        \
                           ? name##_combine(other.item, one.item)                                  \
                           : name##_combine(one.item, other.item);                                 \
        }                                                                                          \
        known->name = one.item;                                                                    \
    }

COOP__INLINE void share_totals(COOP_LOCAL uint *swapped, int level, uint lead, fused_totals own,
                               fused_totals *known) {
    FOR_EACH_TOTAL(SHARE_TOTAL);
}

// ---- A member's chunks

COOP__INLINE chunk_place own_chunk(chunk_place place, uint row) {
    place.first += row * TEAM_SIZE * CHUNK_ITEMS;
    place.slot += row * TEAM_SIZE * CHUNK_ITEMS;
    return place;
}

COOP__INLINE bool has_chunk(const chunk_place *place, uint row) {
    bool has_row = GROUP_ROWS == 1 ? true : place->row_items > 0;
    return row < TILE_ROWS - 1 ? has_row : (uint)place->first < (uint)place->row_items;
}

// An input that is the same for all rows is loaded where it is used, and takes no registers
// between.
#define LOAD_IF(name, number, access)                                                              \
    if ((name##_ACROSS != 0) == are_held) {                                                        \
        FOR_EACH_ITEM (item)                                                                       \
            chunk->name.items[item] = 0;                                                           \
        if ((!are_held & (row < TILE_ROWS - 1)) | has_chunk(place, row))                           \
            LOAD_WHOLE(name, number, access)                                                       \
    }

// Those of `count` chunks from the `start`-th on.
COOP__INLINE void load_chunks(const fuse_job *job, chunk_place first, uint start, uint count,
                              bool are_held, held_chunk *chunks) {
#pragma unroll
    for (uint row = start; row < start + count; row++) {
        const chunk_place own = own_chunk(first, row), *place = &own;
        if (row < TILE_ROWS) {
            held_chunk *chunk = chunks + row;
            FOR_EACH_INPUT(LOAD_IF);
        }
    }
    coop__start_loads();
}

// Each division has a branch, so loads between them would wait for one another.
#define CHUNKS_AT_ONCE (CHUNK_ITEMS > 1 ? 2 : 4)
#define ADD_IF_THERE(name, number, access) running.name = is_there ? more.name : running.name;

COOP__INLINE fused_totals compute_all(const fuse_job *job, chunk_place first,
                                      const fused_totals *known, held_chunk *chunks, bool stores) {
    running_totals running;
    start_totals(&running);
    FOR_EACH_ROW (row) {
        const chunk_place place = own_chunk(first, row);
        if (row % CHUNKS_AT_ONCE == 0)
            load_chunks(job, first, row, CHUNKS_AT_ONCE, false, chunks);
        compute_chunk(job, known, chunks + row);
        if (stores & has_chunk(&place, row))
            store_whole(job, &place, chunks + row);
        running_totals more = running;
        add_chunk(&more, chunks + row);
        bool is_there = (row < TILE_ROWS - 1) | has_chunk(&place, row);
        FOR_EACH_TOTAL(ADD_IF_THERE);
    }
    return total_of_lanes(running);
}

COOP__INLINE void store_all(const fuse_job *job, chunk_place first, const held_chunk *chunks) {
    FOR_EACH_ROW (row) {
        const chunk_place place = own_chunk(first, row);
        if (has_chunk(&place, row))
            store_whole(job, &place, chunks + row);
    }
}

// A group that holds long rows has its compute unit almost to itself, and nothing under way while
// it computes. So it has the cache fetch a later group's row. With wide chunks it also stores each
// as soon as it can; narrow ones are faster if they are stored together.
#define HAS_LONG_ROWS (TEAM_SIZE >= 256)
#define STORES_EARLY (HAS_LONG_ROWS & (CHUNK_ITEMS > 2))
#define PREFETCH_ROW(name, number, access)                                                         \
    if ((INNER_RANK == 1) & (name##_ACROSS != 0) &                                                 \
        (job->layout.strides[number][0] == sizeof(name##_stored))) {                               \
        global const char *first = job->name + later.rows[number];                                 \
        for (uint byte = get_local_id(0) * COOP_LINE_BYTES;                                        \
             byte < (uint)job->row_items * sizeof(name##_stored);                                  \
             byte += GROUP_SIZE * COOP_LINE_BYTES)                                                 \
            coop_prefetch(first + byte);                                                           \
    }

COOP__INLINE void prefetch_later_row(const fuse_job *job, ulong row) {
#if PREFETCH_TILES > 0 && HAS_LONG_ROWS
    if (row + PREFETCH_TILES >= job->row_count)
        return;
    const chunk_place later = row_at(job, INNER_RANK, row + PREFETCH_TILES);
    FOR_EACH_INPUT(PREFETCH_ROW);
#endif
}

// `own` is the row's number within the group's.
COOP__INLINE void take_row(const fuse_job *job, COOP_LOCAL fuse_stage *stage,
                           COOP_LOCAL uint *swapped, ulong first_row, uint own) {
    chunk_place place = row_at(job, INNER_RANK, first_row + own);
    uint lead = lead_of(&place);
    place.first = ((uint)get_local_id(0) - lead) % TEAM_SIZE * CHUNK_ITEMS;
    place.row_items = first_row + own < job->row_count ? job->row_items : 0;
    place.stage = stage;
    place.slot = own * (uint)job->row_items + place.first;

    held_chunk chunks[TILE_ROWS];
    fused_totals known = no_totals();
    load_chunks(job, place, 0, TILE_ROWS, true, chunks);
    prefetch_later_row(job, first_row);
    FOR_EACH_LEVEL (level)
        share_totals(swapped, level, lead, compute_all(job, place, &known, chunks, false), &known);
    extra_barrier();
    compute_all(job, place, &known, chunks, STORES_EARLY);
    if (!STORES_EARLY)
        store_all(job, place, chunks);
}

TILE_KERNEL map_rows(FUSE_PARAMETERS, ulong own_rows) {
    COOP_LOCAL uint swapped[GROUP_SIZE];
    DECLARE_STAGE(stage);
    const fuse_job job = FUSE_JOB(0);
    ulong first_row = get_group_id(0) * (ulong)GROUP_ROWS;
#if HAS_LIST
    if (first_row >= job.row_count)
        return;
#endif
    uint own = row_of((uint)get_local_id(0) % GROUP_SIZE / TEAM_SIZE);
    move_staged(&job, stage, first_row, true);
#pragma unroll
    for (uint turn = 0; turn < TURNS; turn++)
        take_row(&job, stage, swapped, first_row, turn * TEAMS + own);
    move_staged(&job, stage, first_row, false);
}
