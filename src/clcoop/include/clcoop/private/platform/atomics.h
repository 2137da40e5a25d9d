// Part of platform.h: atomics on global memory, and fences that reach other groups.

#if COOP__C11
#define COOP__WORD(pointer) ((volatile global atomic_uint *)(pointer))
#endif

// ---- Relaxed 32-bit atomics: right between groups on every path, but they order nothing else.

static inline uint coop_atomic_load(volatile global uint *word) {
#if COOP__NVIDIA
    uint value;
    __asm__ volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
#elif COOP__C11
    return atomic_load_explicit(COOP__WORD(word), memory_order_relaxed, memory_scope_device);
#else
    return atomic_or(word, 0u);
#endif
}

static inline void coop_atomic_store(volatile global uint *word, uint value) {
#if COOP__NVIDIA
    __asm__ volatile("st.relaxed.gpu.global.u32 [%0], %1;" : : "l"(word), "r"(value) : "memory");
#elif COOP__C11
    atomic_store_explicit(COOP__WORD(word), value, memory_order_relaxed, memory_scope_device);
#else
    atomic_xchg(word, value);
#endif
}

// Four words that are aligned to 16 bytes. Each is read atomically, but not all at one moment.
#define COOP__WIDE_LOADS COOP__NVIDIA // by one instruction
static inline uint4 coop__atomic_load4(volatile global uint *words) {
#if COOP__NVIDIA
    uint a, b, c, d;
    __asm__ volatile("ld.relaxed.gpu.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
                     : "l"(words)
                     : "memory");
    return (uint4)(a, b, c, d);
#else
    return (uint4)(coop_atomic_load(words), coop_atomic_load(words + 1),
                   coop_atomic_load(words + 2), coop_atomic_load(words + 3));
#endif
}

// Returns the earlier value.
static inline uint coop_atomic_add(volatile global uint *word, uint amount) {
    return atomic_add(word, amount);
}

// Returns the earlier value; the word changed if that equals `expected`.
static inline uint coop_atomic_cas(volatile global uint *word, uint expected, uint desired) {
    return atomic_cmpxchg(word, expected, desired);
}

// ---- The same for 64 bits.

#if COOP_HAS_ATOMIC64
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable

static inline ulong coop_atomic_load64(volatile global ulong *word) {
#if COOP__NVIDIA
    ulong value;
    __asm__ volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
#elif COOP__C11
    return atomic_load_explicit((volatile global atomic_ulong *)word, memory_order_relaxed,
                                memory_scope_device);
#else
    return atom_add(word, 0ul);
#endif
}

static inline void coop_atomic_store64(volatile global ulong *word, ulong value) {
#if COOP__NVIDIA
    __asm__ volatile("st.relaxed.gpu.global.u64 [%0], %1;" : : "l"(word), "l"(value) : "memory");
#elif COOP__C11
    atomic_store_explicit((volatile global atomic_ulong *)word, value, memory_order_relaxed,
                          memory_scope_device);
#else
    atom_xchg(word, value);
#endif
}

static inline ulong coop_atomic_add64(volatile global ulong *word, ulong amount) {
    return atom_add(word, amount);
}

static inline ulong coop_atomic_cas64(volatile global ulong *word, ulong expected, ulong desired) {
    return atom_cmpxchg(word, expected, desired);
}
#endif

#if COOP__SWAP128
static inline uint4 coop__atomic_cas4(volatile global uint *words, uint4 expected, uint4 desired) {
    ulong low = as_ulong(expected.lo), high = as_ulong(expected.hi);
    __asm__ volatile("{ .reg .b128 seen, desired; mov.b128 seen, {%0, %1};"
                     "  mov.b128 desired, {%3, %4};"
                     "  atom.relaxed.gpu.global.cas.b128 seen, [%2], seen, desired;"
                     "  mov.b128 {%0, %1}, seen; }"
                     : "+l"(low), "+l"(high)
                     : "l"(words), "l"(as_ulong(desired.lo)), "l"(as_ulong(desired.hi))
                     : "memory");
    return (uint4)(as_uint2(low), as_uint2(high));
}
#endif

// ---- Ordering of global memory between groups. OpenCL 1.2 has none: on NVIDIA its mem_fence
// stops at the group. So the portable path lacks these names, and code that needs them fails to
// build there instead of reading stale data.

#if COOP_HAS_FENCE

// An acquire and release fence for the whole device.
static inline void coop_fence(void) {
#if COOP__NVIDIA
    __asm__ volatile("fence.acq_rel.gpu;" : : : "memory");
#else
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acq_rel, memory_scope_device);
#endif
}

static inline uint coop_atomic_load_acquire(volatile global uint *word) {
#if COOP__NVIDIA
    uint value;
    __asm__ volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
#else
    return atomic_load_explicit(COOP__WORD(word), memory_order_acquire, memory_scope_device);
#endif
}

static inline void coop_atomic_store_release(volatile global uint *word, uint value) {
#if COOP__NVIDIA
    __asm__ volatile("st.release.gpu.global.u32 [%0], %1;" : : "l"(word), "r"(value) : "memory");
#else
    atomic_store_explicit(COOP__WORD(word), value, memory_order_release, memory_scope_device);
#endif
}

static inline uint coop_atomic_add_acq_rel(volatile global uint *word, uint amount) {
#if COOP__NVIDIA
    uint earlier;
    __asm__ volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], %2;"
                     : "=r"(earlier)
                     : "l"(word), "r"(amount)
                     : "memory");
    return earlier;
