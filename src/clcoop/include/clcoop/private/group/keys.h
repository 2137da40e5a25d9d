// Part of group.h: keys, which are unsigned integers in the order of the numbers that they stand
// for.
#ifndef COOP__GROUP_KEYS_H
#define COOP__GROUP_KEYS_H

// Each takes the bits of a number. Its key is the sign bit plus or minus the others, so both zeros
// have the same. All NaNs get the key after infinity's.
#define COOP__FLOAT_KEY(bits, sign, infinity)                                                      \
    (2 * (bits) > 2 * (infinity) ? (sign) + (infinity) + 1                                         \
                                 : min(bits, -(bits)) | (~(bits) & (sign)))

static inline uint coop__half_key(uint bits) {
    return COOP__FLOAT_KEY(bits << 16, 0x80000000u, 0x7c00ffffu) >> 16;
}

static inline uint coop__float_key(uint bits) {
    return COOP__FLOAT_KEY(bits, 0x80000000u, 0x7f800000u);
}

static inline ulong coop__double_key(ulong bits) {
    return COOP__FLOAT_KEY(bits, 0x8000000000000000ul, 0x7ff0000000000000ul);
}

#ifdef cl_khr_fp64
#define COOP__DOUBLE_KEY(number) coop__double_key(as_ulong((double)(number)))
#else
#define COOP__DOUBLE_KEY(number) 0
#endif

// The key of any scalar. COOP__LIKE gives a constant its type, as C promotes that.
#define COOP__LIKE(number, constant) (1 ? (constant) : (number))
#define COOP__KEY_OF(number)                                                                       \
    (COOP__LIKE(number, 1) / 2 > 0                                                                 \
         ? sizeof(number) == 8 ? COOP__DOUBLE_KEY(number)                                          \
                               : coop__float_key(as_uint((float)(number)))                         \
         : (ulong)(number) + ((ulong)(COOP__LIKE(number, -1) < 1) << (8 * sizeof(number) - 1)))

#endif
