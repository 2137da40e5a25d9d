"""bincount, scatter_reduce, group_by and runs."""

import dataclasses

import numpy as np
import pytest
from helpers import (
    COMPOSE,
    affine_maps,
    as_list,
    composed,
    made_up,
    many,
    random_bits,
    random_items,
    same,
    to_host,
    upload,
    zeros,
)
from pyopencl import cltypes

import clcoop
from clcoop.algorithms.keyed import bins
from clcoop.dispatch.call import SHARED_PLANS
from clcoop.runtime.device import probes

UFUNCS = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}


def skewed_keys(size, bins, dtype=np.int32):
    """Runs, a crowd in two neighbouring bins, and a spread with both ends."""
    keys = random_items(size, np.int64, high=bins)
    keys[: size // 8].sort()
    keys[size // 4 :: 2] = min(6, bins - 1)
    keys[size // 4 + 1 :: 4] = min(7, bins - 1)
    keys[-2:] = 0, bins - 1
    return keys.astype(dtype)


@pytest.fixture
def few_slots(monkeypatch):
    """A GPU's groups have 1 KiB of slots, and even few keys are sorted."""
    usual, changes = bins._policy, {"local_bytes": 1536, "fewest_sorted": 1}
    monkeypatch.setattr(
        bins, "_policy", lambda target: dataclasses.replace(usual(target), **changes)
    )
    SHARED_PLANS._plans.clear()
    yield
    SHARED_PLANS._plans.clear()


@pytest.mark.parametrize("size", [300, 1, 5001, 65536, 200_001, 2**20])
def test_counts(queue, guarded, size):
    size = min(size, 4 * many(queue))
    keys = skewed_keys(many(queue), size)
    same(clcoop.bincount(upload(queue, keys), size=size, allocator=guarded), np.bincount(keys))


@pytest.mark.parametrize("size", [3, 20_000])
def test_counts_pass_8_bits(queue, size):
    for counts in ([255, 256, 257], [1023, 1024, 1032], [3, 0, 2048]):
        keys = upload(queue, np.repeat(np.arange(3, dtype=np.int32), counts))
        same(clcoop.bincount(keys, size=size), np.pad(counts, (0, size - 3)))


def test_sums_and_groups(queue, guarded):
    keys, values = skewed_keys(many(queue), 100), random_items(many(queue), np.float32)
    x = upload(queue, keys)
    sums = np.bincount(keys, values, 120)
    same(clcoop.scatter_reduce(x, values, size=120, allocator=guarded), sums.astype(np.float32))
    offsets, order = clcoop.group_by(x, size=100, allocator=guarded)
    same(offsets, np.append(0, np.bincount(keys).cumsum()))
    same(order, keys.argsort(kind="stable"))


@pytest.mark.parametrize("size", [3, 7000, 10**6])
@pytest.mark.parametrize("rows", [[()], [(3,)], [(), (2,)]], ids=str)
def test_values_in_groups(queue, guarded, size, rows):
    """Keys leave gaps, which may be longer than a block of bins."""
    size = min(size, 4 * many(queue))
    keys = skewed_keys(many(queue), size)
    values = [random_bits((keys.size, *row), np.int32) for row in rows]
    for given in ((keys, *values), [as_list(queue, each) for each in (keys, *values)]):
        offsets, *grouped = clcoop.group_by(*given, size=size + 40, queue=queue, allocator=guarded)
        same(offsets, np.append(0, np.bincount(keys, minlength=size + 40).cumsum()))
        for result, each in zip(grouped, values, strict=True):
            same(result, each[keys.argsort(kind="stable")])


def test_values_fail_with_their_keys(queue):
    values = np.int32([5, 6, 7])
    for result in clcoop.group_by(np.int32([1, -1, 9]), values, size=2, queue=queue):
        with pytest.raises(clcoop.DeviceError, match="at index 1"):
            result.get()
    for result in clcoop.group_by(as_list(queue, values[:2]), as_list(queue, values), size=9):
        with pytest.raises(clcoop.DeviceError, match="not as long"):
            result.get()


def test_a_failure_reaches_more_results_than_one_launch_passes_on(queue):
    keys = as_list(queue, np.int32([1, 0]))
    full = clcoop.select(np.int32([1, 2, 3]), "true", out=clcoop.List(queue, np.int32, 2))
    for result in clcoop.group_by(keys, keys, keys, keys, full, size=2):
        with pytest.raises(clcoop.CapacityError):
            result.get()


def test_an_operator_gets_the_values_in_order(queue):
    keys, maps = skewed_keys(many(queue), 9), affine_maps(many(queue))
    earlier = affine_maps(10)
    out = upload(queue, earlier)
    assert clcoop.scatter_reduce(keys, maps, COMPOSE, out=out) is out
    totals = [composed(np.append(earlier[key], maps[keys == key]))[-1] for key in range(10)]
    same(out, np.array(totals))


@pytest.mark.parametrize("size", [500, 1500, 40_000])
def test_each_way_beyond_the_slots(queue, few_slots, size):
    keys = skewed_keys(many(queue), size, np.int64 if size > 2000 else np.int32)
    x, values = upload(queue, keys), random_items(keys.size, low=-9)
    same(clcoop.bincount(x, size=size), np.bincount(keys))
    same(clcoop.scatter_reduce(x, values, size=size), np.bincount(keys, values).astype(np.int64))
    same(clcoop.group_by(x, size=size)[0], np.append(0, np.bincount(keys).cumsum()))
    keys[[900, 1000]] = size, -1
    for call in (clcoop.bincount, lambda *given, size: clcoop.group_by(*given, size=size)[1]):
        with pytest.raises(clcoop.DeviceError, match=r"at index 900$"):
            call(upload(queue, keys), size=size).get()


@pytest.mark.variety
@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        *(("min", dtype) for dtype in ("i1", "u8", "f2")),
        *(("max", dtype) for dtype in ("?", "i4", "f4", "f8")),
        *(("add", dtype) for dtype in ("?", "i1", "i8")),
        ("mul", "u2"),
    ],
)
def test_operators_onto_a_view(queue, op, dtype):
    keys, values = random_items(900, np.uint16, high=200), random_bits(900, dtype)
    expected = random_bits(500, dtype, seed=1)
    out = upload(queue, expected)
    with np.errstate(invalid="ignore"):
        UFUNCS[op].at(expected[::-2], keys, values)
    clcoop.scatter_reduce(keys, values, op, out=out[::-2])
    same(out, expected)


@pytest.mark.variety
def test_identities_and_wide_sums(queue):
    keys = upload(queue, np.full(300, 1, np.int8))
    same(clcoop.scatter_reduce(keys, np.ones(300, bool), size=2), np.array([0, 300]))
    same(clcoop.scatter_reduce(keys, np.full(300, 7, np.int8), "min"), np.array([127, 7], np.int8))
    ones = np.ones(300, np.float32)
    same(clcoop.scatter_reduce(keys, ones, "max"), np.array([-np.inf, 1], np.float32))
    same(clcoop.scatter_reduce(keys, -ones, "mul"), ones[:2])


@pytest.mark.variety
@pytest.mark.parametrize("repeatable", [False, True])
@pytest.mark.parametrize("op", ["add", clcoop.Op("a + b", 0)])
def test_rows(queue, op, repeatable):
    keys = skewed_keys(many(queue) // 8 * 2, 50).reshape(2, -1)
    values = random_items(keys.size * 6, np.float32).reshape(*keys.shape, 2, 3)
    expected = np.zeros((50, 2, 2), np.float32)
    np.add.at(expected, keys, values[..., ::2])
    rows = upload(queue, values)[..., ::2]
    same(clcoop.scatter_reduce(keys, rows, op, size=50, repeatable=repeatable), expected)


@pytest.mark.variety
@pytest.mark.parametrize("row", [(), (2,)])
def test_a_table_of_keys_whose_own_rows_are_a_word(queue, row):
    keys = np.int32([[1, 0], [1, 1], [0, 2]])
    values = np.arange(1, 7, dtype=np.int32).reshape(3, 2)
    values, expected = (np.multiply.outer(each, np.ones(row, int)) for each in (values, [7, 8, 6]))
    totals = clcoop.scatter_reduce(
        keys, values.astype("i4"), clcoop.Op("a + b", 0), size=3, queue=queue
    )
    same(totals, expected.astype("i4"))


@pytest.mark.variety
def test_vectors_and_complex_numbers(queue):
    keys, values = random_items(500), random_items(2000, np.float32).reshape(500, 4)
    expected = np.zeros((10, 4), np.float32)
    np.add.at(expected, keys, values)
    result = clcoop.scatter_reduce(keys, values.view(cltypes.float4)[:, 0], queue=queue)
    assert np.array_equal(result.get().view(np.float32), expected.ravel())
    same(clcoop.scatter_reduce(keys, values.view("c8"), queue=queue), expected.view("c8"))


def test_vectors_of_three_have_a_gap(queue):
    values = np.arange(12, dtype=np.int32).view(cltypes.int3)
    result = clcoop.scatter_reduce([1, 0, 1], values, "max", queue=queue).get()
    assert result.view(np.int32).reshape(2, 4)[:, :3].tolist() == [[4, 5, 6], [8, 9, 10]]


@pytest.mark.parametrize(("dtype", "large"), [("f4", 1e8), ("f2", 60000)])
def test_a_sum_is_rounded_after_out_is_added(queue, dtype, large):
    if not queue.device.double_fp_config or not (
        bins._policy(probes.target_of(queue)).group_size == 1
        or probes.path_of(queue.device).has_atomic64
    ):
        pytest.skip("sums are not kept as float64 here")
    out = upload(queue, np.array([-large, -large, -0.0], dtype))
    clcoop.scatter_reduce([0, 0, 1, 1], np.array([large, 1, large, large], np.float32), out=out)
    assert out.get().tobytes() == np.array([1, large, -0.0], dtype).tobytes()


def test_numbers_broadcast_onto_out(queue):
    out = zeros(queue, 3, np.float32)
    clcoop.scatter_reduce([2, 0, 2], 0.5, out=out)
    clcoop.scatter_reduce([1], 3, out=out)
    assert out.get().tolist() == [0.5, 3, 1]


def test_weights(queue):
    keys, weights = random_items(1000), random_items(1000, np.float32) / 8
    result = clcoop.bincount(upload(queue, keys)[::-1], upload(queue, weights), minlength=12).get()
    assert np.array_equal(result, np.bincount(keys[::-1], weights, 12))
    assert result.dtype == (np.float64 if queue.device.double_fp_config else np.float32)


@pytest.mark.large
@pytest.mark.parametrize("size", [1, 2**20])
@pytest.mark.parametrize("repeatable", [False, True])
def test_float_sums_do_not_stall(queue, size, repeatable):
    count, tenth = 2**25, np.float32(0.1)
    keys = zeros(queue, count)
    for value in (np.float32(1), tenth):
        total = clcoop.scatter_reduce(keys, value, size=size, repeatable=repeatable)[0].get()
        assert np.isclose(total, count * float(value), rtol=2e-5 * (value != 1), atol=0)


@pytest.mark.large
def test_float64_sums_do_not_drift(queue):
    keys = upload(queue, np.arange(2**24, dtype=np.int32) % 3)
    totals = clcoop.bincount(keys, np.full(2**24, 0.1), size=3).get()
    assert np.allclose(totals, np.bincount(keys.get()) * 0.1, rtol=1e-11, atol=0)
    assert clcoop.bincount([0, 0], [np.inf, 1.0], queue=queue).get().tolist() == [np.inf]


@pytest.mark.variety
def test_floats_repeat_if_asked(queue):
    keys = upload(queue, skewed_keys(many(queue), 20))
    values = np.random.default_rng(0).standard_normal(keys.size, np.float32) ** 9
    first = clcoop.scatter_reduce(keys, values, size=20, repeatable=True).get()
    assert np.allclose(first, np.bincount(keys.get(), values), rtol=1e-3)
    for _ in range(5):
        same(clcoop.scatter_reduce(keys, values, size=20, repeatable=True), first)


@pytest.mark.large
@pytest.mark.variety
def test_counts_pass_32_bits(queue):
    count = 2**32 + 5
    if not clcoop.runtime.device.paths.compute_capability(queue.device):
        pytest.skip("it takes a quick GPU")
    keys = made_up(upload(queue, np.array([1], np.int32)), (count,), (0,))
    for size in (2, 60_000):
        assert clcoop.bincount(keys, size=size).get()[:2].tolist() == [0, count]


def test_no_keys(queue):
    none = zeros(queue, 0)
    same(clcoop.bincount(none, minlength=2), np.zeros(2, np.int64))
    same(clcoop.bincount(none), np.zeros(0, np.int64))
    same(clcoop.scatter_reduce(none, none, "min", size=1), np.array([2**31 - 1], np.int32))
    assert [each.get().tolist() for each in clcoop.group_by(none, size=1)] == [[0, 0], []]
    assert clcoop.runs(none).get().tolist() == [0]


def test_lists(queue):
    keys = as_list(queue, np.array([2, 0, 2], np.int32))
    values = as_list(queue, np.array([5, 6, 7], np.int32))
    assert clcoop.bincount(keys).get().tolist() == [1, 0, 2]
    for op in ("add", clcoop.Op("a + b", 0)):
        assert clcoop.scatter_reduce(keys, values, op, size=3).get().tolist() == [6, 0, 12]
    assert clcoop.group_by(keys, size=3)[1].get().tolist() == [1, 0, 2]
    with pytest.raises(clcoop.DeviceError, match="not as long"):
        clcoop.scatter_reduce([0, 1], values, size=3).get()
    with pytest.raises(clcoop.DeviceError, match="longer than"):
        clcoop.scatter_reduce(keys, np.ones(2, np.int32), size=3).get()


@pytest.mark.parametrize("bad", [-1, 10, 2**32, -(2**63)])
@pytest.mark.parametrize("op", ["add", clcoop.Op("a + b", 0)])
def test_a_bad_key_is_named_and_changes_nothing(queue, guarded, op, bad):
    keys = random_items(many(queue), np.int64)
    keys[[1234, 1235, -1]] = bad
    out = clcoop.scan(np.ones(10, np.int32), queue=queue, allocator=guarded)
    clcoop.scatter_reduce(keys, keys, op, out=out)
    for result in (
        out,
        clcoop.sort(out),
        clcoop.select(out, "x > 0"),
        clcoop.bincount(out, size=1),
    ):
        with pytest.raises(clcoop.DeviceError, match=r"from 0 to size - 1.* at index 1234$"):
            result.get()
    assert to_host(out).tolist() == list(range(1, 11))


@pytest.mark.parametrize("op", ["add", clcoop.Op("a + b", 0)])
def test_failed_values_change_nothing(queue, op):
    ones = upload(queue, np.ones(4, np.int32))
    overflowed = clcoop.select(np.ones(9, np.int32), "x > 0", out=clcoop.List(queue, "i4", 4))
    failed = clcoop.scatter_reduce([0, 1, 2, 9], ones, "max", size=4)
    for values in (overflowed, failed):
        with pytest.raises((clcoop.CapacityError, clcoop.DeviceError)):
            clcoop.scatter_reduce([0, 1, 2, 2], values, op, out=ones[:3])
        assert ones.get().tolist() == [1, 1, 1, 1]


def test_a_negative_key_without_a_size(queue):
    with pytest.raises(clcoop.DeviceError, match=r"at index 0$"):
        clcoop.bincount(upload(queue, np.array([-2, -1], np.int32))).get()


def test_runs(queue):
    keys = random_items(many(queue), high=2)
    offsets = clcoop.runs(upload(queue, keys))
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    same(offsets, np.append(starts, keys.size))
    same(clcoop.reduce(keys, segments=offsets), np.add.reduceat(keys, starts, dtype=np.int64))


@pytest.mark.variety
def test_runs_of_floats_and_rows(queue):
    floats = upload(queue, np.array([0, 9, -0.0, 9, np.nan, 9, -np.nan, 9, 1], np.float32))
    assert clcoop.runs(floats[::2]).get().tolist() == [0, 2, 4, 5]
    rows = np.array([[1, 2], [1, 2], [1, 3]], np.int16)
    assert clcoop.runs(rows, queue=queue).get().tolist() == [0, 2, 3]
    assert clcoop.runs(as_list(queue, rows[:, 1])).get().tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: clcoop.bincount(x.view(np.float32)), TypeError, "x must be integers"),
        (lambda x: clcoop.bincount(x.reshape(2, 2)), ValueError, "one dimension"),
        (lambda x: clcoop.bincount(x, x[1:]), ValueError, r"weights must have shape \(4,\)"),
        (lambda x: clcoop.bincount(x, size=-1), ValueError, "size must be from 0"),
        (lambda x: clcoop.bincount(x, size=2, minlength=3), ValueError, "minlength"),
        (lambda x: clcoop.bincount([2**40]), ValueError, "at most 2147483648 bins"),
        (lambda x: clcoop.group_by(x, size=2.0), TypeError, "size must be an integer"),
        (lambda x: clcoop.scatter_reduce(x, x.view(np.float32), out=x), TypeError, "cut down"),
        (lambda x: clcoop.scatter_reduce(x, 2**40, out=x), OverflowError, "out of bounds"),
        (lambda x: clcoop.scatter_reduce(x, x, size=3, out=x), ValueError, "size, 3"),
        (lambda x: clcoop.scatter_reduce(x, x, "sum", size=3), ValueError, "op must be"),
        (lambda x: clcoop.scatter_reduce((x, x), 1, out=x), TypeError, "tuple"),
        (lambda x: clcoop.scatter_reduce(np.ones(4, bool), 1, out=x), TypeError, "mask"),
        (
            lambda x: clcoop.scatter_reduce(x[0], clcoop.runs(x), size=2),
            ValueError,
            "one dimension",
        ),
        (lambda x: clcoop.runs(x[0]), ValueError, "for each index"),
    ],
)
def test_bad_arguments(queue, call, error, text):
    with pytest.raises(error, match=text):
        call(zeros(queue, 4))


@pytest.mark.parametrize("length", [0, 2, 5])
def test_values_of_another_length_leave_out_alone(queue, length):
    keys, out = np.int32([0, 1, 2, 3]), zeros(queue, 4, np.int32)
    values, view = as_list(queue, np.ones(length, np.int32)), out[:]
    for given in (keys, as_list(queue, keys)):
        with pytest.raises(clcoop.DeviceError, match="not as long"):
            clcoop.scatter_reduce(given, values, out=out).get()
        same(view, np.zeros(4, np.int32))