#else
    return atomic_fetch_add_explicit(COOP__WORD(word), amount, memory_order_acq_rel,
                                     memory_scope_device);
#endif
}

// The same, for a leader. NVIDIA's compiler merges the lanes' atomics on one address, which takes
// time even if there is one lane. Adding the leader's id, which is 0, hides that they share it.
static inline uint coop__leader_add_acq_rel(volatile global uint *word, uint amount) {
    uint id = 0;
#if COOP__NVIDIA
    __asm__("mov.u32 %0, %%tid.x;" : "=r"(id));
#endif
    return coop_atomic_add_acq_rel(word + id, amount);
}
#endif

// ---- Setting bits acquires, and clearing them acquires and releases, on the paths that can. On
// NVIDIA that is cheaper than fences around a relaxed atomic. Both return the earlier value.

static inline uint coop__set_bits(volatile global uint *word, uint bits) {
#if COOP__NVIDIA
    __asm__ volatile("atom.acquire.gpu.global.or.b32 %0, [%1], %0;"
                     : "+r"(bits)
                     : "l"(word)
                     : "memory");
    return bits;
#elif COOP__NATIVE // Intel's C11 calls add fences that x86 has no need of
    return __atomic_fetch_or(word, bits, __ATOMIC_ACQUIRE);
#elif COOP__C11
    return atomic_fetch_or_explicit(COOP__WORD(word), bits, memory_order_acquire,
                                    memory_scope_device);
#else
    return atomic_or(word, bits);
#endif
}

static inline uint coop__clear_bits(volatile global uint *word, uint bits) {
#if COOP__NVIDIA
    __asm__ volatile("atom.acq_rel.gpu.global.and.b32 %0, [%1], %2;"
                     : "=r"(bits)
                     : "l"(word), "r"(~bits)
                     : "memory");
    return bits;
#elif COOP__NATIVE
    return __atomic_fetch_and(word, ~bits, __ATOMIC_ACQ_REL);
#elif COOP__C11
    return atomic_fetch_and_explicit(COOP__WORD(word), ~bits, memory_order_acq_rel,
                                     memory_scope_device);
#else
    return atomic_and(word, ~bits);
#endif
}

// ---- A 64-bit counter that works with 32-bit atomics too. Read `count` only in a later launch.

typedef union {
    ulong count;
    uint halves[2];
} coop__counter;

#ifdef __ENDIAN_LITTLE__
#define COOP__LOW_HALF 0
#else
#define COOP__LOW_HALF 1
#endif

// The largest ticket that coop__counter_add can give without repeating itself.
#define COOP__LAST_TICKET (COOP_HAS_ATOMIC64 ? ULONG_MAX : (ulong)UINT_MAX)

// Adds `amount` and returns a ticket: the earlier count, or without 64-bit atomics its low half.
// The one addition that takes the count past 2^64 gets ULONG_MAX instead.
static inline ulong coop__counter_add(global coop__counter *counter, uint amount) {
#if COOP_HAS_ATOMIC64
    ulong earlier = coop_atomic_add64(&counter->count, amount);
    return earlier + amount < earlier ? ULONG_MAX : earlier;
#else
    uint earlier = atomic_add(&counter->halves[COOP__LOW_HALF], amount);
    bool carries = earlier + amount < earlier;
    if (carries && atomic_inc(&counter->halves[1 - COOP__LOW_HALF]) == UINT_MAX)
        return ULONG_MAX;
    return earlier;
#endif
}

// Which of several counters a group adds to, so that groups do not all contend for one.
// Each aligned run of groups covers the stripes evenly. Runs are rotated against one another by
// a hash, so that pushes from, say, one column of an image do not all meet in one stripe.
// The stripe is the same for a whole group, which lets GPU compilers merge a wave's atomics.
static inline uint coop__own_stripe(uint stripe_count) {
    uint stripe_mask = stripe_count - 1;
    uint group = (uint)coop_group_id();
    uint rotation = ((group & ~stripe_mask) * 2654435769u) >> 24;
    return (group + rotation) & stripe_mask;
}

// Defines a 64-bit sum from 32-bit atomics. It is right once all adders are done.
#define COOP__DEFINE_ADD_BY_HALVES(name, space)                                                    \
    COOP__INLINE void name(volatile space void *coop__target, ulong coop__value) {                 \
        volatile space uint *coop__halves = (volatile space uint *)coop__target;                   \
        uint coop__low = (uint)coop__value;                                                        \
        uint coop__earlier = atomic_add(coop__halves + COOP__LOW_HALF, coop__low);                 \
        uint coop__high = (uint)(coop__value >> 32) + (coop__earlier + coop__low < coop__low);     \
        if (coop__high)                                                                            \
            atomic_add(coop__halves + 1 - COOP__LOW_HALF, coop__high);                             \
    }

#if !COOP_HAS_ATOMIC64
COOP__DEFINE_ADD_BY_HALVES(coop__add_global_halves, global)
#endif

// A 64-bit sum that every device has. Read the total in a later launch.
COOP__INLINE void coop_atomic_add_long(volatile global long *total, long value) {
#if COOP_HAS_ATOMIC64
    coop_atomic_add64((global ulong *)total, value);
#else
    coop__add_global_halves(total, value);
#endif
}
