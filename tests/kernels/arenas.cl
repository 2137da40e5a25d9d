#include <clcoop/arena.h>
#include <clcoop/list.h>

static coop_ref take_one(COOP_ARENA(arena), ulong bytes, ulong align, global uint *misaligned) {
    coop_ref ref = coop_arena_alloc(arena, bytes, align);
    if (ref && (size_t)coop_deref(arena, ref) % align != 0)
        atomic_inc(misaligned);
    return ref;
}

// A size of 0 leaves the work-item out, so the calls are divergent.
kernel void each(COOP_ARENA(arena), global const ulong *sizes, global const ulong *aligns,
                 global coop_ref *refs, global uint *misaligned) {
    size_t i = get_global_id(0);
    if (sizes[i] != 0)
        refs[i] = take_one(COOP_ARENA_ARG(arena), sizes[i], aligns[i], misaligned);
}

static coop_ref take_ints(COOP_ARENA(arena), coop_arena_cursor *cursor, ulong align) {
    return coop_arena_alloc_uniform(arena, cursor, sizeof(int) * get_global_size(0), align);
}

// With no branch, so that a CPU's compiler can vectorise it.
kernel void each_alike(COOP_ARENA(arena), global coop_ref *refs) {
    refs[get_global_id(0)] = coop_arena_alloc(arena, 48, 16);
}

// Some bytes, and then an int for each work-item. Only those from `first` below `end` take part.
kernel void all_together(COOP_ARENA(arena), ulong bytes, ulong align, int first, int end,
                         global coop_ref *refs) {
    int i = get_global_id(0);
    if (i < first || i >= end)
        return;
    coop_arena_cursor cursor = coop_arena_begin(arena);
    refs[2 * i] = coop_arena_alloc_uniform(arena, &cursor, bytes, 1);
    refs[2 * i + 1] = take_ints(COOP_ARENA_ARG(arena), &cursor, align);
    global int *numbers = coop_deref(arena, refs[2 * i + 1]);
    if (numbers)
        numbers[i] = (size_t)numbers % align == 0 ? i : -1;
}

// Work-item i makes the first 2 * i + 1 of the calls.
kernel void more_and_more(COOP_ARENA(arena)) {
    coop_arena_cursor cursor = coop_arena_begin(arena);
    for (size_t call = 0; call <= 2 * get_global_id(0); call++)
        coop_arena_alloc_uniform(arena, &cursor, 16, 16);
}

kernel void after_list(COOP_LIST(const int, in), COOP_ARENA(arena), COOP_LIST(int, out)) {
    coop_arena_alloc(arena, coop_list_size(in), 1);
    coop_push(out, 1);
}

kernel void misuse(COOP_ARENA(arena), int how) {
    coop_arena_cursor cursor = coop_arena_begin(arena), copy = cursor;
    coop_arena_alloc_uniform(arena, &cursor, how == 0 && get_global_id(0) == 37 ? 0 : 16, 16);
    if (how == 1)
        coop_arena_alloc_uniform(arena, &copy, 16, 16);
    if (how == 2 && get_global_id(0) == 5)
        coop_arena_alloc(arena, 16, 16);
    if (how == 3)
        coop_arena_alloc_uniform(arena, &cursor, 16, 24);
    if (how == 4)
        ((global int *)coop_deref(arena, 16))[get_global_id(0)] = 7;
}
