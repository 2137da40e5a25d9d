"""The order of algorithms' commands, and the memory that they use again."""

import concurrent.futures

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from helpers import many, random_items, release, same, upload

import clcoop
from clcoop.dispatch.workspace import workspace_of

pytestmark = pytest.mark.large


def below(x, limit, **options):
    return clcoop.select(x, "x < t", args={"t": limit}, **options)


def new_queue(queue):
    return cl.CommandQueue(queue.context, queue.device)


def pool_of(queue):
    return workspace_of(queue).pool


def test_a_chain_on_an_out_of_order_queue(unordered_queue):
    items = expected = random_items(many(unordered_queue))
    x = upload(unordered_queue, items)
    for _ in range(5):
        clcoop.scan(x, out=x)
        expected = expected.cumsum(dtype=np.int32)
    totals = [
        clcoop.reduce(clcoop.scan(below(x, limit), dtype=np.int32))
        for limit in range(0, 2**30, 2**27)
    ]
    for total, limit in zip(totals, range(0, 2**30, 2**27), strict=True):
        same(total, expected[expected < limit].cumsum(dtype=np.int32).sum())


@pytest.mark.parametrize("through", ["events", "wait_for"])
def test_each_waits_for_its_input(queue, gate, through):
    items, other = random_items(many(queue)), new_queue(queue)
    calls = [clcoop.scan, clcoop.reduce, lambda x, **options: below(x, 5, **options)]
    for call in calls:
        call(upload(queue, items)).get()  # builds
    results, source = [], upload(queue, items)
    for call in calls:
        x = upload(queue, np.zeros_like(items))
        copy = cl.enqueue_copy(other, x.data, source.data, wait_for=[gate])
        other.flush()
        x.events += [copy] * (through == "events")
        results.append(call(x, queue=new_queue(queue), wait_for=[copy] * (through == "wait_for")))
        results[-1].queue.flush()
    release(gate)
    for result, expected in zip(
        results, [items.cumsum(), items.sum(), items[items < 5]], strict=True
    ):
        np.testing.assert_array_equal(result.get(queue=queue), expected)


@pytest.mark.parametrize("reader", ["clcoop", "pyopencl", "copy", "list"])
def test_a_dropped_result_outlasts_its_readers_on_other_queues(queue, gate, reader):
    home, other = new_queue(queue), new_queue(queue)
    items = random_items(1000)
    x = upload(home, items)
    first = below(x, 99) if reader == "list" else clcoop.scan(x, dtype=np.int32)
    expected, copy = first.get(), cla.empty(other, 1000, np.int32)
    clcoop.scan(first, "max", out=copy, queue=other).get()  # builds
    cl.enqueue_barrier(other, wait_for=[gate])
    if reader == "pyopencl":
        view = first.with_queue(other)
        cl.enqueue_copy(other, copy.data, view.data)
        del view
    elif reader == "copy":
        copy = first.copy(queue=other)
    else:
        copy = clcoop.scan(first, "max", out=copy, queue=other)
    del first
    later = [clcoop.scan(upload(home, -items), dtype=np.int32) for _ in range(3)]
    home.finish()
    release(gate)
    same(copy, np.maximum.accumulate(expected))
    same(later[0], -items.cumsum(dtype=np.int32))


@pytest.mark.host
def test_calls_in_a_row_use_the_same_memory_until_it_is_freed(queue, gate):
    home = new_queue(queue)
    x = upload(home, random_items(many(queue)))
    work = below(x, 9)
    for round in range(50):
        if round == 12:  # by then, the stock of zeroed states has been refilled
            held = pool_of(home).blocks.managed_bytes
            cl.enqueue_barrier(home, wait_for=[gate])  # so that the host runs far ahead
        clcoop.reduce(clcoop.scan(below(below(work, 8, out=work), 5)))
    assert pool_of(home).blocks.managed_bytes == held
    release(gate)
    home.finish()
    del work
    clcoop.free_held()
    assert pool_of(home).blocks.managed_bytes == 0


@pytest.mark.host
def test_idle_memory_is_bounded(queue, monkeypatch):
    home = new_queue(queue)
    monkeypatch.setattr(pool_of(home), "_most_idle", 2**16)
    for size in range(2**13, 2**15, 2**11):
        clcoop.scan(upload(home, random_items(size))).get()
        assert pool_of(home).blocks.managed_bytes < 2**16 + 10 * size


@pytest.mark.host
def test_a_users_pool_supplies_the_results(queue):
    pool = cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))
    x = upload(queue, random_items(100))
    results = [
        clcoop.scan(x, allocator=pool),
        clcoop.reduce(x, allocator=pool),
        below(x, 5, allocator=pool),
    ]
    assert pool.active_blocks == len(results)
    assert results[0].allocator is pool


@pytest.mark.host
def test_a_repeated_reduce_still_waits_and_checks(queue, gate):
    home, other = new_queue(queue), new_queue(queue)
    x, ones = upload(home, np.zeros(100, np.int32)), upload(home, np.ones(100, np.int32))
    assert [clcoop.reduce(each).get() for each in (x, x, ones, x)] == [0, 0, 100, 0]
    x.add_event(cl.enqueue_copy(other, x.data, ones.data, wait_for=[gate]))
    other.flush()
    total = clcoop.reduce(x)
    home.flush()
    assert x.events == total.events
    release(gate)
    assert total.get() == 100
    with pytest.raises(ValueError, match="outside its buffer"):
        clcoop.reduce(cla.Array(home, 100, np.int32, data=upload(home, np.zeros(9)).data))


def test_threads_share_programs_and_scratch(queue):
    def work(seed):
        own = queue if seed % 2 else new_queue(queue)
        items = random_items(50_000 + seed)
        x = upload(own, items)
        for limit in range(10):
            same(clcoop.scan(below(x, limit)), items[items < limit].cumsum())
            same(clcoop.reduce(x), items.sum())

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
