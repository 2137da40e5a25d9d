"""Worklists: rounds, overflow, and the host's calls."""

import numpy as np
import pyopencl as cl
import pytest
import scipy.sparse
import scipy.sparse.csgraph
from helpers import build_file, many, ordered, upload, zeros

import clcoop
from clcoop.runtime.launch.layouts import LAYOUT

SPAN = np.dtype([("first", np.int32), ("end", np.int32), ("depth", np.int16)], align=True)


@pytest.fixture(scope="module")
def worklists(queue):
    return build_file(queue, "worklists.cl")


@pytest.fixture
def new_worklist(queue, guarded):
    def make(capacity, seeds=(0,), dtype=np.int32):
        work = clcoop.Worklist(queue, dtype, capacity, allocator=guarded)
        if seeds:
            work.extend(seeds)
        return work

    return make


def depths(size):
    return np.frexp(np.arange(1, size + 1))[1] - 1


def visit_tree(queue, worklists, work, size, local_size=None):
    visits, rounds, out = zeros(queue, size), zeros(queue, size), clcoop.List(queue, np.int32, size)
    worklists.tree(queue, None, local_size, work, size, visits, rounds, out)
    return visits, rounds, out


@pytest.mark.parametrize("local_size", [None, 33])
def test_each_item_is_run_once_in_its_round(queue, worklists, new_worklist, local_size):
    size = many(queue)
    work = new_worklist(np.bincount(depths(size)).max(), seeds=None)  # an exact fit
    for _ in range(2):
        work.extend([0])
        visits, rounds, out = visit_tree(queue, worklists, work, size, local_size)
        assert (len(work), work.rounds) == (0, size.bit_length())
        assert (visits.get() == 1).all()
        np.testing.assert_array_equal(rounds.get(), depths(size))
        assert len(out) == size


@pytest.mark.parametrize("capacity", [0, 5])
def test_nothing_to_do(queue, worklists, new_worklist, capacity):
    work = new_worklist(capacity, seeds=None)
    visits, *_ = visit_tree(queue, worklists, work, 3)
    assert (len(work), work.rounds, visits.get().sum(), work.get().size) == (0, 0, 0, 0)


def test_a_run_goes_on_where_the_last_launch_left_it(queue, worklists, new_worklist):
    work, rounds = new_worklist(64), zeros(queue, 127)
    worklists.tree_by_rounds(queue, None, None, work, 127, rounds, 3, 0)
    assert (work.rounds, ordered(work)) == (3, list(range(7, 15)))
    work.extend(upload(queue, np.array([0, 126], np.int32))[1:])
    assert work.get()[-1] == 126
    worklists.tree_by_rounds(queue, None, 5, work, 127, rounds, 100, 0)
    assert (work.rounds, len(work)) == (7, 0)
    np.testing.assert_array_equal(rounds.get(), depths(127))


@pytest.mark.parametrize("local_size", [None, 33])
def test_overflow(queue, worklists, new_worklist, local_size):
    work = new_worklist(63)
    visits, _, out = visit_tree(queue, worklists, work, 1000, local_size)
    later, _, later_out = visit_tree(queue, worklists, work, 1000, local_size)
    reads = (work.check, work.get, work.__len__, lambda: work.rounds, lambda: work.extend([1]))
    for read in (*reads, out.get):
        with pytest.raises(clcoop.CapacityError, match=r"capacity of 64|pushed 64 items") as caught:
            read()
        assert caught.value.needed == 64
    with pytest.raises(clcoop.DeviceError, match="had failed"):
        later_out.check()
    assert (visits.get().sum(), later.get().sum()) == (63, 0)

    work.clear()
    work.extend([0])
    assert len(visit_tree(queue, worklists, work, 63, local_size)[2]) == 63


def test_overflow_in_a_launch_s_last_round(queue, worklists, new_worklist):
    work = new_worklist(3)
    worklists.tree_by_rounds(queue, None, None, work, 127, zeros(queue, 127), 2, 0)
    with pytest.raises(clcoop.CapacityError, match="pushed 4 items"):
        work.check()


@pytest.mark.parametrize("max_groups", [None, 1])
def test_a_bad_index_ends_the_run(queue, worklists, max_groups):
    work, rounds = clcoop.Worklist(queue, np.int32, 8, max_groups=max_groups), zeros(queue, 7)
    work.extend([0])
    worklists.tree_by_rounds(queue, None, None, work, 7, rounds, 9, 1)
    with pytest.raises(clcoop.DeviceError, match="not below coop_worklist_size"):
        work.check()
    assert not rounds.get().any()


def seed(queue, worklists, work, seeds, copies=None):
    if copies is None:
        worklists.seed(queue, None, None, work, seeds)
    else:
        worklists.seed_and_copy(queue, None, None, seeds, work, copies)


def test_rounds_start_again_after_a_run_that_ends_on_its_bound(queue, worklists, new_worklist):
    work, root = new_worklist(8, seeds=None), clcoop.List(queue, np.int32, 1)
    root.extend([0])
    for by_host in (True, True, False):
        work.extend([0]) if by_host else seed(queue, worklists, work, root)
        rounds = zeros(queue, 15)
        worklists.tree_by_rounds(queue, None, None, work, 15, rounds, 4, 0)
        assert (len(work), work.rounds) == (0, 4)
        np.testing.assert_array_equal(rounds.get(), depths(15))


