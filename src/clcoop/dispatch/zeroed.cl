// Zeroes twelve blocks of memory, with a work-item for each word.
#define FOUR(name)                                                                                 \
    global ulong *name##0, global ulong *name##1, global ulong *name##2, global ulong *name##3
#define ZERO(name, at) name##0 [at] = name##1 [at] = name##2 [at] = name##3 [at] = 0

kernel void zero_states(FOUR(first), FOUR(second), FOUR(third)) {
    size_t word = get_global_id(0);
    ZERO(first, word);
    ZERO(second, word);
    ZERO(third, word);
}
