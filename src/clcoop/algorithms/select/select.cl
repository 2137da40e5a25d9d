// The arguments of select, and how it fills a list. Beside what job.cl lists, generated code gives
//
//     mask_stored                     an item of the mask, if HAS_MASK
//     keep_holds(x_stored, i, args)   the user's expression, if not
//     keep_args                       its named values, from KEEP_PARAMETERS and KEEP_ARGUMENTS

typedef VIEW_OF_RANK(MASK_RANK) mask_view;

typedef struct {
    tiled_arrays arrays;
    global const char *mask;
    mask_view mask_places;
    global coop__length *out_state; // an empty list's, when the launch begins
    ulong capacity;
    global ulong *blank_state; // to be zeroed, for the next time that the list is emptied
    keep_args args;
} tiled_job;

#define JOB_PARAMETERS                                                                             \
    ARRAY_PARAMETERS, global const char *mask, long mask_offset, mask_view mask_places,            \
        global coop__length *out_state, ulong capacity, global ulong *blank_state KEEP_PARAMETERS
#define JOB_ARGUMENTS                                                                              \
    {ARRAY_ARGUMENTS, mask + mask_offset, mask_places,   out_state,                                \
     capacity,        blank_state,        KEEP_ARGUMENTS}

COOP__INLINE void begin_job(const tiled_job *job) {
    if (get_group_id(0) == 0)
        for (uint word = get_local_id(0); word < STATE_WORDS; word += GROUP_SIZE)
            job->blank_state[word] = 0;
}

COOP__INLINE global const mask_stored *mask_at(const tiled_job *job, ulong index) {
    long byte = byte_in_view(job->mask_places.words, MASK_RANK, sizeof(mask_stored), index);
    return (global const mask_stored *)(job->mask + byte);
}

COOP__INLINE bool is_kept(const tiled_job *job, ulong index) {
#if HAS_MASK
    return *mask_at(job, index) != 0;
#else
    return keep_holds(*x_at(&job->arrays, index), index, &job->args);
#endif
}

// How many of a tile's `count` items fit in the list, from `first` on. The leader also does the
// list's accounts, so a full list still learns how much room it needed.
COOP__INLINE uint account_for_tile(const tiled_job *job, ulong tile, ulong first, uint count) {
    if (get_local_id(0) == 0) {
        bool ends_list = IS_ORDERED && tile == tile_count(&job->arrays) - 1;
        if (ends_list)
            job->out_state->total = first + count;
        if ((ends_list || !IS_ORDERED) && first + count > job->capacity)
            atomic_or(&job->out_state->error.faults, COOP__ERROR_FULL);
    }
    return (uint)min((ulong)count, sub_sat(job->capacity, first));
}
