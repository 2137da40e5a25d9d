"""Structures for a plain pyopencl.Kernel."""

import numpy as np
import pyopencl as cl
import pytest
from helpers import ordered, release, upload, zeros

import clcoop

pytestmark = [pytest.mark.host, pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")]
SOURCE = """
#include <clcoop/hash.h>
#include <clcoop/heap.h>
#include <clcoop/list.h>
#include <clcoop/ragged.h>
#include <clcoop/worklist.h>
typedef ITEM item;

kernel void above(global const int *x, COOP_LIST(item, out), int limit) {
    if (x[get_global_id(0)] > limit) coop_push(out, x[get_global_id(0)]);
}
kernel void rows(COOP_LIST(const int, in), COOP_RAGGED(int, out)) {
    if (get_global_id(0) < coop_list_size(in))
        coop_ragged_push(out, get_global_id(0), coop_list_get(in, get_global_id(0)));
}
kernel void count(COOP_MAP(int, int, counts)) {
    atomic_inc(&coop_map_at(counts, get_global_id(0) % 3));
}
kernel void swap(COOP_HEAP(heap), global coop_ref *refs) {
    coop_free(heap, refs[get_global_id(0)]);
    refs[get_global_id(0)] = coop_malloc(heap, 64);
}
kernel void halve(COOP_WORKLIST(int, work), global int *visits) {
    if (!coop_grid_join(work)) return;
    COOP_DRAIN(work, int number) {
        atomic_inc(visits);
        if (number > 1) coop_worklist_push(work, number / 2);
    }
}"""
OPTIONS = ["-I", clcoop.get_include(), "-DITEM=int"]


@pytest.fixture(scope="module")
def program(queue):
    if " " in clcoop.get_include():
        pytest.skip("some compilers cannot take an include path with a space")
    return cl.Program(queue.context, SOURCE).build(OPTIONS, cache_dir=False)


@pytest.fixture(
    params=["source", pytest.param("binary", marks=pytest.mark.filterwarnings("ignore:the source"))]
)
def plain(request, queue, program):
    if request.param == "binary":
        program = cl.Program(queue.context, [queue.device], program.binaries).build(cache_dir=False)
    yield {kernel.function_name: kernel for kernel in program.all_kernels()}  # noqa: PT022


def launch(kernel, queue, size, *args):
    with clcoop.bind(kernel, queue, *args) as bound:
        kernel(queue, (size,), (8,), *bound)


def test_pushes_add_up_and_overflow(queue, plain, new_list):
    x, out = upload(queue, np.arange(512, dtype=np.int32)), new_list(20)
    for limit in (507, 509):
        launch(plain["above"], queue, 512, x.data, out, np.int32(limit))
    assert ordered(out) == [508, 509, 510, 510, 511, 511]
    assert clcoop.reduce(out).get() == 3059
    launch(plain["above"], queue, 512, x.data, out, np.int32(11))
    rows = clcoop.Ragged(queue, np.int32, 8, 8)
    launch(plain["rows"], queue, 8, out, rows)
    for failed in (out, rows):
        with pytest.raises(clcoop.CapacityError, match="506"):
            failed.get()


def test_the_other_structures(queue, plain, new_list):
    items, rows = new_list(3), clcoop.Ragged(queue, np.int32, 4, 16)
    items.extend([5, 6, 7])
    for _ in range(2):
        launch(plain["rows"], queue, 8, items, rows)
    assert [each.tolist() for each in rows.get()] == [[0, 2, 4, 6, 6], [5, 5, 6, 6, 7, 7]]

    counts = clcoop.HashMap(queue, np.int32, np.int32, 3)
    counts.insert([2], 10)
    launch(plain["count"], queue, 8, counts)
    assert (len(counts), counts.find([0, 1, 2], 0).get().tolist()) == (3, [3, 3, 12])

    heap, refs = clcoop.Heap(queue, 2**16), zeros(queue, 256, np.uint64)
    for _ in range(6):  # more than the heap holds, unless the freed blocks come back
        launch(plain["swap"], queue, 256, heap, refs.data)
    assert (heap.used, np.unique(refs.get()).size) == (256 * 64, 256)

    work, visits = clcoop.Worklist(queue, np.int32, 4), zeros(queue, 1)
    work.extend([16, 4])
    launch(plain["halve"], queue, 32, work, visits.data)
    assert (len(work), visits.get()[0], work.groups) == (0, 8, 1)


@pytest.mark.large
def test_the_launch_is_ordered_on_any_queue(queue, unordered_queue, program, new_list, gate):
    x, out, kernel = upload(queue, np.arange(64, dtype=np.int32)), new_list(64), program.above
    clcoop.select(x, "x < 2", out=out, wait_for=[gate])
    launch(kernel, unordered_queue, 64, x.data, out, np.int32(61))
    total = clcoop.reduce(out)
    release(gate)
    assert total.get() == 0 + 1 + 62 + 63


def test_wrong_arguments(queue, program, lists, new_list):
    x, out, kernel = zeros(queue, 8).data, new_list(8), cl.Kernel(program, "above")
    for given, args, text in [
        (kernel, (x, new_list(8, np.int8), 0), "needs int32"),
        (kernel, (out, x, 0), "pass a clcoop.List"),
        (kernel, (out, out, 0), "takes no structure"),
        (kernel, (x, out), "takes 3 arguments"),
        (lists.push, (x, out), "not a clcoop.Kernel, which takes structures as they are"),
    ]:
        with pytest.raises(TypeError, match=text), clcoop.bind(given, queue, *args):
            pass
    with pytest.raises(TypeError, match=r"not a plain pyopencl\.Kernel: build"):
        clcoop.collect(kernel, queue, 8, None, x, out, 0)
    assert len(out) == 0


def test_each_program_is_checked_for_itself(queue, program, new_list, tmp_path):
    x, source = zeros(queue, 8).data, '#include "item.h"' + SOURCE
    for c_type, dtype in [("int", np.int32), ("float", np.float32)]:
        (tmp_path / "item.h").write_text(f"#define ITEM {c_type}")
        options = [*OPTIONS[:2], "-I", str(tmp_path)]
        own = cl.Program(queue.context, source).build(options, cache_dir=False)
        launch(own.above, queue, 8, x, new_list(8, dtype), np.int32(0))
    binary = cl.Program(queue.context, [queue.device], program.binaries).build(cache_dir=False)
    with pytest.warns(RuntimeWarning, match="go unchecked"):
        launch(binary.above, queue, 8, x, new_list(8), np.int32(0))


def test_a_structure_is_out_of_reach_within_the_statement(queue, plain, new_list):
    x, out, kernel = upload(queue, np.arange(8, dtype=np.int32)), new_list(8), plain["above"]
    with clcoop.bind(kernel, queue, x.data, out, np.int32(5)) as args:
        kernel(queue, (8,), (8,), *args)
        with pytest.raises(clcoop.DeviceError, match=r"within clcoop\.bind"):
            len(out)
    with pytest.raises(TypeError):
        kernel(queue, (8,), (8,), *args)
    with pytest.raises(KeyError), clcoop.bind(kernel, queue, x.data, out, np.int32(5)):
        raise KeyError
    assert ordered(out) == [6, 7]
    binding = clcoop.bind(kernel, queue, x.data, out, np.int32(5))
    with pytest.raises(clcoop.DeviceError, match="emptied within"), binding:
        out.clear()
    out.clear()
    (interrupted := clcoop.bind(kernel, queue, x.data, out, np.int32(5))).__enter__()
    out.clear()
    del interrupted
    assert len(out) == 0
    with pytest.raises(TypeError), clcoop.bind(kernel, queue, x.data, out):
        pass
