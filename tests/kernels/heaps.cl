#include <clcoop/grid.h>
#include <clcoop/heap.h>
#include <clcoop/list.h>

// A size of 0 leaves the work-item out, so the calls are divergent.
kernel void take(COOP_HEAP(heap), global const ulong *sizes, global coop_ref *refs,
                 global uint *misaligned) {
    size_t i = get_global_id(0);
    if (sizes[i] == 0)
        return;
    refs[i] = coop_malloc(heap, sizes[i]);
    if ((size_t)coop_deref(heap, refs[i]) % clamp(sizes[i] & -sizes[i], 16ul, 128ul) != 0)
        atomic_inc(misaligned);
}

kernel void take_nothing(COOP_HEAP(heap), global coop_ref *refs) {
    refs[get_global_id(0)] = coop_malloc(heap, 0);
}

kernel void give(COOP_HEAP(heap), global const coop_ref *refs) {
    coop_free(heap, refs[get_global_id(0)]);
}

kernel void give_and_take(COOP_HEAP(heap), ulong bytes, global coop_ref *refs) {
    if (refs[get_global_id(0)] == COOP_NULL)
        return;
    coop_free(heap, refs[get_global_id(0)]);
    refs[get_global_id(0)] = coop_malloc(heap, bytes);
}

kernel void make_room(COOP_HEAP(heap), ulong bytes, global coop_ref *refs) {
    coop_ref everything = coop_malloc(heap, bytes);
    refs[0] = coop_malloc(heap, 16);
    coop_free(heap, everything);
    refs[1] = coop_malloc(heap, 16);
}

kernel void give_listed(COOP_LIST(const coop_ref, refs), COOP_HEAP(heap), COOP_HEAP(other)) {
    for (ulong i = 0; i < coop_list_size(refs); i++)
        coop_free(heap, coop_list_get(refs, i));
}

kernel void forget_to_join(COOP_GRID(grid), COOP_HEAP(heap), global const coop_ref *refs) {
    COOP_FOR (grid, i, 1)
        coop_free(heap, refs[i]);
}

kernel void overflow(COOP_LIST(coop_ref, refs)) {
    coop_push(refs, COOP_NULL);
}

kernel void poke(COOP_HEAP(heap), coop_ref ref, long offset, uchar value) {
    ((global uchar *)coop_deref(heap, ref))[offset] = value;
}

kernel void give_and_poke(COOP_HEAP(heap), coop_ref given, coop_ref poked) {
    coop_free(heap, given);
    *(global uchar *)coop_deref(heap, poked) = 1;
}

kernel void from_two(COOP_HEAP(one), COOP_HEAP(other), global coop_ref *refs) {
    size_t i = get_global_id(0);
    refs[i] = i % 3 ? coop_malloc(one, 48) : coop_malloc(other, 48);
}

static uint mix(uint value) {
    value = (value ^ value >> 15) * 0x2c1b3c6du;
    value = (value ^ value >> 12) * 0x297a2d39u;
    return value ^ value >> 15;
}

// A block of an even number of words holds that number and its owner, and then the owner's pattern.
static coop_ref take_and_fill(COOP_HEAP(heap), uint owner, uint words) {
    coop_ref ref = coop_malloc(heap, 4 * words);
    global uint2 *block = coop_deref(heap, ref);
    for (uint pair = 0; block && pair < words / 2; pair++)
        block[pair] = pair == 0 ? (uint2)(words, owner) : (uint2)(owner + pair, ~owner);
    return ref;
}

static bool verify_and_give(COOP_HEAP(heap), coop_ref ref, uint owner, uint words) {
    global uint2 *block = coop_deref(heap, ref);
    bool is_whole = block[0].x == words && block[0].y == owner;
    for (uint pair = 1; pair < words / 2; pair++)
        is_whole &= block[pair].x == owner + pair && block[pair].y == ~owner;
    coop_free(heap, ref);
    return is_whole;
}

// Mostly small, and one in 256 up to `most_words`.
static uint words_of(uint owner, uint most_words) {
    return 2 + 2 * (mix(owner) % (owner % 256 ? 32 : most_words / 2));
}

// Each step empties or fills one of the work-item's four places. counts: calls, damaged blocks and
// failed mallocs. A launch with `shift` takes over the places of another work-item.
kernel void churn(COOP_HEAP(heap), global coop_ref *refs, global uint *owners, uint steps,
                  uint most_words, uint seed, uint shift, global uint *counts) {
    uint own = (get_global_id(0) + shift) % get_global_size(0), random = mix(seed + mix(own));
    uint damaged = 0, failed = 0;
    for (uint step = 0; step < steps; step++) {
        random = mix(random + step);
        uint place = 4 * own + random % 4, owner = refs[place] ? owners[place] : mix(~random);
        uint words = words_of(owner, most_words);
        if (refs[place]) {
            damaged += !verify_and_give(COOP_HEAP_ARG(heap), refs[place], owner, words);
            refs[place] = COOP_NULL;
        } else {
            refs[place] = take_and_fill(COOP_HEAP_ARG(heap), owners[place] = owner, words);
            failed += refs[place] == COOP_NULL;
        }
    }
    atomic_add(&counts[0], steps);
    atomic_add(&counts[1], damaged);
    atomic_add(&counts[2], failed);
}

// In each round every block is freed by another work-item than the one that took it.
kernel void pass_on(COOP_GRID(grid), COOP_HEAP(heap), global coop_ref *refs, int count, uint words,
                    int rounds, global uint *damaged) {
    if (!coop_grid_join(grid))
        return;
    for (int round = 0; round < rounds; round++) {
        COOP_FOR (grid, i, count)
            refs[i] = take_and_fill(COOP_HEAP_ARG(heap), round * count + i, words);
        coop_grid_sync(grid);
        COOP_FOR (grid, i, count) {
            int other = count - 1 - i;
            if (!refs[other] ||
                !verify_and_give(COOP_HEAP_ARG(heap), refs[other], round * count + other, words))
                atomic_inc(damaged);
        }
        coop_grid_sync(grid);
    }
}
