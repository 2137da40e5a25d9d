"""select on numbers."""

import numpy as np
import pyopencl as cl
import pytest
from helpers import many, ordered, random_items, same, sizes, upload

import clcoop


def below(x, limit, **options):
    return clcoop.select(x, "x < t", args={"t": limit}, **options)


def test_every_size(queue, guarded):
    for size in sizes(queue):
        x = random_items(size, high=1000)
        kept = below(upload(queue, x), 500, allocator=guarded)
        assert kept.capacity == size
        same(kept, x[x < 500])
        kept = below(upload(queue, x), 500, ordered=False, allocator=guarded)
        assert ordered(kept) == sorted(x[x < 500])


@pytest.mark.parametrize("limit", [0, 1, 999, 1000])
def test_every_density(queue, guarded, limit):
    x = random_items(many(queue), high=1000)
    x[100:-100:2] = 999 * (limit < 500)
    same(below(upload(queue, x), limit, allocator=guarded), x[x < limit])


@pytest.mark.large
def test_more_tiles_than_spans_or_a_window_has(queue):
    x = random_items(2**24 + 2**15 + 3, high=2**31)
    same(below(upload(queue, x), 2**30), x[x < 2**30])


def test_indices(queue, guarded):
    x = random_items(many(queue))
    same(below(upload(queue, x), 3, indices=True, allocator=guarded), np.flatnonzero(x < 3))


@pytest.mark.parametrize("dtype", ["?", pytest.param("i8", marks=pytest.mark.variety)])
def test_masks(queue, dtype):
    x = np.arange(many(queue), dtype=np.int32)
    mask = (random_items(x.size, high=3) << 40).astype(dtype)
    same(clcoop.select(upload(queue, x), upload(queue, mask)), x[mask != 0])
    same(clcoop.select(x, mask), x[mask != 0])


@pytest.mark.variety
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "u8", "f2", "f4", "f8"])
def test_types(queue, dtype):
    x = random_items(many(queue), dtype, -5, 5)
    same(below(upload(queue, x), 1), x[x < 1])


@pytest.mark.parametrize("is_ordered", [True, False])
def test_out_is_replaced_and_overflows_loudly(queue, new_list, is_ordered):
    x = random_items(many(queue))
    device, needed = upload(queue, x), int((x < 5).sum())
    for capacity in (0, 7, needed - 1):
        out = new_list(capacity)
        assert below(device, 5, out=out, ordered=is_ordered) is out
        with pytest.raises(clcoop.CapacityError) as caught:
            out.get()
        assert caught.value.needed == needed
        assert len(below(device, 0, out=out, ordered=is_ordered)) == 0
    out = new_list(needed)
    out.extend([1, 2, 3])
    for limit in (5, 1, 2, 5):
        assert ordered(below(device, limit, out=out, ordered=is_ordered)) == sorted(x[x < limit])


def test_kernels_push_behind_a_selection(queue, new_list):
    source = """#include <clcoop/list.h>
        kernel void one(COOP_LIST(int, out)) { coop_push(out, -1); }"""
    push, x = clcoop.build(queue, source).one, upload(queue, np.arange(10, dtype=np.int32))
    for out in (new_list(10), below(x, 0)):
        for _ in range(2):
            push(queue, (2,), None, below(x, 3, out=out))
            assert out.get().tolist() == [0, 1, 2, -1, -1]
        clcoop.collect(push, queue, (20,), None, out)
        assert out.get().tolist() == [0, 1, 2] + [-1] * 22
        below(x, 3, out=out).clear()
        assert len(out) == 0


def test_named_values_of_each_kind(queue):
    x, weights = random_items(many(queue)), random_items(many(queue) + 3, np.float32)
    table = np.array([0, 1] * 5, np.uint8)
    args = {
        "weights": upload(queue, weights)[3:],
        "table": table,
        "top": clcoop.reduce(upload(queue, x), "max"),
        "range": np.array((2.5, 7), [("low", np.float32), ("high", np.int8)]),
        "size": np.int16(3),
        "on": True,
    }
    keep = """on && table[x] && x != top && i % size != 0  // odd items
        && weights[i] > range.low && weights[i] < range.high"""
    inside = (weights[3:] > 2.5) & (weights[3:] < 7)
    expected = x[(x % 2 == 1) & (x != 9) & (np.arange(x.size) % 3 != 0) & inside]
    same(clcoop.select(upload(queue, x), keep, args=args), expected)


def test_keep_sees_only_items_that_exist(queue):
    """Any other index would send the read far outside the device's memory."""
    flags = np.array([0, 1, 1], np.uint8)
    keep = "flags[i < 3 ? i : i << 44]"
    assert clcoop.select(
        np.arange(3, dtype=np.int32), keep, args={"flags": flags}
    ).get().tolist() == [1, 2]


@pytest.mark.host
@pytest.mark.parametrize(
    ("dtype", "items", "limit"),
    [
        ("f4", [0.05, 0.1, 0.7, 0.8], 0.7),  # float32(0.7) is below the float64
        ("f2", [0.05, 0.1, 0.2], 0.1),
        ("u4", [0, 5, 2**32 - 1], -1),
        ("i1", [-128, 0, 127], 300),
        ("i4", [1, 2, 3], 2.5),
        ("i4", [1, 2, 3], 2**40),
        ("f4", [1, np.nan, np.inf], np.inf),
        ("f4", [1, np.nan], np.nan),
    ],
)
def test_python_numbers_compare_as_in_numpy(queue, dtype, items, limit):
    x = np.array(items, dtype)
    same(below(upload(queue, x), limit), x[x < limit])


@pytest.mark.host
def test_a_python_number_takes_the_type_that_it_is_compared_with(queue):
    x = np.zeros(2051, [("time", "i8"), ("weight", "f4"), ("id", "u4"), ("small", "f2")])
    x["time"], x["weight"], x["id"] = 1_700_000_000 + np.arange(x.size), 0.1, 1
    signed, exact = np.full(x.size, -1, np.int32), np.full(x.size, 0.1)
    keep = """x.time > start && x.weight == weight && x.id > low && signed_[i] < five
        && exact[i] == tenth && i < end"""
    args = {"start": 1_700_000_010.0, "weight": 0.1, "low": -1, "five": 5, "tenth": 0.1}
    args |= {"end": 2049, "signed_": signed, "exact": exact}
    same(clcoop.select(upload(queue, x), keep, args=args), x[11:2049])


@pytest.mark.host
def test_new_values_do_not_build_again(queue, monkeypatch):
    x = upload(queue, np.arange(10, dtype=np.int32))
    below(x, 1), clcoop.reduce(x, clcoop.Op("a ^ b", 0))
    monkeypatch.setattr(cl._cl, "_Program", None)
    assert len(below(x[:8], 7)) == 7
    assert clcoop.reduce(x[:4], clcoop.Op("a ^ b", 0)).get() == 0
