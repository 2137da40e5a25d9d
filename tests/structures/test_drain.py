"""clcoop.drain: growing, pausing and going on."""

import contextlib
import itertools
import signal
import threading
import types

import numpy as np
import pyopencl as cl
import pytest
import scipy.sparse
import scipy.sparse.csgraph
from helpers import build_file, many, zeros

import clcoop
from clcoop.runtime.device import paths, probes
from clcoop.structures.worklist import drain as drain_module
from clcoop.structures.worklist.worklist import Stage


@pytest.fixture(scope="module")
def drains(queue):
    return build_file(queue, "drains.cl")


@pytest.fixture
def short_slices(monkeypatch):
    """Each wave stops after one batch, and a window has few items."""
    monkeypatch.setattr(drain_module, "_FIRST_TICKS", {True: 0, False: 0})
    monkeypatch.setattr(drain_module, "_SLICE_SECONDS", 0)
    monkeypatch.setattr(drain_module, "_WINDOW_ITEMS", {True: 700, False: 20_000})


class Search:
    """Of a graph with a few hubs, many vertices of uneven degree, and a long tail."""

    def __init__(self, queue, drains, size, allocator=None):
        random, tail = np.random.default_rng(size), min(size // 20, 300)
        degrees = np.minimum(random.zipf(1.8, size) - 1, size // 50)
        degrees[[0, 5, 9]], degrees[-tail:] = (size // 9, size, size // 2), 1
        self.starts = np.append(0, np.cumsum(degrees)).astype(np.int32)
        self.heads = random.integers(0, size - tail, self.starts[-1]).astype(np.int32)
        self.heads[:3] = 5, 9, size - tail
        self.heads[-tail:] = np.minimum(np.arange(size - tail, size) + 1, size - 1)
        self.work = clcoop.Worklist(queue, np.int32, 0, allocator=allocator)
        self.levels, self.runs = zeros(queue, size), zeros(queue, self.starts[-1] + 1)
        self.found, self.queue, self.kernel = (
            clcoop.List(queue, np.int32, size),
            queue,
            drains.search,
        )

    def run(self, local_size=None, **options):
        graph = self.starts, self.heads, self.levels.size
        args = self.work, *graph, self.levels, self.runs, self.found
        return clcoop.drain(self.kernel, self.queue, None, local_size, *args, **options)

    def verify(self):
        size, ones = self.levels.size, np.ones(self.heads.size)
        graph = scipy.sparse.csr_array((ones, self.heads, self.starts), (size, size))
        distances = scipy.sparse.csgraph.shortest_path(graph, indices=0, unweighted=True)
        expected = np.where(np.isfinite(distances), distances, -1)
        np.testing.assert_array_equal(self.levels.get(), expected)
        runs = np.append(np.repeat(expected >= 0, np.diff(self.starts)), 1)
        np.testing.assert_array_equal(self.runs.get(), runs)
        np.testing.assert_array_equal(np.sort(self.found.get()), np.flatnonzero(expected > 0))
        assert (len(self.work), self.work.rounds) == (0, expected.max() + 1)


@pytest.fixture
def count_down(queue, drains):
    def run(work, own=1, by_helper=0, how=0, **options):
        args = work, own, by_helper, run.runs, how
        return clcoop.drain(drains.count_down, queue, None, None, *args, **options)

    run.runs = zeros(queue, 1)
    return run


def seeded(queue, *items):
    work = clcoop.Worklist(queue, np.int32, len(items))
    work.extend(items)
    return work


@pytest.mark.parametrize("local_size", [None, 33])
def test_a_search_from_no_capacity(queue, drains, guarded, local_size):
    search = Search(queue, drains, many(queue), guarded)
    assert search.run(local_size)
    search.verify()


@pytest.mark.parametrize("max_pushes", [1, None])
def test_slices_that_end_within_rounds(queue, drains, short_slices, max_pushes):
    search, within = Search(queue, drains, min(many(queue), 20_011)), []
    work, most_groups = search.work, search.work.max_groups
    work.reserve(0 if max_pushes else search.levels.size)

    def after_slice(rounds):
        try:
            len(work)
        except ValueError:
            within.append(rounds)
            work.reserve(work.capacity + len(within) % 2)
        work._most_groups, work._known_range = min(most_groups, len(within) % 3 + 1), None

    assert search.run(max_pushes=max_pushes, progress=after_slice)
    search.verify()
    assert len(within) > 3
    assert within == sorted(within)


def test_slices_keep_a_useful_length_on_a_queue_that_is_busy(queue, count_down, monkeypatch):
    if not probes.target_of(queue).path.has_clock:
        pytest.skip("only a clock tells the slice's own time from the wait")
    seconds = types.SimpleNamespace(perf_counter=itertools.count().__next__)
    monkeypatch.setattr(drain_module, "time", seconds)  # each slice seems to take a second
    work, ticks = seeded(queue, 10**9), []

    def after_slice(rounds):
        ticks.append(work._shape.slice_ticks)
        if len(ticks) == 10:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        count_down(work, progress=after_slice)
    assert ticks[0] > ticks[-1] > 10**6


def test_a_limit_on_rounds(queue, count_down):
    work = seeded(queue, 10)
    assert not count_down(work, 2, max_pushes=2, max_rounds=0)
    for call in range(1, 4):
        assert not count_down(work, 2, max_pushes=2, max_rounds=3, resume=True)
        assert (work.rounds, work.get().tolist()) == (3 * call, [10 - 3 * call] * 8**call)
    work.extend([0])
    with pytest.raises(ZeroDivisionError):  # at the very end
        count_down(
            work,
            2,
            max_pushes=2,
            resume=True,
            progress=lambda _: 1 / (work._stage_of_drain is Stage.PAUSED),
        )
    assert count_down(work, 2, max_pushes=2, resume=True)
    assert (count_down.runs.get()[0], work.rounds) == (2**11, 11)
    assert count_down(work, resume=True)  # which begins another
    assert work.rounds == 0


def test_progress_may_add_items_but_not_clear_them(queue, count_down, short_slices):
    work, extra = seeded(queue, 50), [[0] * 1000]

    def add(_):
        if extra and len(work):
            work.extend(extra.pop())

    assert count_down(work, progress=add)
    assert count_down.runs.get()[0] == 1051
    work.extend([-1])
    with pytest.raises(ValueError, match="cleared the worklist"):
        count_down(work, progress=lambda _: work.clear())


def test_small_rounds_keep_to_the_limit(queue, count_down):
    """On a CPU they run alone, and push many times the capacity between two syncs."""
    work, rounds = seeded(queue, *[-1] * 20), 20_003 if paths.is_cpu(queue.device) else 53
    assert not count_down(work, max_rounds=rounds)
    assert (count_down.runs.get()[0], work.rounds, len(work)) == (20 * rounds, rounds, 20)


@pytest.mark.large
def test_ctrl_c_pauses_an_endless_drain(request, queue, drains, count_down):
    work, handler = seeded(queue, -1, -1, -1), signal.default_int_handler
    earlier = signal.signal(signal.SIGINT, handler)  # a job in the background ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, earlier))
    press = threading.Timer(0.02, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        count_down(work, progress=lambda _: press.ident or press.start())
    assert signal.getsignal(signal.SIGINT) is handler
    with pytest.raises(ValueError, match="resume=True"):
        count_down(work)
    with pytest.raises(ValueError, match="resume=True"):
        drains.count_down(queue, None, None, work, 0, 0, count_down.runs, 0)
    assert not count_down(work, max_rounds=1, resume=True)
    assert count_down(work, 0, resume=True)
    assert count_down.runs.get()[0] == 3 * work.rounds > 3


def test_a_paused_drain_can_be_cleared(queue, drains, short_slices):
    search = Search(queue, drains, min(many(queue), 5000))
    with pytest.raises(ZeroDivisionError):
        search.run(progress=lambda rounds: 1 / (rounds < 2))
    for each in (search.work, search.found):
        each.clear()
    search.runs = zeros(queue, search.runs.size)
    assert search.run()
    search.verify()


def test_a_worklist_that_cannot_grow_pauses(queue, drains, count_down):
    work, depth = seeded(queue, 12), 12
    limit, work._limit = work._limit, 3000
    with pytest.raises(clcoop.CapacityError, match="cannot grow beyond 3000"):
        count_down(work, 2, max_pushes=2)
    work._limit = limit
    assert count_down(work, 2, max_pushes=2, resume=True)
    assert count_down.runs.get()[0] == 2 ** (depth + 1) - 1


@pytest.mark.parametrize(("own", "by_helper"), [(3, 0), (0, 5000)])
def test_the_bound_on_pushes_is_checked(queue, count_down, own, by_helper):
    with pytest.raises(clcoop.DeviceError, match="more items than max_pushes"):
        count_down(seeded(queue, 1), own, by_helper, max_pushes=2)


@pytest.mark.large
def test_a_large_bound_takes_no_room_for_all_items_at_once(queue, count_down):
    work = seeded(queue, *[2] * 300)
    assert count_down(work, max_pushes=2**20)
    assert (count_down.runs.get()[0], work.capacity <= 2**26) == (900, True)


@pytest.mark.large
@pytest.mark.parametrize("slices", range(1, 8))
def test_a_large_bound_takes_little_room_on_resuming_in_larger_groups(queue, drains, slices):
    work, runs, counter = seeded(queue, 1), zeros(queue, 1), itertools.count(1)
    work.reserve(5000)

    def run(local_size, **options):
        args = work, 3000, 0, runs, 0
        clcoop.drain(drains.count_down, queue, None, local_size, *args, max_pushes=2**17, **options)

    with contextlib.suppress(ZeroDivisionError):
        run(64, progress=lambda _: 1 / (slices - next(counter)))
    run(256, resume=True)
    assert (runs.get()[0], work.capacity <= 2**27) == (3001, True)


def test_without_a_bound_it_overflows(queue, count_down):
    with pytest.raises(clcoop.CapacityError, match="pushed 3 items to a worklist of capacity 1"):
        count_down(seeded(queue, 1), 3, max_pushes=None)


@pytest.mark.parametrize("how", range(1, 7))
def test_kernels_that_cannot_be_launched_again_are_refused(queue, count_down, how):
    work = seeded(queue, 3)
    message = "is_resumed" if how < 3 else "one COOP_DRAIN" if how < 6 else "had not joined"
    with pytest.raises(clcoop.DeviceError, match=message):
        count_down(work, how=how)
    work.clear()
    work.extend([3])
    assert count_down(work)


def test_reserve_keeps_the_items_that_wait(queue, count_down):
    work = seeded(queue, 5, 6)
    work.reserve(3)
    work.extend([7])
    work.reserve(1)
    assert (work.capacity, work.get().tolist()) == (3, [5, 6, 7])
    with pytest.raises(ValueError, match="capacity must be from"):
        work.reserve(2**60)
    count_down(work, max_rounds=1, max_pushes=None)
    work.reserve(9)
    assert sorted(work.get()) == [4, 5, 6]


def test_a_drain_stays_in_nvidias_registers(queue, drains):
    """Its compiler keeps some copies of structs in memory, which triples the time of a round."""
    if probes.path_of(queue.device).name != "nvidia":
        pytest.skip("only NVIDIA's driver tells")
    ndrange = drains.search._limits.check(256, 256)
    for kernel in (drains.search, drains.search._sliced_form(ndrange, True)):
        assert kernel.get_work_group_info(cl.kernel_work_group_info.PRIVATE_MEM_SIZE) == 0


@pytest.mark.host
def test_reserve_is_refused_within_bind(queue):
    work = seeded(queue, 1)
    work._is_abandoned = True  # as clcoop.bind has it
    with pytest.raises(clcoop.DeviceError, match=r"within clcoop\.bind"):
        work.reserve(5)


@pytest.mark.host
def test_wrong_arguments(queue, drains, count_down):
    work = seeded(queue, 1)
    for kind, message, options in (
        (ValueError, "max_pushes must be from 1", {"max_pushes": 0}),
        (TypeError, "max_rounds must be an integer", {"max_rounds": 1.5}),
        (TypeError, "progress must be a function", {"progress": True}),
        (TypeError, "argument 'own'", {"own": "one"}),
    ):
        with pytest.raises(kind, match=message):
            count_down(work, **options)
    with pytest.raises(ValueError, match="global_size=None"):
        clcoop.drain(drains.count_down, queue, 64, None, work, 1, 0, count_down.runs, 0)
    with pytest.raises(TypeError, match=r"pass a clcoop\.Worklist"):
        count_down(clcoop.Grid(queue))
    with pytest.raises(TypeError, match=r"a kernel from clcoop\.build"):
        clcoop.drain(drains, queue, None, None)
    assert count_down(work)
    assert count_down.runs.get()[0] == 2
