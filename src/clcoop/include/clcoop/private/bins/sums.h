// Part of bins.h: atomic sums of each type, in both memories. None is read before a barrier, or
// the launch's end, so a 64-bit integer may take its halves one by one.

#define COOP__WORD_OF_int uint
#define COOP__WORD_OF_uint uint
#define COOP__WORD_OF_float uint
#define COOP__WORD_OF_long ulong
#define COOP__WORD_OF_ulong ulong
#define COOP__WORD_OF_double ulong

#define COOP__INTEGER_KIND 1
#define COOP__FLOAT_KIND 2
#define COOP__KIND_OF_int COOP__INTEGER_KIND
#define COOP__KIND_OF_uint COOP__INTEGER_KIND
#define COOP__KIND_OF_long COOP__INTEGER_KIND
#define COOP__KIND_OF_ulong COOP__INTEGER_KIND
#define COOP__KIND_OF_float COOP__FLOAT_KIND
#define COOP__KIND_OF_double COOP__FLOAT_KIND

#define coop__add_global_int atomic_add
#define coop__add_global_uint atomic_add
#define coop__add_global_long coop_atomic_add_long
#define coop__add_global_ulong(total, value) coop_atomic_add_long((global long *)(total), value)
#define coop__add_global_float coop_atomic_add_float
#define coop__add_global_double coop_atomic_add_double
#define coop__add_local_int atomic_add
#define coop__add_local_uint atomic_add
#define coop__add_local_long coop__add_local_ulong

COOP__DEFINE_ADD_BY_HALVES(coop__add_local_ulong, local)

#if COOP__NVIDIA // whose own loop is many times quicker in a crowd than one of compare-and-swap
COOP__INLINE void coop__add_local_float(local float *target, float value) {
    __asm__ volatile("red.shared.add.f32 [%0], %1;" : : "l"(target), "f"(value) : "memory");
}

COOP__INLINE void coop__add_local_double(local double *target, double value) {
    __asm__ volatile("red.shared.add.f64 [%0], %1;" : : "l"(target), "d"(value) : "memory");
}
#else
COOP__DEFINE_UPDATE(coop__add_local_float, local, float, uint, COOP__SUM)
#if COOP_HAS_ATOMIC_DOUBLE
COOP__DEFINE_UPDATE(coop__add_local_double, local, double, ulong, COOP__SUM)
#endif
#endif

// The same as COOP__DEFINE_UPDATE, with its arguments expanded first.
#define COOP__DEFINE_TYPED_UPDATE(name, space, type, word, combine)                                \
    COOP__DEFINE_UPDATE(name, space, type, word, combine)
