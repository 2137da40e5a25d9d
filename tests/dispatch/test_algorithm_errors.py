"""What select, scan and reduce refuse, and how they say it."""

import dataclasses

import numpy as np
import pyopencl as cl
import pytest
from helpers import AFFINE, made_up, same, upload, zeros
from pyopencl import cltypes

import clcoop
from clcoop import Op, reduce, scan, select
from clcoop.dispatch.workspace import workspace_of

pytestmark = [pytest.mark.host, pytest.mark.large]


def elsewhere(x):
    context = cl.Context([x.queue.device])
    return upload(cl.CommandQueue(context), x.get())


# Each takes x, the int32 0 to 9.
TYPE_ERRORS = {
    "x must be a pyopencl.array.Array, a NumPy array": lambda x: scan([1, 2]),
    "passed as queue=": lambda x: reduce(x.queue, x),
    r"pass its array\(\)": lambda x: select(x, "y[i]", args={"y": clcoop.List(x.queue, "i4", 1)}),
    "not MaskedArray": lambda x: reduce(np.ma.array([1, 2], mask=[0, 1])),
    "no type for datetime64": lambda x: scan(np.zeros(2, "M8[s]")),
    "no type for object": lambda x: select(np.zeros(2, [("a", object)]), "true"),
    "no type for >i4": lambda x: scan(x.view(">i4")),
    "'a b' is not a name": lambda x: select(np.zeros(2, [("a b", "i4")]), "true"),
    "'local' is not a name": lambda x: select(x.view([("local", "i4")]), "true"),
    "overlaps another": lambda x: select(
        x.view({"names": ["a", "b"], "formats": ["i4", "f4"], "offsets": [0, 0]}), "true"
    ),
    "op must be 'add', .* not ufunc": lambda x: scan(x, np.add),
    "op must be .* not list": lambda x: reduce(x, ["add"]),
    "'add' is not defined for {m: uint32": lambda x: reduce(x.view(AFFINE)),
    "'max' is not defined for complex64": lambda x: scan(x.view(np.complex64), "max"),
    "dtype must be a NumPy dtype": lambda x: scan(x, dtype="number"),
    "the result has dtype <U2": lambda x: reduce(x, dtype="U2"),
    "cannot become cltypes.int2": lambda x: scan(x, dtype=cltypes.int2),
    "cannot become float32": lambda x: scan(x.view(np.complex64), dtype=np.float32),
    "out must be a pyopencl.array.Array": lambda x: scan(x, out=np.zeros(10)),
    "out has dtype int32, and dtype is int64": lambda x: scan(x, dtype=np.int64, out=x),
    "pass dtype= as well": lambda x: scan(np.zeros(10), out=x),
    "out may be a List only if x is": lambda x: scan(x, out=clcoop.List(x.queue, "i4", 10)),
    "out must be a clcoop.List": lambda x: select(x, "true", out=x),
    "List of int64, not of int32": lambda x: select(
        x, "true", indices=True, out=clcoop.List(x.queue, "i4", 10)
    ),
    "keep must be an OpenCL C expression": lambda x: select(x, [True] * 10),
    "mask of bools or integers": lambda x: select(x, np.zeros(10, np.float32)),
    "args must be a dict": lambda x: select(x, "x > t", args=[3]),
    r"args\['t'\] must be a number": lambda x: select(x, "x > t", args={"t": "1; }"}),
    "cannot index": lambda x: select(x, "y[i]", args={"y": np.zeros(10, np.float16)}),
    "queue must be a pyopencl.CommandQueue": lambda x: reduce(x, queue=x.context),
    "allocator must be callable": lambda x: scan(x, allocator=3),
    "allocator must give a buffer": lambda x: scan(x, allocator=bytes),
    "wait_for must be a list": lambda x: reduce(x, wait_for=[3]),
    "expression of an Op must be a str": lambda x: Op(max, 0),
    "identity must be a number": lambda x: Op("a + b", None),
}
VALUE_ERRORS = {
    "op must be .* not 'sum'": lambda x: reduce(x, "sum"),
    "x is empty, so it has no min": lambda x: reduce(x[:0], "min"),
    "-1 does not fit uint32": lambda x: reduce(x.view(np.uint32), Op("min(a, b)", -1)),
    "inf does not fit int32": lambda x: reduce(x, Op("min(a, b)", np.inf)),
    "0.5 does not fit int32": lambda x: reduce(x, Op("a + b", 0.5)),
    "does not fit float32": lambda x: reduce(x.view(np.float32), Op("fmin(a, b)", 1e300)),
    "needs 2 values where it has 3": lambda x: reduce(x.view(AFFINE), Op("a", (1, 2, 3))),
    "needs one int32": lambda x: reduce(x, Op("a", (1, 2))),
    r"out must have shape \(10,\), not \(9,\)": lambda x: scan(x, out=zeros(x.queue, 9)),
    "items overlap one another": lambda x: scan(x, out=made_up(zeros(x.queue, 1), (10,), (0,))),
    r"keep has shape \(9,\)": lambda x: select(x, np.ones(9, bool)),
    r"keep has shape \(2, 5\), and x has shape \(5, 2\)": lambda x: select(
        x.reshape(5, 2), np.ones((2, 5), bool)
    ),
    "keep is blank": lambda x: select(x, " "),
    "chains comparisons": lambda x: select(x, "2 < x + (1 << 2) <= 5"),
    "writes && for 'and'": lambda x: select(x, "x > 1 and x < 8"),
    r"write w\[i\] for an item": lambda x: select(x, "w > 0", args={"w": x}),
    "'~.x > 1.' applies ~": lambda x: select(x, "~(x > 1)"),
    "'~m.i.' applies ~": lambda x: select(x, "~m[i]", args={"m": np.ones(10, bool)}),
    "args are for an expression": lambda x: select(x, np.ones(10, bool), args={"t": 1}),
    "'x' must be a C name other than": lambda x: select(x, "x", args={"x": 1}),
    "'t = 1; int u' must be a C name": lambda x: select(x, "x", args={"t = 1; int u": 1}),
    r"'y\(' must be a C name": lambda x: select(x, "x", args={"y(": x}),
    "has 9 items, and keep reads it at 10": lambda x: select(x, "y[ i ]", args={"y": x[1:]}),
    "has 8 items, and keep reads it": lambda x: select(x, "y[(int)i]", args={"y": x[2:]}),
    "does not fit int64": lambda x: select(x, "x < t", args={"t": 2**63}),
    "not contiguous": lambda x: select(x, "y[0]", args={"y": x[::2]}),
    "is -1, which does not fit uint64": lambda x: select(x.view("u8"), "x / t", args={"t": -1}),
    "is 1e.300, which does not fit": lambda x: select(x.view("f4"), "x > t", args={"t": 1e300}),
    "to 44, which is outside its buffer": lambda x: reduce(made_up(x, (10,), (4,), 4)),
    "from byte -36": lambda x: reduce(made_up(x, (10,), (-4,))),
    r"the most is 2\^40 - 1": lambda x: reduce(made_up(x, (2**40,), (0,))),
    "the result needs .* largest buffer": lambda x: scan(made_up(x, (2**39,), (0,))),
    "take at most 4096": lambda x: reduce(np.zeros(1, [("a", "u1", 4097)]), Op("a", 0)),
    "takes at most 65536": lambda x: select(np.zeros(1, [("a", "u1", 65537)]), "true"),
    "keep belongs to another OpenCL context": lambda x: select(x, elsewhere(x)),
    "out belongs to another OpenCL context": lambda x: scan(x, out=elsewhere(x)),
    "have no queue": lambda x: scan(x.with_queue(None)),
}
BUILD_ERRORS = {
    "keep 'x > t': use of undeclared identifier 't'": lambda x: select(x, "x > t"),
    "no member named 'n' in the struct": lambda x: select(x.view(AFFINE), "x.n"),
    "keep 'x = 3': .*const": lambda x: select(x, "x = 3"),
    "keep 'x > 0': .*(vector|int2)": lambda x: select(x.view(cltypes.int2), "x > 0"),
    r"Op\('a \+', 0\): expected expression": lambda x: scan(x, Op("a +", 0)),
}


