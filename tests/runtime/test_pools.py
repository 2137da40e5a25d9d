"""Memory is used again only when nothing that the user has can reach it."""

import gc

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from helpers import release, upload, zeros

import clcoop
from clcoop.dispatch.workspace import workspace_of

pytestmark = [pytest.mark.host, pytest.mark.large]
SIZE = 1000
step = clcoop.stencil(lambda u: 2 * u[0])
double = clcoop.fuse(lambda x: 2 * x)
MAKERS = {
    "fused": double,
    "scan": lambda x: clcoop.scan(x, "max"),
    "list": lambda x: clcoop.select(x, "x > 0").array(),
    "stencil": step,
}


def map_by_hand(array):
    place = array.data, cl.map_flags.READ, 0, array.shape, array.dtype
    return cl.enqueue_map_buffer(array.queue, *place, wait_for=array.events)[0]


def map_without_blocking(array):
    mapped, event = array.map_to_host(is_blocking=False)
    event.wait()
    return mapped


MAPS = {
    "plainly": lambda array: array.map_to_host(),
    "a slice of a view": lambda array: array[8:].map_to_host()[8:],
    "on another queue": lambda array: array.map_to_host(cl.CommandQueue(array.context)),
    "without blocking": map_without_blocking,
    "by hand": map_by_hand,
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
@pytest.mark.parametrize("map_of", MAPS.values(), ids=MAPS)
def test_a_mapped_result_stays(queue, make, map_of):
    home = cl.CommandQueue(queue.context)
    ones, sevens = (upload(home, np.full(SIZE, each, np.float32)) for each in (1, 7))
    mapped = map_of(make(ones))
    expected = mapped.copy()
    for _ in range(3):
        assert make(sevens).get()[0] >= 7
    np.testing.assert_array_equal(mapped, expected)
    assert expected[0] <= 2


def test_a_released_map_gives_its_memory_back(queue):
    home = cl.CommandQueue(queue.context)
    x = zeros(home, SIZE)
    for _ in range(50):
        double(x).map_to_host()
        home.finish()
    assert workspace_of(home).pool.blocks.managed_bytes < 4 * x.nbytes


def test_near_sizes_share_memory(queue):
    home = cl.CommandQueue(queue.context)
    for size in range(2**18, 2**18 + 40):
        assert step(zeros(home, size, np.float32)).size == size
    assert workspace_of(home).pool.blocks.managed_bytes < 3 * 2**20


def test_each_kind_of_launch_gives_up_idle_memory_when_it_finds_no_room(queue, lists, monkeypatch):
    home = cl.CommandQueue(queue.context)
    blocks, launch = workspace_of(home).pool.blocks, cl.enqueue_nd_range_kernel
    x, out = upload(home, np.ones(64, np.float32)), clcoop.List(home, np.int32, 64)
    loop = clcoop.Loop(home, ["x[i] = 1;"])

    def launch_if_there_is_room(*args):
        if blocks.held_blocks:
            raise cl.MemoryError("no room")
        return launch(*args)

    for run in 3 * [
        lambda: double(x).get()[0] == 2,
        lambda: clcoop.reduce(x).get() == 64,
        lambda: step(x).get()[0] == 2,
        lambda: loop.run(64, max_iterations=1, args={"x": x}).iterations == 1,
        lambda: (
            (out.clear(), lists.push(home, 64, 8, np.ones(64, np.int32), out), len(out))[2] == 64
        ),
    ]:
        clcoop.scan(zeros(home, 5000)).get()
        assert blocks.held_blocks
        with monkeypatch.context() as patch:
            patch.setattr(cl, "enqueue_nd_range_kernel", launch_if_there_is_room)
            assert run()


@pytest.mark.parametrize("reader", ["reduce", "a kernel"])
def test_a_plain_view_on_another_queue_keeps_a_results_memory(queue, gate, reader):
    other = cl.CommandQueue(queue.context)
    result = clcoop.scan(np.ones(15, np.int32), dtype=np.int32, queue=queue)
    view = cla.Array(other, 15, np.int32, data=result.data, events=[result.events[-1], gate])
    if reader == "reduce":
        total = clcoop.reduce(view)
    else:
        code = """kernel void add(global int *x, global int *total) {
            atomic_add(total, x[get_global_id(0)]);
        }"""
        total = cla.to_device(other, np.zeros((), np.int32))
        clcoop.build(other, code).add(other, 15, None, view, total)
    del result, view
    clcoop.scan(np.zeros(15, np.int32), dtype=np.int32, queue=queue).get()
    release(gate)
    assert total.get() == 120


@pytest.mark.parametrize("place", ["attach", "keep_until"])
def test_an_interrupted_call_holds_its_memory(unordered_queue, gate, monkeypatch, place):
    def interrupt(*_):
        raise KeyboardInterrupt

    queue = unordered_queue
    x = cla.to_device(queue, np.arange(5000, dtype=np.int32))
    blocks = workspace_of(queue).pool.blocks
    clcoop.scan(x).get()
    queue.finish()
    clcoop.free_held()
    before = blocks.active_bytes
    monkeypatch.setattr(f"clcoop.runtime.launch.prepared.{place}", interrupt)
    with pytest.raises(KeyboardInterrupt):
        clcoop.scan(x, wait_for=[gate])
    gc.collect()
    assert blocks.active_bytes >= before + x.nbytes
    release(gate)
