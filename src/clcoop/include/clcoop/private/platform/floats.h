// Part of platform.h: relaxed atomics on floats, and updates by any operator. Each returns the
// earlier value.

// The portable path asks for no 64-bit atomics, but a double's cannot do without.
#if COOP_HAS_ATOMIC64 || defined(cl_khr_int64_base_atomics)
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#define COOP__HAS_SWAP64 1
#else
#define COOP__HAS_SWAP64 0
#endif
#if COOP__HAS_SWAP64 && defined(cl_khr_fp64) && __OPENCL_C_VERSION__ >= 120
#define COOP_HAS_ATOMIC_DOUBLE 1
#else
#define COOP_HAS_ATOMIC_DOUBLE 0
#endif

// Atomic reads, by the memory and the width.
#define COOP__READ_global_uint coop_atomic_load
#if COOP_HAS_ATOMIC64
#define COOP__READ_global_ulong coop_atomic_load64
#else
#define COOP__READ_global_ulong(word) atom_add(word, 0ul)
#endif
#if COOP__NVIDIA // where a volatile access is a relaxed atomic
#define COOP__READ_local_uint(word) (*(word))
#define COOP__READ_local_ulong(word) (*(word))
#else
#define COOP__READ_local_uint(word) atomic_or(word, 0u)
#define COOP__READ_local_ulong(word) atom_add(word, 0ul)
#endif
#define COOP__SWAP_uint atomic_cmpxchg
#define COOP__SWAP_ulong atom_cmpxchg

// Defines an update by compare-and-swap. A turn fails only when another work-item's succeeds. What
// would change nothing is not written, which makes most minima and maxima mere reads.
#define COOP__DEFINE_UPDATE(name, space, type, word, combine)                                      \
    COOP__INLINE type name(volatile space type *coop__target, type coop__value) {                  \
        volatile space word *coop__bits = (volatile space word *)coop__target;                     \
        word coop__seen = COOP__READ_##space##_##word(coop__bits);                                 \
        for (;;) {                                                                                 \
            word coop__expected = coop__seen;                                                      \
            word coop__wanted = as_##word(combine(as_##type(coop__seen), coop__value));            \
            if (coop__wanted != coop__expected)                                                    \
                coop__seen = COOP__SWAP_##word(coop__bits, coop__expected, coop__wanted);          \
            if (coop__seen == coop__expected)                                                      \
                return as_##type(coop__seen);                                                      \
        }                                                                                          \
    }

// As in NumPy, a NaN on either side is the result.
#define COOP__SUM(earlier, value) ((earlier) + (value))
#define COOP__LEAST(earlier, value) ((value) < (earlier) || isnan(value) ? (value) : (earlier))
#define COOP__GREATEST(earlier, value) ((value) > (earlier) || isnan(value) ? (value) : (earlier))

COOP__DEFINE_UPDATE(coop_atomic_min_float, global, float, uint, COOP__LEAST)
COOP__DEFINE_UPDATE(coop_atomic_max_float, global, float, uint, COOP__GREATEST)
COOP__DEFINE_UPDATE(coop__add_float_by_swaps, global, float, uint, COOP__SUM)

COOP__INLINE float coop_atomic_add_float(volatile global float *target, float value) {
#if COOP__NVIDIA
    // The instruction takes subnormal numbers for zeros, which beside such a value they are.
    if (fabs(value) >= 0x1p-100f) {
        float earlier;
        __asm__ volatile("atom.relaxed.gpu.global.add.f32 %0, [%1], %2;"
                         : "=f"(earlier)
                         : "l"(target), "f"(value)
                         : "memory");
        return earlier;
    }
#elif COOP__C11 && !COOP__CPU && defined(__opencl_c_ext_fp32_global_atomic_add)
    return atomic_fetch_add_explicit((volatile global atomic_float *)target, value,
                                     memory_order_relaxed, memory_scope_device);
#endif
    return coop__add_float_by_swaps(target, value);
}

#if COOP_HAS_ATOMIC_DOUBLE
COOP__DEFINE_UPDATE(coop_atomic_min_double, global, double, ulong, COOP__LEAST)
COOP__DEFINE_UPDATE(coop_atomic_max_double, global, double, ulong, COOP__GREATEST)
COOP__DEFINE_UPDATE(coop__add_double_by_swaps, global, double, ulong, COOP__SUM)

COOP__INLINE double coop_atomic_add_double(volatile global double *target, double value) {
#if COOP__NVIDIA
    double earlier;
    __asm__ volatile("atom.relaxed.gpu.global.add.f64 %0, [%1], %2;"
                     : "=d"(earlier)
                     : "l"(target), "d"(value)
                     : "memory");
    return earlier;
#elif COOP__C11 && !COOP__CPU && defined(__opencl_c_ext_fp64_global_atomic_add)
    return atomic_fetch_add_explicit((volatile global atomic_double *)target, value,
                                     memory_order_relaxed, memory_scope_device);
#else
    return coop__add_double_by_swaps(target, value);
#endif
}
#endif
