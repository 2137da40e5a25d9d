"""A plan serves later calls only where it is right for them."""

import gc
import weakref

import numpy as np
import pyopencl as cl
import pytest
from helpers import same, to_host, upload

import clcoop
from clcoop.dispatch import call
from clcoop.dispatch.workspace import workspace_of

pytestmark = pytest.mark.host
add = clcoop.fuse(lambda x, y: x + y)
smooth = clcoop.stencil(lambda u, s: s * (u[-1] + u[1]), boundary="periodic")


def test_one_plan_serves_each_row(queue):
    host = np.arange(40 * 64, dtype=np.float32).reshape(40, 64) % 7
    rows = upload(queue, host)
    for number, row in enumerate(host):
        same(clcoop.scan(rows[number]), row.cumsum())
        same(clcoop.select(rows[number], "x < t", args={"t": number % 7}), row[row < number % 7])
        same(add(rows[number], rows[0]), row + host[0])
        same(smooth(rows[number], number), number * (np.roll(row, 1) + np.roll(row, -1)))
        plans = len(call.SHARED_PLANS._plans) if number == 0 else plans  # noqa: F821
    assert len(call.SHARED_PLANS._plans) == plans


def test_overlap_is_checked_at_each_call(queue):
    x = upload(queue, np.ones(64, np.int32))
    for run in (clcoop.scan, clcoop.fuse(lambda x: 2 * x)):
        for _ in range(2):
            run(x[:16], out=x[32:48])
            run(x[:16], out=x[:16])
            before = to_host(x)
            with pytest.raises(ValueError, match="overlaps"):
                run(x[:16], out=x[4:20])
            same(x, before)


def test_a_stencil_in_place_takes_its_own_way(queue):
    host = np.arange(64, dtype=np.float32)
    x, out, expected = (
        upload(queue, host),
        upload(queue, host),
        np.roll(host, 1) + np.roll(host, -1),
    )
    same(smooth(x, 1, out=out), expected)
    same(smooth(x, 1, out=x), expected)


def test_a_number_that_needs_another_type_gets_another_plan(queue):
    x = upload(queue, np.arange(5, dtype=np.int32))
    for limit, count in [(3, 3), (2**40, 5), (-(2**40), 0), (2, 2), (2.5, 3), (np.int8(1), 1)]:
        assert len(clcoop.select(x, "x < t", args={"t": limit})) == count


def test_plans_are_bounded(queue, monkeypatch):
    monkeypatch.setattr(call, "_MOST_PLANS", 4)
    double = clcoop.fuse(lambda x: 2 * x)
    for size in range(1, 10):
        same(double(np.ones(size, np.int32), queue=queue), np.full(size, 2, np.int32))
    assert len(double._plans._plans) == 4


@pytest.mark.parametrize(
    "run",
    [
        clcoop.scan,
        lambda x: clcoop.select(x, "y[i] > t", args={"y": x, "t": 1}),
        lambda x: clcoop.select(x, lambda x, y: x > y, args={"y": x}),
        lambda x: add(x, x),
        lambda x: smooth(x, 2),
        lambda x: smooth(x, 2, steps=70),
    ],
)
def test_no_plan_keeps_an_argument(queue, run):
    home = cl.CommandQueue(queue.context)
    x = upload(home, np.ones(77, np.float32))
    gc.disable()  # a large array must not have to wait for the collector
    try:
        run(x).get()
        argument = weakref.ref(x)
        del x
        assert argument() is None
        clcoop.free_held()
        assert workspace_of(home).pool.blocks.active_blocks == 0
    finally:
        gc.enable()


@pytest.mark.parametrize("kind", [np.void, np.record])
def test_struct_scalars_of_other_layouts_get_their_own_plans(queue, kind):
    x = upload(queue, np.arange(9, dtype=np.int32))
    for names, dtype in ((["low", "high"], "i4"), (["high", "low"], "i4"), (["low", "high"], "f4")):
        limits = np.zeros(1, (kind, [(name, dtype) for name in names]))
        limits["low"], limits["high"] = 2, 6
        kept = clcoop.select(x, "x > p.low && x < p.high", args={"p": limits[0]})
        assert kept.get().tolist() == [3, 4, 5]


def test_offsets_of_launches_that_share_a_kernel(queue):
    items = np.arange(64, dtype=np.int32)
    x = upload(queue, items)
    for start, size in [(0, 8), (0, 8), (4, 8), (4, 12), (4, 8), (8, 12), (4, 12), (0, 8)]:
        assert clcoop.reduce(x[start : start + size]).get() == items[start : start + size].sum()


def test_a_dtype_that_has_no_hash(queue):
    pairs = np.ones(5, [("a", np.int32), ("b", np.int32)])
    last = clcoop.Op("b.a ? b : a", 0)
    for _ in range(2):
        total = clcoop.reduce(pairs, last, dtype=[("a", np.int32), ("b", np.int32)], queue=queue)
        assert total.get().tolist() == (1, 1)
