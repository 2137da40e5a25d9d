// The type in which values are combined, and its operator, from the generated one.
typedef TOTAL_TYPE total_value;

#if IS_SUM // which may be wider than the result
#define total_combine(a, b) ((a) + (b))
#else
#define total_combine(a, b) ((total_value)op_combine((op_value)(a), (op_value)(b)))
#endif
#define total_identity() ((total_value)op_identity())
