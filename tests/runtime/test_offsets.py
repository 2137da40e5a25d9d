"""Launches with a global offset, and on views that start anywhere."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools
import pytest
from helpers import made_up, ordered, release, same, upload, zeros

import clcoop

pytestmark = pytest.mark.host
SOURCE = """
#include <clcoop/arena.h>
#include <clcoop/list.h>
#include <clcoop/ragged.h>
#define ID get_global_id(0)
kernel void subtract(global const int *a, global const int *b, global int *out) {
    out[ID] = a[ID] - b[ID];
}
kernel void add_vectors(global int4 *x) { x[ID] += 1; }
kernel void pairs(global const int x[][2], global unsigned char y[][1][2]) {
    y[ID][0][1] = x[ID][0] + x[ID][1];
}
kernel void ids(COOP_LIST(long, out)) { coop_push(out, ID + 100 * get_global_id(1)); }
kernel void row(COOP_RAGGED(int, out), long base) { coop_ragged_push(out, ID - base, 1); }
kernel void share(COOP_ARENA(arena), global coop_ref *ref) {
    coop_arena_cursor cursor = coop_arena_begin(arena);
    *ref = coop_arena_alloc_uniform(arena, &cursor, 64, 16);
    cursor = coop_arena_begin(arena);
    *ref = coop_arena_alloc_uniform(arena, &cursor, 64, 16);
}"""
SQUARES = np.arange(40, dtype=np.int32) ** 2


@pytest.fixture(scope="module")
def program(queue):
    return clcoop.build(queue, SOURCE)


def test_views_are_read_and_written_at_any_offset(queue, program):
    x, rows = upload(queue, SQUARES), upload(queue, np.full((3, 39), -1, np.int32))
    program.subtract(queue, 39, None, x[1:], x[:-1], rows[1])
    program.subtract(queue, 2, None, rows[1], rows[0], rows[2])  # the rest of the row stays
    assert rows.get().tolist() == [[-1] * 39, np.diff(SQUARES).tolist(), [2, 4] + [-1] * 37]
    program.add_vectors(queue, 2, None, x[3:11])
    same(x, (SQUARES + np.isin(range(40), range(3, 11))).astype(np.int32))


def test_one_view_may_be_given_twice_but_not_overlap_a_written_one(queue, program):
    x = upload(queue, SQUARES)
    for args in [(x[1:], x[1:], x[2:]), (x, x, x[1:]), (x[1:], x[1:], x)]:
        with pytest.raises(ValueError, match=r"overlaps .* base and an offset"):
            program.subtract(queue, 1, None, *args)
    with pytest.raises(ValueError, match="outside its buffer"):
        program.add_vectors(queue, 1, None, made_up(x, (40,), (4,), 4))
    program.subtract(queue, 3, None, x[5:8], x[:3], x[5:8])
    assert x.get()[4:9].tolist() == [16, 25, 35, 45, 64]


@pytest.mark.large
def test_copies_keep_their_order_and_their_memory(queue, unordered_queue, program, gate):
    x = clcoop.scan(upload(queue, np.ones(4001, np.int32)), dtype=np.int32)
    for _ in range(5):
        event = program.add_vectors(unordered_queue, 1000, None, x[1:], wait_for=[gate])
    other = upload(queue, np.zeros(4001, np.int32))
    program.add_vectors(unordered_queue, 1000, None, other[1:])
    release(gate)
    event.wait()
    cl.enqueue_copy(queue, found := np.empty(4001, np.int32), x.data)  # it has no events
    assert (found.tolist(), other.get().sum()) == ([1, *range(7, 4007)], 4000)


def test_a_view_of_shared_virtual_memory(queue, program):
    if (
        not queue.device.version.startswith(("OpenCL 2", "OpenCL 3"))
        or not queue.device.svm_capabilities
    ):
        pytest.skip("the device has no shared virtual memory")
    x = cla.to_device(queue, SQUARES, allocator=cl.tools.SVMAllocator(queue.context, queue=queue))
    program.subtract(queue, 2, None, x[3:], x[1:], x[7:])
    assert x.get()[6:10].tolist() == [36, 8, 12, 81]
    with pytest.raises(ValueError, match="multiple of 16 bytes"):
        program.add_vectors(queue, 1, None, x[1:])


def test_pointers_to_arrays(queue, program):
    y = zeros(queue, (2, 2), np.uint8)
    program.pairs(queue, 2, None, SQUARES[:4], y)
    assert y.get().tolist() == [[0, 1], [0, 13]]
    with pytest.raises(TypeError, match="needs int32"):
        program.pairs(queue, 2, None, np.zeros(4, np.float32), y)


def test_a_global_offset(queue, program, grids, new_list):
    out = new_list(1, np.int64)
    clcoop.collect(program.ids, queue, (2, 2), None, out, global_offset=(5, 3))
    assert ordered(out) == [305, 306, 405, 406]
    for offset, text in [(-1, "from 0"), (2**64 - 1, "from 0"), ((1, 1), "dimensions")]:
        with pytest.raises(ValueError, match=text):
            program.ids(queue, 2, None, out, global_offset=offset)
    with pytest.raises(ValueError, match="leave out global_offset"):
        grids.ignore(queue, None, None, clcoop.Grid(queue), global_offset=1)


def test_structures_count_work_items_from_the_offset(queue, program):
    rows = clcoop.Ragged(queue, np.int32, 4, 16)
    for offset in (1000, 0, 2):
        program.row(queue, 4, None, rows, offset, global_offset=offset)
    assert rows.get()[0].tolist() == [0, 3, 6, 9, 12]
    arena = clcoop.Arena(queue, 2**12)
    program.share(queue, 1, None, arena, zeros(queue, 1, np.uint64), global_offset=9)
    with pytest.raises(clcoop.DeviceError, match="coop_arena_begin once"):
        arena.check()


def test_kernels_answer_as_pyopencls_do(queue, program):
    assert {kernel.function_name: kernel for kernel in program.all_kernels()} == vars(program)
    source = "kernel __attribute__((reqd_work_group_size(4, 2, 1))) void all_kernels(int n) {}"
    kernel, size = clcoop.build(queue, source).all_kernels, cl.kernel_work_group_info
    assert kernel.get_work_group_info(size.COMPILE_WORK_GROUP_SIZE, queue.device) == [4, 2, 1]
