"""``scan``. Its kernels are in scan.cl."""

from collections.abc import Iterable
from typing import Any

import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.scan.program import checked_choices, combining_program
from clcoop.dispatch import outs
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import ArrayInput, Operand, check_fits
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.tiling import ordered_passes
from clcoop.expr.operators import Op, default_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List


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
    """The running totals of `x`, in C order, as a rule without waiting.

    `op` is "add", "mul", "min", "max" or an `Op`. If `exclusive`, each total leaves out its own
    item, and the first is the identity. Items are converted to `dtype` first, which by default is
    that of `out`, or else NumPy's choice. `out` may be `x`, but may not otherwise overlap it.

    Returns `out` if given, else a 1D Array for an array, and a List of the same length for a List.
    """
    if out is not None:
        outs.check_out_type(out)
    return call(
        _plan, (op, dtype, bool(exclusive)), ("x", "out"), (x, out), queue, allocator, wait_for
    )


def _plan(
    plan: Plan,
    op: str | Op,
    wanted: npt.DTypeLike | None,
    exclusive: bool,
    given: Argument,
    out: Operand | None,
) -> Operand:
    x, dtype, is_in_place = as_operand(given), checked_choices(op, wanted), False
    if out is None:
        dtype = default_dtype(op, x.dtype) if dtype is None else dtype
        check_fits("the result", x.size, dtype, plan.target.device.max_mem_alloc_size)
        out = plan.new_list(dtype, x.size) if x.is_list else plan.new_array((x.size,), dtype)
    else:
        _check_dtypes(x.dtype, out.dtype, dtype)
        is_in_place = _check_places(x, out)
        if not out.is_list:
            plan.write(out)
    mode = {"IS_EXCLUSIVE": exclusive, "IS_IN_PLACE": is_in_place}
    tiled = combining_program(plan.target, op, x.side, out.side, **mode)
    most = min(x.size, out.size)
    plan.read(x, most=most)
    if out.is_list:
        plan.refill(out, length_of=x)
    ordered_passes(plan, tiled, most, x, x.length, most, out)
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
    outs.check_writable(x, out)
    if x.is_list and len(out.shape) != 1:
        raise ValueError(f"out must have one dimension, as a List has, not {len(out.shape)}")
    if not x.is_list and out.shape not in (x.shape, (x.size,)):
        shapes = " or ".join(map(str, dict.fromkeys([x.shape, (x.size,)])))
        raise ValueError(f"out must have shape {shapes}, not {out.shape}")
    return outs.is_in_place(x, out, "scan")
