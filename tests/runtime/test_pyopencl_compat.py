"""What clcoop relies on in PyOpenCL, beyond its manual. A new version may break any of these."""

import ast
import struct
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools
import pytest
from helpers import zeros

import clcoop
from clcoop.runtime import pyopencl_compat

pytestmark = pytest.mark.host
SOURCE = """kernel void put(global long *x, global long *none, local int *unused, long2 pair) {
    *x = none ? -1 : pair.x + pair.y + EXTRA;
}"""


def test_a_build_gives_its_log_and_its_failure(queue):
    _, log, failure = pyopencl_compat.build_program(queue.context, queue.device, SOURCE, [])
    assert failure.code == cl.status_code.BUILD_PROGRAM_FAILURE
    assert "EXTRA" in log


def test_the_setters_take_flat_tuples(queue):
    options = ["-DEXTRA=100", "-cl-kernel-arg-info"]
    program, _, failure = pyopencl_compat.build_program(
        queue.context, queue.device, SOURCE, options
    )
    assert failure is None
    kernel, x = cl.Kernel(program, "put"), zeros(queue, 1, np.int64)
    assert kernel.get_arg_info(3, cl.kernel_arg_info.NAME) == "pair"
    setters = pyopencl_compat.setters_of(kernel)
    setters.objects((2, cl.LocalMemory(4), 0, x.data, 1, None))
    setters.packed((3, struct.pack("=2q", 2**40, 1)))
    cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,))
    assert x.get() == 2**40 + 101


def test_an_array_is_its_attributes(queue):
    usual = cla.Array(queue, (2, 3), np.int32, order="F")
    attributes = pyopencl_compat.array_attributes(queue.context, (2, 3), usual.dtype, (4, 8))
    assert (attributes["_flags"].f_contiguous, attributes["_flags"].c_contiguous) == (True, False)
    own = {"queue": queue, "base_data": usual.base_data, "_flags": usual.flags}
    assert attributes | own == vars(usual)


def test_zeros_like_is_noticed(queue):
    noticed = []

    class Watching(pyopencl_compat.FillableArray):
        def _was_replaced(self):
            noticed.append(self.size)

    assert cla.zeros_like(Watching(queue, 3, np.int32)).get().tolist() == [0, 0, 0]
    assert noticed == [3]


def test_views_share_their_class_and_their_memorys_attributes(queue):
    class Own(cla.Array):
        pass

    for allocator in (None, cl.tools.MemoryPool(cl.tools.ImmediateAllocator(queue))):
        x = Own(queue, (4, 4), np.int32, allocator=allocator)
        x.base_data.note = "kept"
        for view in (x[1:], x.T, x.reshape(16), x.ravel(), x.view(np.uint8), x.with_queue(None)):
            assert (type(view), view.base_data.note, view.allocator) == (Own, "kept", allocator)
        assert x.copy().allocator is allocator


def test_no_other_module_uses_a_private_name():
    owners = (cl, cl.Kernel, cl.Program, cl.CommandQueue, cla, cla.Array, cl.tools.MemoryPool)
    private = {
        name for owner in owners for name in dir(owner) if name[0] == "_" and name[-1] != "_"
    }
    users = set()
    for file in Path(clcoop.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            is_foreign = isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self"
            is_option = isinstance(node, ast.keyword) and (node.arg or "").startswith("_")
            if is_option or (is_foreign and node.attr in private):
                users.add(file.name)
    assert users == {"pyopencl_compat.py"}
