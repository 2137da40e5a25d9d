"""What a launch accepts, and what it refuses before anything runs."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools
import pytest
from helpers import build_file, upload, zeros
from pyopencl import cltypes

import clcoop

pytestmark = pytest.mark.host
PAIR = np.dtype([("key", np.int32), ("weight", np.float32)])
both_scales = pytest.mark.parametrize("name", ["scale", "scale_typedef"])


@pytest.fixture(scope="module")
def program(queue):
    return build_file(queue, "arguments.cl")


@both_scales
@pytest.mark.parametrize(
    "factor", [2, 2.0, np.float64(2), np.float32(2), np.int8(2), np.array(2.0)]
)
def test_any_real_number_is_a_float(queue, program, name, factor):
    out = zeros(queue, 3, np.float32)
    getattr(program, name)(queue, (3,), None, upload(queue, np.float32([1, 2, 3])), factor, out)
    assert out.get().tolist() == [2, 4, 6]


@both_scales
@pytest.mark.parametrize("dtype", [np.float64, np.int32, np.float16, ">f4", PAIR])
def test_a_wrong_dtype_names_the_argument(queue, program, name, dtype):
    kernel, right = getattr(program, name), zeros(queue, 3, np.float32)
    kernel(queue, (3,), None, right, 2, right)
    with pytest.raises(TypeError, match=f"argument 'in' of kernel '{name}'"):
        kernel(queue, (3,), None, zeros(queue, 3, dtype), 2, right)


@both_scales
@pytest.mark.parametrize(
    ("factor", "error"), [("2", TypeError), (None, TypeError), (2j, TypeError), (1e300, ValueError)]
)
def test_bad_floats(queue, program, name, factor, error):
    x = zeros(queue, 3, np.float32)
    getattr(program, name)(queue, (3,), None, x, 2, x)
    with pytest.raises(error, match="argument 'factor'"):
        getattr(program, name)(queue, (3,), None, x, factor, x)


def test_integers_keep_their_values(queue, program):
    out = zeros(queue, 5, np.int64)
    for _ in range(2):  # the second launch takes the quick route
        program.numbers(queue, 1, None, -128, 2**32 - 1, -(2**63), np.int8(7), np.True_, out)
        assert out.get().tolist() == [-128, 2**32 - 1, -(2**63), 7, 1]


@pytest.mark.parametrize(
    ("position", "value", "error"),
    [
        (0, 128, ValueError),
        (1, -1, ValueError),
        (1, np.int64(2**32), ValueError),
        (2, 2**63, ValueError),
        (2, 1.0, TypeError),
        (4, 256, ValueError),
    ],
)
def test_integers_that_would_change_are_refused(queue, program, position, value, error):
    values, out = [0] * 5, zeros(queue, 5, np.int64)
    program.numbers(queue, 1, None, *values, out)
    values[position] = value
    with pytest.raises(error, match=f"argument '{'abcde'[position]}'"):
        program.numbers(queue, 1, None, *values, out)


def test_vectors_and_structs_by_value(queue, program):
    out, pair = zeros(queue, 4), np.array((8, 9.0), PAIR)
    program.compounds(queue, 1, None, (1, 2, 3), cltypes.make_short4(4, 5, 6, 7), pair, out)
    assert out.get().tolist() == [3, 7, 8, 9]
    good = [cltypes.make_int3(1, 2, 3), [4, 5, 6, 7], pair[()]]
    program.compounds(queue, 1, None, *good, out)
    assert out.get().tolist() == [3, 7, 8, 9]
    for position, bad in [
        (0, 1),
        (0, (1, 2)),
        (0, (1, 2, 3, 4)),
        (1, (1, 2, 3)),
        (1, cltypes.make_int2(1, 2)),
        (2, 5),
    ]:
        with pytest.raises(TypeError, match=f"argument '{'abc'[position]}'"):
            program.compounds(queue, 1, None, *good[:position], bad, *good[position + 1 :], out)


def test_void_vector_and_bool_pointers(queue, program):
    out, shorts, flags = zeros(queue, 1), np.int16([0, 10, 0, 0]), np.array([False, True])
    program.pointers(queue, 1, None, None, shorts, flags, out)
    assert out.get()[0] == 12
    program.pointers(queue, 1, None, np.zeros(1), shorts.view(cltypes.short4), flags, out)
    assert out.get()[0] == 11
    with pytest.raises(TypeError, match=r"argument 'quads'.*short4"):
        program.pointers(queue, 1, None, None, shorts.view(np.uint16), flags, out)


@pytest.mark.parametrize(
    ("dtype", "text"),
    [
        ([("weight", "f4"), ("key", "i4")], "field weight"),
        ([("key", "u4"), ("weight", "f4")], "field key"),
        ([("key", "i4"), ("weight", "i4")], "field weight"),
        ([("key", "i4"), ("weight", "f8")], "8 bytes on the device and the dtype 12"),
        (np.dtype([("key", "i2"), ("weight", "f4")], align=True), "field key"),
        ([("key", "i4"), ("mass", "f4")], "no member named 'mass'"),
        ([("key", "i4"), ("a = 1; b", "f4")], "not a name that C allows"),
        ("i8", "struct"),
        (cltypes.int2, "fields differ"),
    ],
)
def test_a_struct_must_match_field_by_field(queue, program, dtype, text):
    with pytest.raises(TypeError, match=f"argument 'out'.*{text}"):
        program.pairs(queue, 1, None, np.zeros(1, PAIR), clcoop.List(queue, dtype, 1))


def test_padding_cannot_hide_a_difference(queue, program):
    fields = [("key", "i8"), ("first", "i4")]
    program.triples(queue, 1, None, np.zeros(1, [*fields, ("second", "i4")]), None)
    for last, text in [([], "lacks the field 'second'"), ([("second", "?")], "field second")]:
        with pytest.raises(TypeError, match=text):
            program.triples(queue, 1, None, np.zeros(1, np.dtype(fields + last, align=True)), None)


def test_vectors_of_three_take_four_slots(queue, program):
    program.triples(queue, 1, None, None, zeros(queue, (5, 4), np.float32))
    for shape, dtype in [((4, 3), np.float32), (12, np.float32), (6, cltypes.float2)]:
        with pytest.raises(TypeError, match="argument 'points'"):
            program.triples(queue, 1, None, None, zeros(queue, shape, dtype))


def test_struct_padding(queue, program):
    fields = [("tag", np.int8), ("key", np.int32)]
    with pytest.raises(TypeError, match="padding"):
        program.tags(queue, 2, None, zeros(queue, 2, fields))
    items = upload(queue, np.array([(3, 0), (-4, 0)], np.dtype(fields, align=True)))
    program.tags(queue, 2, None, items)
    assert items.get()["key"].tolist() == [3, -4]


@pytest.mark.parametrize("dtype", [np.int32, np.float64, cltypes.float2])
def test_a_list_must_hold_exactly_the_kernels_type(queue, program, dtype):
    with pytest.raises(TypeError, match=r"COOP_LIST\(scalar, out\).*needs float32"):
        program.reals(queue, 1, None, clcoop.List(queue, dtype, 1))


def test_arguments_of_the_wrong_kind_or_number(queue, program):
    x = zeros(queue, 4, np.float32)
    with pytest.raises(TypeError, match=r"pass a clcoop\.List"):
        program.reals(queue, 1, None, x)
    with pytest.raises(TypeError, match="got List"):
        program.increment(queue, 1, None, clcoop.List(queue, np.int32, 1))
    with pytest.raises(TypeError, match="argument 'factor'"):
        program.scale(queue, 1, None, x, x, x)
    with pytest.raises(
        TypeError, match=r"reals\(COOP_LIST\(scalar, out\)\) takes 1 argument, not 2"
    ):
        program.reals(queue, 1, None, x, x)
    with pytest.raises(TypeError, match="wait_for"):
        program.scale(queue, 1, None, x, 1, x, wait_for=[x])
    with pytest.raises(TypeError, match="CommandQueue"):
        program.scale((1,), None, x, 1, x)


def test_numpy_arrays_are_uploaded_unless_writes_would_be_lost(queue, program):
    out = zeros(queue, 5)
    program.copy(queue, 5, None, np.arange(10, dtype=np.int32)[::-2], out)
    assert out.get().tolist() == [9, 7, 5, 3, 1]
    with pytest.raises(TypeError, match="writes would be lost"):
        program.increment(queue, 5, None, np.zeros(5, np.int32))


@pytest.mark.parametrize("memory", ["plain", "pool", "sub-buffer"])
def test_aligned_views_are_honoured(queue, program, memory):
    step = queue.device.mem_base_addr_align // 8 // 4
    allocators = {
        "plain": None,
        "pool": pyopencl.tools.MemoryPool(pyopencl.tools.ImmediateAllocator(queue)),
        "sub-buffer": lambda size: whole.get_sub_region(4 * step, size),
    }
    whole = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 16 * step)
    x = cla.to_device(queue, np.zeros(3 * step, np.int32), allocator=allocators[memory])
    program.increment(queue, step, None, x[step : 2 * step])
    assert x.get().tolist() == [0] * step + [1] * step + [0] * step


def test_strided_views_are_refused(queue, program):
    x = upload(queue, np.arange(12, dtype=np.int32))
    for view, text in [
        (x[::2], "strided"),
        (x[::-1], "strided"),
        (x.reshape(3, 4)[:, :2], "strided"),
    ]:
        with pytest.raises(ValueError, match=f"argument 'x'.*{text}"):
            program.increment(queue, 1, None, view)
    assert x.get().tolist() == list(range(12))


def test_things_from_another_context_are_refused(queue, program):
    context = cl.Context([queue.device])
    foreign = cl.CommandQueue(context)
    x = zeros(foreign, 1)
    for launch in (
        lambda: program.increment(queue, 1, None, x),
        lambda: program.increment(queue, 1, None, x.data),
        lambda: program.increment(foreign, 1, None, x),
        lambda: program.reals(queue, 1, None, clcoop.List(foreign, np.float32, 1)),
    ):
        with pytest.raises(ValueError, match="another OpenCL context"):
            launch()


def test_local_memory_and_required_sizes(queue, program):
    x = upload(queue, np.arange(8, dtype=np.int32))
    program.reverse(queue, 8, None, x, cl.LocalMemory(16))
    assert x.get().tolist() == [3, 2, 1, 0, 7, 6, 5, 4]
    with pytest.raises(ValueError, match=r"requires local_size \(4, 1, 1\)"):
        program.reverse(queue, 8, 8, x, cl.LocalMemory(16))
    with pytest.raises(ValueError, match="bytes of local memory"):
        program.reverse(queue, 8, 4, x, cl.LocalMemory(2**30))
    with pytest.raises(TypeError, match="LocalMemory"):
        program.reverse(queue, 8, 4, x, 16)


@pytest.mark.parametrize(
    ("global_size", "local_size", "error", "text"),
    [
        ((10,), (4,), ValueError, "not a multiple"),
        ((4, 4), (4,), ValueError, "differ in dimensions"),
        ((4,), (0,), ValueError, "does not suit"),
        ((2**20,), (2**20,), ValueError, "does not suit"),
        ((-1,), None, ValueError, "must be from 0"),
        ((2**40, 2**40), None, ValueError, "must be from 0"),
        ((), None, ValueError, "1 to 3 dimensions"),
        ((1, 1, 1, 1), None, ValueError, "1 to 3 dimensions"),
        ((2.5,), None, TypeError, "global_size must be an integer"),
        (None, None, TypeError, "global_size must be an integer"),
    ],
)
def test_bad_sizes(queue, program, global_size, local_size, error, text):
    with pytest.raises(error, match=text):
        program.increment(queue, global_size, local_size, zeros(queue, 16))


def test_sizes_may_be_any_sequence_of_integers(queue, program):
    x = zeros(queue, 4)
    for size in (4, np.int64(4), [4], (np.uint8(4),), np.array([4])):
        program.increment(queue, size, size, x)
    assert x.get().tolist() == [5] * 4


def test_a_stage_too_large_for_the_device_is_refused(queue):
    source = """#include <clcoop/list.h>
    kernel void f(COOP_LIST(int, out)) {
        COOP_STAGE_DECLARE(int, out, 1 << 22);
        coop_stage_push(out, get_global_id(0));
        coop_stage_flush(out);
    }"""
    out = clcoop.List(queue, np.int32, 4)
    with pytest.raises((ValueError, clcoop.BuildError), match=r"local memory|shared data"):
        clcoop.build(queue, source).f(queue, 4, 4, out)
    assert len(out) == 0


@pytest.mark.parametrize("allocator", [5, bytearray])
def test_an_allocator_must_give_buffers(queue, allocator):
    with pytest.raises(TypeError, match="allocator must"):
        clcoop.List(queue, np.int32, 10, allocator=allocator)
