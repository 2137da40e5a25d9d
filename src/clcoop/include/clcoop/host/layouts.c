// Part of host.c: the structures' memory, from the headers that the kernels compile.

typedef struct {
    cl_uint s0, s1, s2, s3;
} vector_uint4;

typedef struct {
    cl_uint s0, s1, s2, s3, s4, s5, s6, s7;
} vector_uint8;

typedef struct { // a cl_ulong4 needs more alignment than malloc gives
    cl_ulong s0, s1, s2, s3;
} vector_ulong4;

// OpenCL C's names are macros here, since the C library may have types of some of them.
#define uint cl_uint
#define ulong cl_ulong
#define uint4 vector_uint4
#define uint8 vector_uint8
#define ulong4 vector_ulong4
#define coop__long cl_long
#define coop__counter cl_ulong

#include "../private/error_state.h"
#include "../private/blocks/layout.h"
#include "../private/arena/layout.h"
#include "../private/heap/layout.h"
#include "../private/grid/layout.h"
#include "../private/hash/layout.h"
#include "../private/list/layout.h"
#include "../private/ragged/layout.h"
