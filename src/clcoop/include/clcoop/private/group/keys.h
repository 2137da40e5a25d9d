// Part of group.h: keys, which are unsigned integers in the order of the numbers that they stand
// for.
#ifndef COOP__GROUP_KEYS_H
#define COOP__GROUP_KEYS_H

// Both zeros get the key `sign`, and all NaNs the one after infinity's.
#define COOP__FLOAT_KEY(bits, sign, infinity)                                                      \
    (((bits) & ~(sign)) > (infinity) ? (sign) + (infinity) + 1                                     \
     : (bits) & (sign)               ? (sign) - ((bits) & ~(sign))                                 \
                                     : (sign) + (bits))

// Each takes the bits of a number.
static inline uint coop__half_key(uint bits) {
    return COOP__FLOAT_KEY(bits, 0x8000u, 0x7c00u);
}

static inline uint coop__float_key(uint bits) {
    return COOP__FLOAT_KEY(bits, 0x80000000u, 0x7f800000u);
}

static inline ulong coop__double_key(ulong bits) {
    return COOP__FLOAT_KEY(bits, 0x8000000000000000ul, 0x7ff0000000000000ul);
}

#endif
