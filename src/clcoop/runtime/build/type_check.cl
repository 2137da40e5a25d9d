// Appended to a user's source, to learn what one of its types is: runtimes report typedefs and
// structs by name alone. A field's quotient shows its place, size and kind, since -7 / 2 is -3 in
// signed integers, huge in unsigned ones and -3.5 in floating point.
#define COOP__MARK(field, dividend, divisor)                                                       \
    coop__items[0] field = dividend;                                                               \
    coop__items[1] field = divisor;                                                                \
    coop__items[0] field /= coop__items[1] field;

// Does not build if the field has that type.
#define COOP__IS_NOT(field, type)                                                                  \
    (void)sizeof(                                                                                  \
        char[__builtin_types_compatible_p(__typeof__(coop__items[0] field), global type) ? -1      \
                                                                                         : 1]);

// `coop__items` is zeroed, and holds two items of at most `coop__room` bytes.
kernel void coop__layout(global ulong *coop__size, global COOP__LAYOUT_TYPE *coop__items,
                         ulong coop__room) {
    *coop__size = sizeof(COOP__LAYOUT_TYPE);
    if (sizeof(COOP__LAYOUT_TYPE) <= coop__room) {
        COOP__LAYOUT_MARKS
    }
}

#ifdef COOP__LAYOUT_INITIALIZER
// The compiler names any field that the initialiser, which follows the dtype, leaves out.
#pragma clang diagnostic error "-Wmissing-field-initializers"
void coop__initialize(void) {
    COOP__LAYOUT_TYPE coop__item = COOP__LAYOUT_INITIALIZER;
}
#endif