@pytest.mark.parametrize("with_copies", [False, True])
def test_seeds_from_a_failed_list(queue, worklists, new_worklist, with_copies):
    failed, sound = clcoop.List(queue, np.int32, 1), clcoop.List(queue, np.int32, 1)
    worklists.tree(queue, None, None, new_worklist(4), 7, zeros(queue, 7), zeros(queue, 7), failed)
    work = new_worklist(8, seeds=None)
    for seeds in (failed, sound):  # a later launch does not hide the failure
        seed(
            queue, worklists, work, seeds, clcoop.List(queue, np.int32, 8) if with_copies else None
        )
        with pytest.raises(clcoop.CapacityError if seeds is failed else clcoop.Error, match="list"):
            work.check()


def test_a_return_from_a_drain(queue, worklists):
    work = clcoop.Worklist(queue, np.int32, 8, max_groups=1)
    for later_launches in range(2):
        work.clear()
        work.extend([0, 1])
        worklists.desert(queue, None, 1, work)
        for _ in range(later_launches):
            worklists.tree_by_rounds(queue, None, None, work, 1, zeros(queue, 1), 4, 0)
        with pytest.raises(clcoop.DeviceError, match="left a drain by `return`"):
            work.check()


@pytest.mark.parametrize("count", [2**32 - 5, 2**64 - 5])
def test_counters_that_wrap(queue, worklists, new_worklist, count):
    work = new_worklist(64, seeds=None)
    work.check()
    for field in (LAYOUT.grid_state.progress, LAYOUT.grid_state.pushed):
        counts = np.full(2, count, np.uint64)  # as after so many pushes to each frontier
        cl.enqueue_copy(queue, work._state, counts, dst_offset=field.offset)
    work.extend([0])
    rounds = zeros(queue, 127)
    worklists.tree_by_rounds(queue, None, None, work, 127, rounds, 4, 0)
    assert len(work) == 16
    worklists.tree_by_rounds(queue, None, None, work, 127, rounds, 9, 0)
    work.check()
    np.testing.assert_array_equal(rounds.get(), depths(127))


def search(queue, worklists, work, graph, local_size=None):
    levels = upload(queue, -np.minimum(np.arange(graph.shape[0], dtype=np.int32), 1))
    arrays = graph.indptr.astype(np.int32), graph.indices.astype(np.int32)
    worklists.search(queue, None, local_size, work, *arrays, levels)
    work.check()
    return levels.get()


def as_graph(tails, heads, size):
    return scipy.sparse.csr_array((np.ones(len(tails)), (tails, heads)), shape=(size, size))


@pytest.mark.parametrize("local_size", [None, 33])
def test_search_of_a_graph_with_hubs(queue, worklists, new_worklist, local_size):
    size, rng = many(queue), np.random.default_rng(0)
    tails, heads = rng.integers(0, size, (2, 3 * size))
    tails[:size] = rng.choice(
        [1, 2, 3], size
    )  # each has a third as many edges as there are vertices
    tails[-3:], heads[-3:] = (0, 0, 2), (1, 2, 3)
    graph = as_graph(tails, heads, size)
    expected = scipy.sparse.csgraph.dijkstra(graph, indices=0, unweighted=True)
    levels = search(queue, worklists, new_worklist(size), graph, local_size)
    np.testing.assert_array_equal(levels, np.where(np.isinf(expected), -1, expected))


def test_a_star_that_does_not_fit(queue, worklists, new_worklist):
    star = as_graph([0] * 100, range(1, 101), 101)
    with pytest.raises(clcoop.CapacityError) as caught:
        search(queue, worklists, new_worklist(8), star)
    levels = search(queue, worklists, new_worklist(caught.value.needed), star)
    assert (caught.value.needed, levels.tolist()) == (100, [0] + [1] * 100)


@pytest.mark.variety
def test_struct_items_and_two_drains_in_a_launch(queue, new_worklist):
    work, found = new_worklist(256, None, SPAN), zeros(queue, 256)
    build_file(queue, "halving.cl").halve(queue, None, None, work, 256, found)
    assert (work.rounds, set(found.get())) == (9, {16})


@pytest.mark.host
def test_bad_arguments(queue, worklists, new_worklist):
    work = new_worklist(2)
    with pytest.raises(clcoop.CapacityError, match="capacity of 3"):
        work.extend([1, 2])
    with pytest.raises(TypeError, match="must be int32"):
        work.extend(np.zeros(1, np.int64))
    assert work.get().tolist() == [0]
    with pytest.raises(TypeError, match=r"COOP_WORKLIST\(int, work\).*float32"):
        visit_tree(queue, worklists, new_worklist(2, dtype=np.float32), 1)
    with pytest.raises(TypeError, match=r"pass a clcoop\.Worklist"):
        visit_tree(queue, worklists, clcoop.Grid(queue), 1)
    with pytest.raises(TypeError, match="a Worklist cannot hold"):
        clcoop.Worklist(queue, object, 1)
    for capacity in (-1, 2**60):
        with pytest.raises(ValueError, match="capacity must be from 0"):
            clcoop.Worklist(queue, np.int32, capacity)
