"""``scan``. Its kernels are in scan.cl and the files that job.cl names."""

from collections.abc import Iterable
from typing import Any

import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.scan.program import ScanMode, checked_choices, combining_program
from clcoop.dispatch.call import Call
from clcoop.dispatch.deferred import give_verdict, pass_on, verdict_for
from clcoop.dispatch.operands import ArrayInput, Operand, check_fits, dense
from clcoop.dispatch.passes import ordered_passes
from clcoop.dispatch.programs import Tiled
from clcoop.expr.operators import Op, default_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory import strides
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List

_MODES = {(one, other): ScanMode(one, other) for one in (False, True) for other in (False, True)}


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
    if out is not None and not isinstance(out, (cla.Array, List)):
        raise TypeError(f"out must be a pyopencl.array.Array, not {type(out).__name__}")
    call = Call(queue, allocator, wait_for, x, out)
    source = call.operand("x", x)
    wanted = checked_choices(op, dtype)
    if out is None:
        result_dtype = default_dtype(op, source.dtype) if wanted is None else wanted
        tiled = combining_program(
            call.target, op, source.side, dense(result_dtype)[1], _MODES[bool(exclusive), False]
        )
        check_fits("the result", source.size, result_dtype, call.workspace.largest_buffer)
        if source.items is not None:
            return _into_list(call, tiled, source, call.result_list(result_dtype, source.size))
        return _into_new_array(call, tiled, source, result_dtype)

    target = call.operand("out", out)
    _check_dtypes(source.dtype, target.dtype, wanted)
    mode = _MODES[bool(exclusive), _check_places(source, target)]
    tiled = combining_program(call.target, op, source.side, target.side, mode)
    if isinstance(out, List):
        return _into_list(call, tiled, source, out)
    most = min(source.size, target.size)
    with call:
        ordered_passes(call, tiled, most, (*source.reading(), most, *target.reading()[:2]))
        verdict = verdict_for(call, source, most=most)
    give_verdict(call, out, verdict)
    return out


def _check_dtypes(x: DType, out: DType, wanted: DType | None) -> None:
    if wanted is not None and wanted != out:
        raise TypeError(
            f"out has dtype {dtypes.describe(out)}, and dtype is {dtypes.describe(wanted)}"
        )
    if wanted is None and out != x:
        given, result = dtypes.builtin_of(x), dtypes.builtin_of(out)
        drops_fractions = given and result and given.scalar.kind == "f" != result.scalar.kind
        if drops_fractions or out.kind == "b":
            raise TypeError(
                f"x has dtype {dtypes.describe(x)}, and out {dtypes.describe(out)}: pass dtype= as"
                " well if the items are to be cut down to that"
            )


def _check_places(x: Operand, out: Operand) -> bool:
    """Refuse an `out` that does not suit `x`, and return whether the scan is in place."""
    if out.array is None:
        if x.items is None:
            raise TypeError("out may be a List only if x is one: pass an Array")
        return out.items is x.items
    if out.layout.form.rank and strides.may_repeat_places(strides.spread_of(out.array)):
        raise ValueError(f"out has strides {out.array.strides}, so its items overlap one another")
    if x.array is None:
        if out.array.ndim != 1:
            raise ValueError(f"out must have one dimension, as a List has, not {out.array.ndim}")
    elif out.array.shape not in (x.array.shape, (x.size,)):
        shapes = " or ".join(map(str, dict.fromkeys([x.array.shape, (x.size,)])))
        raise ValueError(f"out must have shape {shapes}, not {out.array.shape}")
    items = x.whole_array()
    if items is out.array:
        return True
    if not strides.may_overlap(items, out.array):
        return False
    if not strides.same_places(items, out.array):
        raise ValueError(
            "out overlaps x without being the same view, so items would be overwritten before they"
            " are read: scan in place, or into other memory"
        )
    return True


def _into_new_array(call: Call, tiled: Tiled, x: Operand, dtype: DType) -> cla.Array:
    data = call.result_memory(x.size * dtype.itemsize)
    with call:
        ordered_passes(call, tiled, x.size, (*x.reading(), x.size, data, strides.AT_START))
        return call.result_array(data, (x.size,), dtype, verdict_for(call, x))


def _into_list(call: Call, tiled: Tiled, x: Operand, out: List) -> List:
    assert x.items is not None
    most = min(x.size, out._capacity)
    with call:
        items, view, state = x.reading()
        call.restart(out)
        ordered_passes(call, tiled, most, (items, view, state, most, out._items, strides.AT_START))
        pass_on(call, x.items, state, out, copies_length=True)
    return out
