"""Order across queues and threads, pooled memory, and interruptions."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools
import pytest
from helpers import ordered, release, zeros

import clcoop
from clcoop.structures.list.storage import ListStorage

pytestmark = [pytest.mark.host, pytest.mark.large]
ONES = np.ones(64, np.int32)


@pytest.fixture(scope="module")
def steps(queue):
    return clcoop.build(
        queue,
        """#define ID get_global_id(0)
        kernel void shift(global int *x, int digit) { x[ID] = 10 * x[ID] + digit; }
        kernel void copy(global const int *x, global int *y) { y[ID] = x[ID]; }""",
    )


def test_dependent_launches_on_an_out_of_order_queue(unordered_queue, steps, gate):
    x = zeros(unordered_queue, 64)
    for digit in range(1, 6):
        steps.shift(unordered_queue, 64, None, x, digit, wait_for=[gate] * (digit == 1))
    release(gate)
    assert x.get().tolist() == [12345] * 64


def test_a_write_waits_for_an_earlier_read_on_another_queue(queue, steps, gate):
    other = cl.CommandQueue(queue.context)
    x, y = zeros(queue, 64), zeros(queue, 64)
    steps.copy(queue, 64, None, x, y, wait_for=[gate])
    steps.shift(other, 64, None, x, 7)
    other.flush()
    release(gate)
    assert (y.get().tolist(), x.get().tolist()) == ([0] * 64, [7] * 64)


def test_many_launches_enqueue_without_waiting(queue, steps, gate):
    x = zeros(queue, 64)
    events = [steps.shift(queue, 64, None, x, 0, wait_for=[gate]) for _ in range(40)]
    assert events[0].command_execution_status != cl.command_execution_status.COMPLETE
    assert len(x.events) == 1


def test_lists_on_an_out_of_order_queue(unordered_queue, lists, gate):
    queue = unordered_queue
    current, following = (clcoop.List(queue, np.int32, 64) for _ in range(2))
    lists.push(queue, 64, 8, ONES, current, wait_for=[gate])
    for _ in range(5):
        following.clear()
        lists.add_one(queue, 16, 4, current, following)
        current, following = following, current
    release(gate)
    clcoop.collect(lists.push, queue, 64, 8, ONES, current)
    assert ordered(current) == sorted([*range(64), *range(5, 69)])


def test_a_list_used_from_two_queues(queue, lists):
    other, out = cl.CommandQueue(queue.context), clcoop.List(queue, np.int32, 640)
    for turn in range(10):
        last = lists.push([queue, other][turn % 2], 64, 8, ONES, out)
    assert len(out) == 640
    assert np.bincount(out.get(queue=other, wait_for=[last])).tolist() == [10] * 64


def test_pooled_memory_is_not_handed_out_while_a_kernel_needs_it(queue, lists, gate):
    other = cl.CommandQueue(queue.context)
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(other))
    out = clcoop.List(queue, np.int32, 64, allocator=pool)
    lists.push(queue, 64, 8, ONES, out, wait_for=[gate])
    del out
    assert pool.active_blocks == 2
    release(gate)
    queue.finish()
    clcoop.List(queue, np.int32, 64, allocator=pool).check()
    assert pool.active_blocks <= 1  # the new list's own may still be held


def test_a_pooled_array_outlives_its_launch_on_another_queue(queue, steps, gate):
    other = cl.CommandQueue(queue.context)
    pool = pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(other))
    y = zeros(queue, 64)
    steps.copy(queue, 64, None, cla.to_device(other, ONES, allocator=pool), y, wait_for=[gate])
    assert pool.active_blocks == 1
    release(gate)
    assert y.get().tolist() == [1] * 64


def test_a_copy_of_the_view_is_made_before_the_list_is_refilled(unordered_queue, lists, gate):
    queue = unordered_queue
    out, kept = clcoop.List(queue, np.int32, 64), zeros(queue, 64)
    out.extend(7 * ONES)
    copy = cl.enqueue_copy(queue, kept.data, out.array().data, wait_for=[gate])
    out.clear()
    lists.push(queue, 64, 8, ONES, out)
    queue.flush()
    time.sleep(0.2)  # time to overtake, if the launch is free to
    release(gate)
    copy.wait()
    assert (kept.get().tolist(), len(out)) == ([7] * 64, 64)


def test_get_is_whole_if_the_list_changes_after_its_length_is_read(queue, monkeypatch):
    out, read_length = clcoop.List(queue, np.int32, 64), ListStorage.length
    out.extend(ONES)

    def read_then_change(storage, queue):
        length = read_length(storage, queue)
        monkeypatch.undo()
        out.clear()
        out.extend([2, 2])
        return length

    monkeypatch.setattr(ListStorage, "length", read_then_change)
    assert out.get().tolist() == [2, 2]


def test_threads_share_a_kernel_and_a_list(queue, lists):
    shared = clcoop.List(queue, np.int32, 4 * 50 * 64)

    def work(count):
        own_queue = cl.CommandQueue(queue.context)
        own = clcoop.List(own_queue, np.int32, 0)
        for _ in range(50):
            clcoop.collect(lists.push, own_queue, count, 1, ONES, own)
            lists.push(own_queue, 64, 8, ONES, shared)
        own_queue.finish()
        return np.bincount(own.get()).tolist()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(1, 5))) == [[50] * count for count in range(1, 5)]
    assert np.bincount(shared.get()).tolist() == [200] * 64


def test_an_interrupted_launch_never_passes_for_a_result(queue, lists, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    out = clcoop.List(queue, np.int32, 200)
    lists.push(queue, 64, 8, ONES, out)
    with monkeypatch.context() as patch:
        patch.setattr(clcoop.List, "_finish", interrupt)
        with pytest.raises(KeyboardInterrupt):
            lists.push(queue, 64, 8, ONES, out)
    for use in (out.get, lambda: lists.push(queue, 64, 8, ONES, out)):
        with pytest.raises(clcoop.DeviceError, match="interrupted"):
            use()
    out.clear()
    lists.push(queue, 64, 8, ONES, out)
    assert ordered(out) == list(range(64))


def test_a_refused_launch_leaves_the_list_alone(queue, lists):
    out = clcoop.List(queue, np.int32, 200)
    lists.push(queue, 64, 8, ONES, out)
    with pytest.raises(TypeError):
        lists.push(queue, 64, 8, ONES.astype(float), out)
    assert ordered(out) == list(range(64))


def test_a_launch_does_not_block_on_a_pending_upload(queue, steps, gate):
    x = zeros(queue, 64)
    x.add_event(cl.enqueue_copy(queue, x.data, ONES, is_blocking=False, wait_for=[gate]))
    steps.shift(queue, 64, None, x, 2)
    release(gate)
    assert x.get().tolist() == [12] * 64
