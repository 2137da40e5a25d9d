"""``scan``. Its kernels are in scan.cl and the files that job.cl names."""

from collections.abc import Iterable
from typing import Any

import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.call import Call
from clcoop.algorithms.combining import ScanMode, as_dtype, combining_program
from clcoop.algorithms.operands import ArrayInput, Operand, check_fits, choose_queue
from clcoop.algorithms.programs import Side, Tiled
from clcoop.expr.operators import Op, check_op, default_dtype
from clcoop.runtime import dtypes, strides
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory import Allocator, Memory
from clcoop.structures.list import List


def scan(
    x: ArrayInput | List,
    op: str | Op = "add",
    *,
    exclusive: bool = False,
    dtype: npt.DTypeLike | None = None,
    out: cla.Array | List | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """The running totals of `x`, in C order, without waiting.

    `op` is "add", "mul", "min", "max" or an `Op`. If `exclusive`, each total leaves out its own
    item, and the first is the identity. Items are converted to `dtype` first, which by default is
    that of `out`, or else NumPy's choice. `out` may be `x`, but may not otherwise overlap it.

    Returns `out` if given, else a 1D Array for an array, and a List of the same length for a List.
    """
    check_op(op)
    if out is not None and not isinstance(out, cla.Array | List):
        raise TypeError(f"out must be a pyopencl.array.Array, not {type(out).__name__}")
    call = Call(choose_queue(queue, x, out), allocator, wait_for)
    source = call.operand("x", x)
    target = None if out is None else call.operand("out", out)
    result_dtype = _result_dtype(op, source, target, None if dtype is None else as_dtype(dtype))
    if target is None:
        check_fits("the result", source.size, result_dtype, call.workspace)
        layout, is_in_place = strides.dense_layout(result_dtype.itemsize), False
    else:
        layout, is_in_place = target.layout, _check_out(source, target)
    tiled = combining_program(
        call.target,
        op,
        Side(source.dtype, source.layout.form),
        Side(result_dtype, layout.form),
        ScanMode(bool(exclusive), is_in_place),
    )

    if target is not None and target.array is not None:
        return _into_array(call, tiled, source, target)
    if source.items is not None:
        items = call.result_list(result_dtype, source.size) if target is None else target.items
        assert items is not None
        return _into_list(call, tiled, source, items, layout)
    data = call.result_memory(source.size * result_dtype.itemsize)
    with call:
        _enqueue(call, tiled, source, None, source.size, data, layout)
        return call.result_array(data, (source.size,), result_dtype, call.verdict(source))


def _result_dtype(op: str | Op, x: Operand, out: Operand | None, wanted: DType | None) -> DType:
    if out is None:
        return default_dtype(op, x.dtype) if wanted is None else wanted
    if wanted is not None and wanted != out.dtype:
        raise TypeError(
            f"out has dtype {dtypes.describe(out.dtype)}, and dtype is {dtypes.describe(wanted)}"
        )
    if wanted is None and out.dtype != x.dtype:
        given, result = dtypes.builtin_of(x.dtype), dtypes.builtin_of(out.dtype)
        drops_fractions = given and result and given.scalar.kind == "f" != result.scalar.kind
        if drops_fractions or out.dtype.kind == "b":
            raise TypeError(
                f"x has dtype {dtypes.describe(x.dtype)}, and out {dtypes.describe(out.dtype)}:"
                " pass dtype= as well if the items are to be cut down to that"
            )
    return out.dtype


def _check_out(x: Operand, out: Operand) -> bool:
    """Refuse an `out` that does not suit `x`, and return whether the scan is in place."""
    if out.array is None:
        if x.items is None:
            raise TypeError("out may be a List only if x is one: pass an Array")
        return out.items is x.items
    if strides.may_repeat_places(out.array):
        raise ValueError(f"out has strides {out.array.strides}, so its items overlap one another")
    if x.array is None:
        if out.array.ndim != 1:
            raise ValueError(f"out must have one dimension, as a List has, not {out.array.ndim}")
    elif out.array.shape not in (x.array.shape, (x.size,)):
        shapes = " or ".join(map(str, dict.fromkeys([x.array.shape, (x.size,)])))
        raise ValueError(f"out must have shape {shapes}, not {out.array.shape}")
    items = x.whole_array()
    if not strides.may_overlap(items, out.array):
        return False
    if not strides.same_places(items, out.array):
        raise ValueError(
            "out overlaps x without being the same view, so items would be overwritten before they"
            " are read: scan in place, or into other memory"
        )
    return True


def _enqueue(
    call: Call,
    tiled: Tiled,
    x: Operand,
    state: Memory,
    most: int,
    out: Memory,
    layout: strides.Layout,
) -> None:
    call.ordered_passes(tiled, most, (x.memory, x.layout.words, state, most, out, layout.words))


def _into_array(call: Call, tiled: Tiled, x: Operand, out: Operand) -> cla.Array:
    assert out.array is not None
    most = min(x.size, out.size)
    with call:
        _enqueue(call, tiled, x, x.state, most, out.memory, out.layout)
        return call.judged(out.array, call.verdict(x, most=most))


def _into_list(call: Call, tiled: Tiled, x: Operand, out: List, layout: strides.Layout) -> List:
    assert x.items is not None
    with call:
        state = x.state
        call.restart(out)
        _enqueue(call, tiled, x, state, min(x.size, out._capacity), out._items, layout)
        call.pass_on(x.items, state, out, copies_length=True)
    return out
