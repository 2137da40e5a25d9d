"""Syncs, shared loops and collectives across a grid."""

import functools
import os
import threading

import numpy as np
import pyopencl as cl
import pytest
from helpers import many, release, run_python, upload, zeros
from pyopencl import cltypes

import clcoop
from clcoop.runtime.device import paths, probes
from clcoop.runtime.launch.layouts import LAYOUT


def rotated(size, pairs):
    return np.roll(np.arange(size, dtype=np.int32), 2 * pairs * (size // 2 + 1)) + 2 * pairs


def rotate(grids, queue, grid, size, pairs, local_size=None, **options):
    x, y = upload(queue, np.arange(size, dtype=np.int32)), zeros(queue, size)
    grids.rotate_often(queue, None, local_size, grid, x, y, size, pairs, **options)
    return x


@pytest.mark.parametrize("local_size", [None, 33, (4, 3)])
def test_writes_before_a_sync_are_read_after_it(queue, grids, any_grid, local_size):
    x = rotate(grids, queue, any_grid, many(queue), 3, local_size)
    any_grid.check()
    np.testing.assert_array_equal(x.get(), rotated(many(queue), 3))


@pytest.mark.parametrize("size", [-3, 0, 1, 1000])
@pytest.mark.parametrize("max_groups", [None, 1])
def test_each_index_is_run_once(queue, grids, size, max_groups):
    grid = clcoop.Grid(queue, max_groups=max_groups)
    visits, ids, sizes = zeros(queue, 1001), zeros(queue, 1001), zeros(queue, 3)
    grids.owners(queue, None, 5, grid, size, visits, ids, sizes)
    assert 1 <= grid.groups <= grid.max_groups <= (max_groups or grid.max_groups)
    assert sizes.get().tolist() == [5 * grid.groups, 5 * grid.groups, grid.groups]
    np.testing.assert_array_equal(visits.get(), np.arange(1001) < size)
    owners = ids.get()[: max(size, 0)]
    if "COOP__CPU" in probes.path_of(queue.device).switches:
        assert (np.diff(owners) >= 0).all()
    else:
        np.testing.assert_array_equal(owners, np.arange(size) % (5 * grid.groups))


@pytest.mark.parametrize(("local_size", "source"), [(None, 0), (33, 7), (33, 2**31)])
def test_reduce_and_broadcast(queue, grids, any_grid, local_size, source):
    room = any_grid.max_groups * 256
    maps = zeros(queue, room, cltypes.uint2)
    largest, sent = zeros(queue, room, np.int64), zeros(queue, room, np.int64)
    grids.collectives(queue, None, local_size, any_grid, source, maps, largest, sent)
    any_grid.check()
    size = np.count_nonzero(sent.get())
    assert size % any_grid.groups == 0
    assert set(sent.get()[:size]) == {100 + min(source, size - 1)}
    assert set(largest.get()[:size]) == {-5 - (size == 1)}
    composed = functools.reduce(
        lambda a, id: (a[0] * (2 * id + 3) % 2**32, (a[1] * (2 * id + 3) + id) % 2**32),
        range(size),
        (1, 0),
    )
    assert set(maps.get()[:size].tolist()) == {composed}


def uneven_lengths(queue):
    lengths = np.random.default_rng(0).integers(-2, 5, many(queue) // 10)
    lengths[[0, 7, -1]] = many(queue) // 3, 1025, many(queue) // 7
    return lengths


@pytest.mark.parametrize("local_size", [None, 33])
@pytest.mark.parametrize(
    "lengths",
    [
        pytest.param(lambda queue: np.zeros(0, int), id="no rows"),
        pytest.param(lambda queue: np.zeros(70, int), id="empty rows"),
        pytest.param(uneven_lengths, id="uneven"),
        pytest.param(lambda queue: np.full(1100, 8200), id="all long", marks=pytest.mark.large),
    ],
)
@pytest.mark.parametrize("max_groups", [None, 2])
def test_nested_loops_run_each_pair_once(queue, grids, guarded, lengths, local_size, max_groups):
    lengths, base = lengths(queue), 2**33  # the kernel drops the high bits again
    counts = np.maximum(lengths, 0)
    starts = base + counts.cumsum() - counts
    ranges = np.stack([starts, starts + lengths], axis=1)
    visits, rows = zeros(queue, counts.sum() + 1), zeros(queue, counts.sum() + 1)
    grid = clcoop.Grid(queue, max_groups=max_groups, allocator=guarded)
    grids.nested(queue, None, local_size, grid, lengths.size, ranges, base + 3, visits, rows)
    grid.check()
    places = np.arange(counts.sum() + 1)
    np.testing.assert_array_equal(visits.get(), (places != 3) & (places < counts.sum()))
    np.testing.assert_array_equal(rows.get()[:-1], np.repeat(np.arange(counts.size), counts))


def test_many_launches_without_a_read(queue, grids, any_grid):
    x, y = upload(queue, np.arange(50, dtype=np.int32)), zeros(queue, 50)
    launches = LAYOUT.BARRIER_STATES + 3
    for _ in range(launches):
        grids.ignore(queue, None, None, any_grid)  # a kernel need not join
        grids.rotate_often(queue, None, 4, any_grid, x, y, 50, 1)
    any_grid.check()
    np.testing.assert_array_equal(x.get(), rotated(50, launches))


@pytest.mark.large
def test_launches_keep_their_order_on_any_queue(queue, unordered_queue, grids, gate):
    grid = clcoop.Grid(queue)
    x = rotate(grids, unordered_queue, grid, 100, 1, wait_for=[gate])
    y = zeros(queue, 100)
    for each in (unordered_queue, queue, unordered_queue):
        grids.rotate_often(each, None, None, grid, x, y, 100, 1)
    release(gate)
    grid.check()
    np.testing.assert_array_equal(x.get(), rotated(100, 4))


@pytest.mark.large
def test_two_grids_at_once(queue, grids):
    results = []

    def work():
        own = cl.CommandQueue(queue.context)
        grid = clcoop.Grid(own)
        fields = [rotate(grids, own, grid, 10**5, 10) for _ in range(5)]
        grid.check()
        results.extend(field.get() for field in fields)

    clcoop.Grid(queue)
    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(results, [rotated(10**5, 10)] * 10)


CROWDED = """
import os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
import clcoop, numpy as np, pyopencl.array as cla
queue = clcoop.default_queue()
kernel = clcoop.build(queue, '''
    #include <clcoop/grid.h>
    kernel void count(COOP_GRID(grid), global int *x) {
        if (!coop_grid_join(grid)) return;
        for (int step = 0; step < 200; step++) {
            COOP_FOR(grid, i, 4096) x[(i + step * 1000) % 4096]++;
            coop_grid_sync(grid);
        }
    }''').count
grid, x = clcoop.Grid(queue), cla.to_device(queue, np.zeros(4096, np.int32))
kernel(queue, None, None, grid, x.copy()).wait()  # the first launch fixes the number of groups
for thread in os.listdir("/proc/self/task"):  # and now one core for both groups
    os.sched_setaffinity(int(thread), sorted(os.sched_getaffinity(0))[:1])
kernel(queue, None, None, grid, x)
print(grid.groups <= grid.max_groups <= 2, set(x.get().tolist()))
"""


@pytest.mark.host
@pytest.mark.large
@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs affinity masks")
def test_more_threads_than_cores(queue):
    if not paths.is_cpu(queue.device):
        pytest.skip("a GPU has no threads")
    result = run_python("-c", CROWDED, POCL_MAX_PTHREAD_COUNT="8", POCL_CPU_MAX_CU_COUNT="8")
    assert (result.stdout, result.stderr) == ("True {200}\n", "")


@pytest.mark.host
@pytest.mark.parametrize(("quota", "most"), [("50000 100000", 1), ("max 100000", None)])
def test_a_container_s_quota_limits_the_cores(tmp_path, monkeypatch, quota, most):
    monkeypatch.setattr(paths, "_CPU_QUOTA", tmp_path / "cpu.max")
    unlimited = paths.usable_cores()
    (tmp_path / "cpu.max").write_text(quota)
    assert paths.usable_cores() == (most or unlimited)


def test_a_required_group_size_is_the_usual_one(queue, grids):
    size = zeros(queue, 1)
    grids.fixed(queue, None, None, clcoop.Grid(queue), size)
    assert size.get()[0] == 6


@pytest.mark.parametrize("max_groups", [None, 1])
def test_scratch_is_proportional_to_the_groups(queue, max_groups):
    sizes = []

    def allocator(nbytes):
        sizes.append(nbytes)
        return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, nbytes)

    grid = clcoop.Grid(queue, max_groups=max_groups, allocator=allocator)
    assert 0 < sum(sizes) <= 9 * 1024 + 7 * 1024 * grid.max_groups
