"""An error belongs to the memory: each view raises it, and each write replaces it."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from helpers import release, upload, zeros

import clcoop
from clcoop.runtime.memory import allocation

# PyOpenCL warns of the log that some compilers always give for its own kernels.
pytestmark = [pytest.mark.host, pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")]
copy = clcoop.fuse(lambda x: x)
add = clcoop.fuse(lambda x, y: x + y)


def listed(queue, count, capacity=8):
    out = clcoop.List(queue, np.int32, capacity)
    return clcoop.select(np.ones(50, np.int32), "i < n", args={"n": count}, out=out)


@pytest.fixture
def overflowed(queue):
    return listed(queue, 30)


@pytest.fixture
def failed(queue, overflowed):
    """A result of 8 items."""
    return add(zeros(queue, 8), clcoop.reduce(overflowed, dtype=np.int32))


def assert_raises(*reads):
    for read in reads:
        with pytest.raises(clcoop.CapacityError) as caught:
            read()
        assert caught.value.needed == 30


def test_a_view_of_a_result_as_out(queue, overflowed):
    whole = copy(zeros(queue, 9))
    earlier = whole[2:]
    clcoop.scan(overflowed, out=whole[1:])
    assert_raises(whole.get, earlier.get, whole[3:].get, clcoop.reduce(whole).get)
    assert_raises(whole.copy().get, (whole + 1).get, whole.astype(np.int64).get)
    assert whole[:1].get().tolist() == [0]


@pytest.mark.parametrize("other", ["the whole", "a part", "an alias", "the parent buffer"])
def test_the_call_raises_for_views_that_it_cannot_reach(queue, overflowed, other):
    whole = zeros(queue, 9)
    if other == "the whole":
        out = whole[1:]
    elif other == "the parent buffer":
        out = cla.Array(queue, 8, np.int32, data=whole.data.get_sub_region(0, 32))
    else:
        out, whole = (
            whole,
            whole[1:] if other == "a part" else cla.Array(queue, 9, np.int32, data=whole.data),
        )
    assert_raises(lambda: clcoop.scan(overflowed, out=out))
    clcoop.scan(listed(queue, 3), out=out)
    assert out.get()[:3].tolist() == [1, 2, 3]


def test_a_lists_view_as_out(queue, overflowed):
    items = listed(queue, 8)
    assert_raises(lambda: clcoop.scan(overflowed, out=items.array()))


def test_an_out_without_other_views_does_not_wait(queue, overflowed, gate):
    out = zeros(queue, 8)
    for _ in range(2):
        clcoop.scan(overflowed, out=out, wait_for=[gate])
        later = out[2:]
    release(gate)
    assert_raises(out.get, later.get)


WRITES = {
    "fill": lambda x: x.fill(5),
    "set": lambda x: x.set(np.full(x.size, 5, np.int32)),
    "a number": lambda x: x.__setitem__(slice(None), 5),
    "a NumPy array": lambda x: x.__setitem__(slice(None), np.full(x.size, 5, np.int32)),
    "an Array": lambda x: x.__setitem__(slice(None), upload(x.queue, np.full(x.size, 5, np.int32))),
    "a fused call": lambda x: copy(np.full(x.size, 5, np.int32), out=x),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_replaces_the_failure_where_it_reaches(failed, write):
    earlier_copy = failed.copy()
    write(failed[:5])
    assert failed[1:4].get().tolist() == [5] * 3
    assert_raises(failed.get, failed[4:].get)
    write(failed[5:])
    assert failed.get().tolist() == [5] * 8
    assert clcoop.reduce(failed).get() == 40
    assert_raises(earlier_copy.get)


def test_failed_items_that_are_assigned_fail(queue, failed):
    good = copy(zeros(queue, 8))
    good[:4] = failed[:4]
    assert_raises(good.get)
    assert good[4:].get().tolist() == [0] * 4


def test_new_zeros_and_the_pools_next_block_start_clean(queue, overflowed):
    total = clcoop.reduce(overflowed)
    assert cla.zeros_like(total).get() == 0
    del total
    assert clcoop.reduce(np.ones(3, np.int32)).get() == 3


def test_interleaved_views_fail_apart(queue, failed):
    both = copy(zeros(queue, 16))
    copy(failed, out=both[::2])
    assert clcoop.reduce(both[1::2]).get() == 0
    assert_raises(clcoop.reduce(both[::2]).get)
    copy(np.ones(8, np.int32), out=both[::2])
    assert both.get().tolist() == [1, 0] * 8


@pytest.mark.parametrize("bad_row", [None, 0, 150])
def test_a_failure_among_many_rows(queue, overflowed, bad_row):
    rows, good = copy(zeros(queue, (200, 8))), listed(queue, 8)
    for row in range(200):
        clcoop.scan(overflowed if row == bad_row else good, out=rows[row])
        queue.finish()
    assert len(rows.base_data.clcoop_allocation.suspects) <= 65
    if bad_row is not None:
        assert_raises(rows.get, rows[bad_row].get)
        assert rows[bad_row + 1].get()[-1] == 8
        clcoop.scan(good, out=rows[bad_row])
    assert (rows.get() == np.arange(1, 9)).all()


def test_many_rows_need_no_wait(queue, gate):
    rows, good = copy(zeros(queue, (70, 8))), listed(queue, 8)
    for row in range(70):
        clcoop.scan(good, out=rows[row], wait_for=[gate] * (row > 30))
    release(gate)
    assert (rows.get() == np.arange(1, 9)).all()


def test_threads_that_write_rows_lose_no_failure(queue, overflowed, monkeypatch):
    def outside_slowly(*args):
        time.sleep(1e-4)  # so the other thread gets a turn, if nothing keeps it out
        return outside(*args)

    outside, rows = allocation._outside, copy(zeros(queue, (20, 8)))
    monkeypatch.setattr(allocation, "_outside", outside_slowly)
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda row: clcoop.scan(overflowed, out=rows[row]), range(20)))
    assert_raises(*(rows[row].get for row in range(20)))


def test_assigning_to_one_field_leaves_the_others_failed(queue, failed):
    @clcoop.fuse
    def assign(pairs, items, is_first):
        pairs["a" if is_first else "b"] = items

    pairs = upload(queue, np.zeros(8, [("a", np.int32), ("b", np.int32)]))
    assign(pairs, failed, True)
    assign(pairs, zeros(queue, 8), False)
    assert_raises(pairs.get)


def test_an_assignment_raises_where_no_read_would(queue, failed):
    items, result = listed(queue, 8), copy(zeros(queue, 8))
    assert_raises(lambda: items.array().setitem(slice(None), failed))
    assert_raises(lambda: result.setitem(upload(queue, np.arange(8)), failed))
    assert items.array().get().tolist() == [1] * 8


def test_a_result_without_items_fails_too(queue, overflowed):
    assert_raises(add(zeros(queue, 0), clcoop.reduce(overflowed)).get)


def test_a_failure_on_another_queue(queue, unordered_queue, failed):
    other = cl.CommandQueue(queue.context)
    results = [clcoop.scan(add(failed, failed, queue=each)) for each in (other, unordered_queue)]
    assert_raises(*(each.get for each in results))


def test_a_stencil_refuses_a_failed_field_and_mends_its_out(queue, failed):
    step, bad = clcoop.stencil(lambda u: u[0] + 1), failed.astype(np.float32)
    for steps in (1, 1, 70):
        assert_raises(lambda: step(bad, steps=steps))  # noqa: B023
    for steps in (1, 70):
        out = failed.astype(np.float32)
        step(zeros(queue, 8, np.float32), steps=steps, out=out)
        assert out.get().tolist() == [steps] * 8
