"""bins.h, the atomics on floats, and the segmented scan, in users' own kernels."""

import numpy as np
import pytest
from helpers import build_file, many, random_items, same, upload, zeros

import clcoop

DTYPES = {"uint": "u4", "long": "i8", "ulong": "u8", "float": "f4", "double": "f8"}


def fill(queue, program, keys, values, size, group=(16, 3)):
    """Returns the totals, which began as ones, and how many keys were refused."""
    totals, refused = upload(queue, np.ones(size + 1, values.dtype)), zeros(queue, 1, np.uint32)
    sizes = (keys.size // 4 // group[1], group[1]), group
    program.fill(queue, *sizes, keys, values, totals, size, size // 2, refused)
    assert totals.get()[-1] == 1
    return totals.get()[:-1], refused.get()[0]


def crowded_keys(queue, size):
    keys = random_items(many(queue) // 8 // 192 * 192, np.int64, high=size)
    keys[: keys.size // 2] %= 3
    return keys


@pytest.mark.parametrize("size", [700, 3])
@pytest.mark.parametrize(
    "c_type",
    [
        "float",
        *(pytest.param(each, marks=pytest.mark.variety) for each in ("uint", "long", "double")),
    ],
)
def test_sums(queue, c_type, size):
    if c_type == "double" and not queue.device.double_fp_config:
        pytest.skip("the device has no double")
    program = build_file(queue, "bins.cl", TYPE=c_type, SLOTS=512)
    keys = crowded_keys(queue, size)
    values = (random_items(keys.size) - 4 * (c_type != "uint")).astype(DTYPES[c_type])
    expected = 1 + np.bincount(keys[3:], values[3:], size)
    keys[:3] = -1, size, 2**32
    totals, refused = fill(queue, program, keys, values, size)
    assert (totals.tolist(), refused) == (expected.tolist(), 3)


@pytest.mark.parametrize("bits", [16, 32])
def test_narrow_counters_wrap_without_loss(queue, bits):
    program = build_file(queue, "bins.cl", TYPE="ulong", SLOTS=5, BITS=bits)
    keys = crowded_keys(queue, 11)
    values = np.random.default_rng(0).choice([1, 2**bits - 1, 2**bits - 1, 2**bits], keys.size)
    totals, _ = fill(queue, program, keys, values.astype(np.uint64), 11)
    assert totals.tolist() == (1 + np.bincount(keys, values)).tolist()


@pytest.mark.variety
def test_an_operator_in_groups_of_one(queue):
    program = build_file(queue, "bins.cl", TYPE="float", SLOTS=64, IS_MAX=1)
    keys, values = random_items(400, np.int64, high=99), random_items(400, np.float32, -5, 5)
    np.maximum.at(expected := np.ones(99, np.float32), keys, values)
    assert np.array_equal(fill(queue, program, keys, values, 99, (1, 1))[0], expected)


@pytest.mark.parametrize(
    ("defines", "text"),
    [
        ({"TYPE": "uint", "SLOTS": 0}, "at least one slot"),
        ({"TYPE": "uint", "SLOTS": 8, "BITS": 16}, "COOP_BINS_TYPE ulong"),
        ({"TYPE": "ulong", "SLOTS": 8, "BITS": 8}, "16 or 32"),
        ({"TYPE": "short", "SLOTS": 8}, "COOP_BINS_TYPE must be"),
    ],
)
def test_bad_parameters(queue, defines, text):
    with pytest.raises(clcoop.BuildError, match=text):
        build_file(queue, "bins.cl", **defines)


ATOMICS = """
#include <clcoop/platform.h>
kernel void update(global const T *x, global T *totals, global T *earlier) {
    T own = x[get_global_id(0)];
    earlier[get_global_id(0)] = coop_atomic_add_T(totals, 1);
    coop_atomic_add_T(totals + 1, own);
    coop_atomic_min_T(totals + 2, own);
    coop_atomic_max_T(totals + 3, own);
}"""


@pytest.mark.parametrize("c_type", ["float", "double"])
def test_atomics_on_floats(queue, c_type):
    dtype = np.dtype(DTYPES[c_type])
    if dtype.itemsize == 8 and "cl_khr_int64_base_atomics" not in queue.device.extensions:
        pytest.skip("the device has no 64-bit atomics")
    program = clcoop.build(queue, ATOMICS.replace("T", c_type))

    def updated(x, first=0):
        totals, earlier = (
            upload(queue, np.array([0, *[first] * 3], dtype)),
            zeros(queue, x.size, dtype),
        )
        program.update(queue, x.size, 64, x, totals, earlier)
        assert np.array_equal(np.sort(earlier.get()), np.arange(x.size))
        return totals.get()[1:]

    x = random_items(1024, dtype, -500, 500)
    assert updated(x).tolist() == [x.sum(), x.min(), x.max()]
    assert np.isnan(updated(x, -np.nan)).all()
    x[77] = np.nan
    assert np.isnan(updated(x)).all()
    if queue.device.single_fp_config & 1:  # it has subnormal numbers
        tiny = np.finfo(dtype).smallest_subnormal
        assert updated(np.full(64, tiny))[0] == 64 * tiny


def test_an_atomic_sum_of_longs_carries_and_borrows(queue):
    source = """#include <clcoop/platform.h>
    kernel void add(global const long *x, global long *total) {
        coop_atomic_add_long(total, x[get_global_id(0)]);
    }"""
    x, total = random_items(1024, np.int64, -(2**40), 2**40), zeros(queue, 1, np.int64)
    clcoop.build(queue, source).add(queue, x.size, None, x, total)
    assert total.get()[0] == x.sum()


SEGMENTED = """
#define COOP_GROUP_NAME digits
#define COOP_GROUP_TYPE uint2 // a number, and ten to the power of its length
#define COOP_GROUP_OP(a, b) ((uint2)((a).x * (b).y + (b).x, (a).y * (b).y))
#define COOP_GROUP_IDENTITY ((uint2)(0, 1))
#include <clcoop/group.h>
kernel void append(global const uint *x, global uint *out) {
    COOP_LOCAL digits_segmented_scratch scratch;
    uint own = x[get_global_id(0)];
    digits_segmented_prefix prefix = digits_segmented_scan(&scratch, (uint2)(own, 10), own == 0);
    uint4 all = {prefix.exclusive.x, prefix.inclusive.x, prefix.previous.x, prefix.last.x};
    vstore4(all, get_global_id(0), out);
}"""


@pytest.mark.parametrize("group", [1, 37, 256])
def test_segmented_scan(queue, group):
    x, expected = random_items(3 * group, np.uint32).reshape(3, group), []
    for row in x.tolist():
        running = [0]
        for digit in row:
            running.append((running[-1] * 10 + digit) % 2**32 * (digit != 0))
        steps = zip(row, running, running[1:], strict=False)
        expected += [
            [before * (digit != 0), own, before, running[-1]] for digit, before, own in steps
        ]
    out = zeros(queue, (x.size, 4), np.uint32)
    clcoop.build(queue, SEGMENTED).append(queue, x.size, group, x, out)
    same(out, np.array(expected, np.uint32))
