"""Algorithms on lists, and on one another's results."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from helpers import many, random_items, same, upload, zeros

import clcoop


def below(x, limit, **options):
    return clcoop.select(x, "x < t", args={"t": limit}, **options)


@pytest.fixture
def items(queue):
    return random_items(many(queue), high=100)


@pytest.fixture
def overflowed(queue, new_list):
    return below(upload(queue, np.arange(50, dtype=np.int32)), 30, out=new_list(8))


@pytest.mark.parametrize("limit", [0, 2, 70])
def test_each_takes_a_list_and_reads_nothing_back(queue, items, monkeypatch, limit):
    x = upload(queue, items)
    with monkeypatch.context() as patch:
        patch.setattr(cl, "enqueue_copy", None)
        first = below(x, limit)
        results = [below(first, 40), clcoop.scan(first), clcoop.reduce(first)]
    kept = items[items < limit]
    for result, expected in zip(results, [kept[kept < 40], kept.cumsum(), kept.sum()], strict=True):
        same(result, expected)


def test_a_list_in_place(queue, items, new_list):
    for work in (below(upload(queue, items), 100), below(items, 100, out=new_list(items.size))):
        for limit in (90, 80, 50):
            assert below(work, limit, out=work) is work
        assert clcoop.scan(work, out=work) is work
        same(work, items[items < 50].cumsum(dtype=np.int32))


def test_views_of_out_as_inputs(queue, items):
    work = below(upload(queue, items), 100)
    same(below(work.array()[::-1], 50, out=work), items[items < 50][::-1])
    mask = work.get()
    same(clcoop.select(items[: mask.size], work.array(), out=work), items[: mask.size][mask != 0])


def test_arrays_beside_a_list_must_reach_its_length(queue):
    five = below(np.arange(10, dtype=np.int32), 5)
    assert clcoop.select(five, np.arange(5, dtype=np.int32) % 2).get().tolist() == [1, 3]
    out = upload(queue, np.full(7, -1, np.int32))
    assert clcoop.scan(five, out=out) is out
    assert out.get().tolist() == [0, 1, 3, 6, 10, -1, -1]
    for result in [
        clcoop.select(five, np.ones(4, np.int32)),
        clcoop.select(five, "y[i]", args={"y": np.ones(4, np.int32)}),
        clcoop.scan(five, out=zeros(queue, 4)),
    ]:
        with pytest.raises(clcoop.DeviceError, match="a list was longer than"):
            result.get()


def test_scan_into_a_short_list(queue, new_list):
    with pytest.raises(clcoop.CapacityError) as caught:
        clcoop.scan(below(np.arange(10, dtype=np.int32), 5), out=new_list(4)).check()
    assert caught.value.needed == 5


def test_a_failure_reaches_the_end_of_a_chain(queue, overflowed):
    total = clcoop.reduce(overflowed, dtype=np.int32)
    results = [
        total,
        total.reshape(1),
        below(below(overflowed, 5), 3),
        clcoop.scan(overflowed),
        clcoop.scan(overflowed, out=zeros(queue, 8)),
        *(clcoop.reduce(total) for _ in range(3)),  # a repeat takes no shortcut past the failure
        clcoop.scan(total),
        below(np.arange(9, dtype=np.int32), total),
    ]
    overflowed.clear()  # too late for these
    for result in results:
        with pytest.raises(clcoop.CapacityError) as caught:
            result.get()
        assert caught.value.needed == 30
    for read in (total.get_async, total.map_to_host, total.copy().get):
        with pytest.raises(clcoop.CapacityError):
            read()


def test_a_failed_array_extends_no_list(overflowed, new_list):
    with pytest.raises(clcoop.CapacityError):
        new_list(5, np.int64).extend(clcoop.reduce(overflowed).reshape(1))


def test_an_out_of_the_users_own_class_is_checked_at_once(queue, overflowed):
    class Own(cla.Array):
        pass

    with pytest.raises(clcoop.CapacityError):
        clcoop.scan(overflowed, out=Own(queue, 8, np.int32))


def test_a_failure_survives_in_place(overflowed):
    clcoop.scan(below(overflowed, 5, out=overflowed), out=overflowed)
    with pytest.raises(clcoop.CapacityError) as caught:
        overflowed.check()
    assert caught.value.needed == 30


def test_an_out_that_is_written_again_forgets_a_failure(queue, overflowed):
    out = clcoop.scan(overflowed, out=zeros(queue, 8))
    assert clcoop.scan(np.ones(8, np.int32), out=out).get().tolist() == list(range(1, 9))


def test_an_empty_list_has_no_min(queue):
    x = np.arange(3, 9, dtype=np.int32)
    assert clcoop.reduce(clcoop.reduce(below(x, 5), "min"), "min").get() == 3
    with pytest.raises(clcoop.DeviceError, match="empty, so it has no min or max"):
        clcoop.reduce(below(x, 0), "min").get()


@pytest.mark.large
def test_floats_of_a_list_round_as_those_of_an_array(queue):
    items = np.random.default_rng(0).random(10**6, np.float32)
    kept = below(items, 0.3)
    same(clcoop.reduce(kept), clcoop.reduce(kept.array()).get())
    same(clcoop.scan(kept), clcoop.scan(kept.array()).get())
