"""A failure that nobody reads is not lost."""

import gc
import sys
import warnings

import numpy as np
import pytest
from helpers import release, run, zeros

import clcoop
from clcoop.runtime.launch import unread

pytestmark = pytest.mark.filterwarnings("error")
SOURCE = """
#include <clcoop/arena.h>
#include <clcoop/hash.h>
#include <clcoop/heap.h>
#include <clcoop/list.h>
#include <clcoop/ragged.h>
#include <clcoop/worklist.h>

kernel void fill_list(COOP_LIST(int, out), int count) {
    for (int item = 0; item < count; item++) coop_push(out, item);
}
kernel void fill_rows(COOP_RAGGED(int, out), int count) {
    for (int item = 0; item < count; item++) coop_ragged_push(out, 0, item);
}
kernel void fill_set(COOP_SET(int, set), int count) {
    for (int key = 0; key < count; key++) coop_set_insert(set, key);
}
kernel void fill_heap(COOP_HEAP(heap), int count) { coop_malloc(heap, 1024 * count); }
kernel void fill_arena(COOP_ARENA(arena), int count) { coop_arena_alloc(arena, 1024 * count, 1); }
kernel void fill_worklist(COOP_WORKLIST(int, work), int count, global int *out) {
    if (!coop_grid_join(work)) return;
    COOP_FOR(work, item, count) coop_worklist_push(work, item);
    if (coop_worklist_next(work)) COOP_FOR(work, i, 1) out[i] = count;
}
kernel void joined(COOP_GRID(grid), global int *out, global const int *in) {
    if (!coop_grid_join(grid)) return;
    COOP_FOR(grid, i, 1) out[i] = 7;
}
kernel void unjoined(COOP_GRID(grid), global int *out, global const int *in) {
    COOP_FOR(grid, i, 1) out[i] = 8;
}
kernel void plain(global int *out) { out[0] = 9; }
"""
MAKERS = {
    "list": lambda queue: clcoop.List(queue, np.int32, 1),
    "rows": lambda queue: clcoop.Ragged(queue, np.int32, 1, 1),
    "set": lambda queue: clcoop.HashSet(queue, np.int32, 1),
    "heap": lambda queue: clcoop.Heap(queue, 1024),
    "arena": lambda queue: clcoop.Arena(queue, 1024),
}


@pytest.fixture(scope="module", autouse=True)
def without_the_failures_of_other_tests():
    with warnings.catch_warnings(action="ignore"):
        gc.collect()
    unread.dropped.clear()


@pytest.fixture(scope="module")
def program(queue):
    return clcoop.build(queue, SOURCE)


@pytest.fixture
def result(queue):
    return lambda: clcoop.scan(zeros(queue, 2), dtype=np.int32)


@pytest.mark.parametrize("kind", MAKERS)
def test_dropping_a_failed_structure_warns(queue, program, kind):
    def filled(count):
        structure = MAKERS[kind](queue)
        getattr(program, f"fill_{kind}")(queue, 1, 1, structure, count)
        queue.finish()
        return structure

    with pytest.warns(RuntimeWarning, match=f"in kernel 'fill_{kind}': .*(capacity|room)") as told:
        filled(2)
    assert len(told) == 1
    filled(1)  # and any other warning is an error
    with pytest.raises(clcoop.CapacityError):
        filled(2).check()
    getattr(filled(2), "reset" if kind in ("heap", "arena") else "clear")()


def test_a_grid_names_the_launch_that_failed(queue, program):
    grid, out = clcoop.Grid(queue), zeros(queue, 1)
    for kernel in (program.joined, program.unjoined, program.joined):
        kernel(queue, None, None, grid, out, out)
    queue.finish()
    with pytest.warns(RuntimeWarning, match=r"Grid.*> in kernel 'unjoined': .*had not joined"):
        del grid


def test_arrays_that_a_failed_grid_could_write_raise(queue, program, result):
    grid, (earlier, out, read, later) = clcoop.Grid(queue), (result() for _ in range(4))
    program.joined(queue, None, None, grid, earlier, read)
    program.unjoined(queue, None, None, grid, out, read)
    program.joined(queue, None, None, grid, later, read)
    program.plain(queue, 1, 1, out)
    for failed in (out, out[1:], later, clcoop.reduce(out)):
        with pytest.raises(clcoop.DeviceError, match="this array may be wrong"):
            failed.get()
    assert (earlier.get()[0], read.get()[0]) == (7, 0)
    with pytest.raises(clcoop.DeviceError, match="had not joined"):
        grid.check()
    with pytest.raises(clcoop.DeviceError, match="this array may be wrong"):
        out.get()
    program.joined(queue, None, None, grid, out, read)  # a program can try again
    program.plain(queue, 1, 1, later)
    assert (out.get()[0], later.get()[0]) == (7, 9)


def test_a_worklist_passes_on_what_it_needed(queue, program, result):
    work, out = clcoop.Worklist(queue, np.int32, 2), result()
    program.fill_worklist(queue, None, None, work, 5, out)
    with pytest.raises(clcoop.CapacityError, match="capacity of 5"):
        out.get()
    program.fill_worklist(queue, None, None, clcoop.Worklist(queue, np.int32, 5), 5, out)
    assert out.get()[0] == 5
    work.clear()


def test_a_warning_leaves_the_arrays_failed(queue, program, result):
    grid, out = clcoop.Grid(queue), result()
    program.unjoined(queue, None, None, grid, out, out)
    queue.finish()
    with pytest.warns(RuntimeWarning):
        del grid
    program.plain(queue, 1, 1, out)
    with pytest.raises(clcoop.DeviceError, match="this array may be wrong"):
        out.get()


def test_many_launches_leave_an_array_few_error_states(queue, program, result):
    grid, out = clcoop.Grid(queue), result()
    for launch in range(60):
        program.joined(queue, None, None, grid if launch < 20 else clcoop.Grid(queue), out, out)
        queue.finish()
        assert len(out.base_data.clcoop_allocation.suspects) <= (1 if launch < 20 else 17)
    assert out.get()[0] == 7


def test_an_out_that_overflows_warns(queue):
    out = clcoop.select(np.ones(3, np.int32), "x > 0", out=MAKERS["list"](queue), queue=queue)
    queue.finish()
    with pytest.warns(RuntimeWarning, match="a call that had it as `out`: 3 items"):
        del out


@pytest.mark.host
@pytest.mark.large
def test_dropping_does_not_wait(queue, program, gate):
    program.fill_list(queue, 1, 1, MAKERS["list"](queue), 2, wait_for=[gate])
    other = MAKERS["list"](queue)
    release(gate)
    queue.finish()
    with pytest.warns(RuntimeWarning, match="kernel 'fill_list': 2 items"):
        program.fill_list(queue, 1, 1, other, 1)


@pytest.mark.host
@pytest.mark.large
def test_a_failure_that_is_left_at_exit_warns():
    script = (
        "import clcoop; queue = clcoop.default_queue()\n"
        f"program = clcoop.build(queue, {SOURCE!r})\n"
        "good, bad = clcoop.List(queue, 'i4', 3), clcoop.Heap(queue, 1024)\n"
        "program.fill_list(queue, 1, 1, good, 3); program.fill_heap(queue, 1, 1, bad, 3)"
    )
    ended = run(sys.executable, "-c", script)
    assert ended.returncode == 0
    assert ended.stderr.count("nobody has read") == ended.stderr.count("'fill_heap': a heap") == 1