@pytest.mark.parametrize(
    ("kind", "message", "call"),
    [
        pytest.param(kind, message, call, id=message)
        for kind, cases in [
            (TypeError, TYPE_ERRORS),
            (ValueError, VALUE_ERRORS),
            (clcoop.BuildError, BUILD_ERRORS),
        ]
        for message, call in cases.items()
    ],
)
def test_refusal(queue, kind, message, call):
    x = upload(queue, np.arange(10, dtype=np.int32))
    with pytest.raises(kind, match=message):
        call(x)
    same(x, np.arange(10, dtype=np.int32))


def test_a_refused_call_leaves_out_as_it_was(queue):
    out = clcoop.List(queue, np.int32, 10)
    out.extend([1, 2])
    with pytest.raises(clcoop.BuildError):
        select(np.arange(10, dtype=np.int32), "x >", out=out)
    assert out.get().tolist() == [1, 2]


def test_a_launch_that_is_interrupted_spoils_out_loudly(queue, monkeypatch):
    x, out = np.arange(10, dtype=np.int32), clcoop.List(queue, np.int32, 10)

    def interrupt(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(cl, "enqueue_nd_range_kernel", interrupt)
        with pytest.raises(KeyboardInterrupt):
            select(x, "x < t", args={"t": 3}, out=out)
    with pytest.raises(clcoop.DeviceError, match="interrupted"):
        reduce(out)
    assert len(select(x, "x < t", args={"t": 3}, out=out)) == 3


def test_idle_memory_is_given_up_when_a_launch_finds_no_room(queue, monkeypatch):
    home = cl.CommandQueue(queue.context, queue.device)
    blocks = workspace_of(home).pool.blocks
    scan(zeros(home, 5000)).get()
    launch = cl.enqueue_nd_range_kernel

    def launch_if_there_is_room(*args):
        if blocks.held_blocks:
            raise cl.MemoryError("no room")
        return launch(*args)

    assert blocks.held_blocks
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", launch_if_there_is_room)
    assert scan(upload(home, np.ones(3, np.int32))).get().tolist() == [1, 2, 3]


def test_valid_c_that_resembles_a_mistake(queue):
    x = np.arange(10, dtype=np.int32)
    keep = "(~x & 1) && x & ~(w[i < 3] + 1) && vload2(0, w).y == *w + 1"
    assert select(x, keep, args={"w": x}).get().tolist() == [4, 6, 8]
    keep = "((x > 1) == (x < 8) && x >> 1 < 3) || x >= 9 ? x <= 9 : x < 0"
    assert select(np.arange(10, dtype=np.int32), keep).get().tolist() == [2, 3, 4, 5, 9]


def test_the_compilers_warnings_are_passed_on(queue):
    with pytest.warns(cl.CompilerWarning, match="keep 'x & 1 == 0': .*precedence"):
        select(np.arange(10, dtype=np.int32), "x & 1 == 0")
    with pytest.warns(cl.CompilerWarning, match="different signs"):
        select(np.arange(10, dtype=np.uint32), "x > t", args={"t": np.int32(-1)})


def test_a_device_without_float64(queue, monkeypatch):
    workspace = workspace_of(queue)
    monkeypatch.setattr(workspace, "target", dataclasses.replace(workspace.target))
    vars(workspace.target)["has_double"] = False
    with pytest.raises(TypeError, match="float64, which this device lacks"):
        reduce(zeros(queue, 3, np.float32), dtype=np.float64)
    assert len(select(np.arange(10, dtype=np.int32), "x < t", args={"t": 2.5})) == 3


@pytest.mark.host
def test_pythons_floor_division_is_not_taken_for_a_comment(queue):
    x = upload(queue, np.arange(10))
    for mistake in (
        lambda: select(x, "i // w == 1", args={"w": 5}),
        lambda: select(x, "x > (w)//2", args={"w": 10}),
        lambda: clcoop.Op("a + b // 2", 0),
        lambda: clcoop.Phase("a[i] = i // n;"),
        lambda: clcoop.Phase("a[i] //= 2;"),
        lambda: clcoop.Loop(queue, ["a[i] = 0;"], until="iteration // n"),
    ):
        with pytest.raises(ValueError, match="begins a comment"):
            mistake()
    assert len(select(x, "/* not x // 2 */ x > 6 // the last three")) == 3
    clcoop.Phase("a[i] = 1; // one")
