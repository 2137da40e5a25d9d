"""``scan``. Its kernels for all items are in scan.cl."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.axis.launches import scan_columns
from clcoop.algorithms.scan.columns import columns_of, new_in_order
from clcoop.algorithms.scan.program import Combination, checked_choices, whole_program
from clcoop.algorithms.segmented.launches import combine_rows, combine_segments, segments_along
from clcoop.dispatch import outs
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import ArrayInput, Operand, check_fits, given_axis, normal_axis
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.segments import Offsets, check_at_once, given_segments
from clcoop.dispatch.tiling import ordered_passes
from clcoop.expr.operators import Op, default_dtype, loses_meaning
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List


def scan(
    x: ArrayInput | List,
    op: str | Op = "add",
    *,
    exclusive: bool = False,
    axis: int | None = None,
    segments: Offsets | None = None,
    dtype: npt.DTypeLike | None = None,
    out: cla.Array | List | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """Compute prefix sums (cumulative sums), or the running totals of another operator.

    By default it is an inclusive scan, like `np.cumsum`. It does not wait, except that a segmented
    scan in place waits to check its offsets, so that bad ones cannot cost `x` its items.

    Args:
        x: An array or a `List`.
        op: `"add"`, `"mul"`, `"min"`, `"max"` or an `Op`.
        exclusive: If true, each total leaves out its own item, so the first is the identity.
        axis: The axis to scan along. By default, all the items are scanned in C order.
        segments: CSR offsets for a segmented scan, which starts again in each segment. They are
            integers that begin with 0, never decrease, and end with the number of items. If `x` has
            several dimensions, they divide `axis`.
        dtype: The dtype that the items are converted to first. The default is that of `out`, or
            else as for `reduce`.
        out: Where to write the result: any view with the shape of `x`, or without an `axis` a flat
            one. If `x` is a `List`, it may be a `List` too. It may be `x` itself, but may not
            otherwise overlap it.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        `out` if it is given, a `List` for a `List`, and otherwise a device array. Without an `axis`
        that array is 1D. With one it has the shape of `x`, and is in Fortran order if `x` is a
        device array in that order.

    Raises:
        TypeError: `op` does not suit the dtype, or `out` has an unsuitable dtype.
        ValueError: `axis` is out of range, `out` has the wrong shape or overlaps `x` in part, or
            the host can tell that `segments` is invalid.
        DeviceError: The device finds `segments` invalid, or `out` shorter than the list `x`. This
            is deferred: reading the result raises it.

    Example:
        >>> x = np.int32([3, 1, 2, 9])
        >>> clcoop.scan(x).get().tolist()
        [3, 4, 6, 15]
        >>> clcoop.scan(x, exclusive=True).get().tolist()
        [0, 3, 4, 6]
        >>> clcoop.scan(x, segments=[0, 3, 4]).get().tolist()
        [3, 4, 6, 9]
    """
    if out is not None:
        outs.check_out_type(out)
    given: tuple[Any, ...] = x, out
    if segments is not None:
        given += (given_segments(segments, x),)
        if out is x and isinstance(x, List):
            check_at_once(x, given[-1], queue, wait_for := list(wait_for or ()))
    options = op, dtype, bool(exclusive), given_axis(axis)
    return call(_plan, options, ("x", "out", "segments"), given, queue, allocator, wait_for)


def _plan(
    plan: Plan,
    op: str | Op,
    wanted: npt.DTypeLike | None,
    exclusive: bool,
    axis: int | None,
    given: Argument,
    out: Operand | None,
    offsets: Argument = None,
) -> Operand:
    x, dtype, is_in_place = as_operand(given), checked_choices(op, wanted), False
    axes = [*range(len(x.shape))] if axis is None else [normal_axis(axis, x.shape)]
    if out is None:
        dtype = default_dtype(op, x.dtype) if dtype is None else dtype
        out = _new_result(plan, x, dtype, is_flat=axis is None)
    else:
        _check_dtypes(x.dtype, out.dtype, dtype)
        is_in_place = _check_places(x, out, may_be_flat=axis is None)
        if not out.is_list:
            plan.write(out)
    combination = Combination(op, x.dtype, out.dtype, True, exclusive, is_in_place)
    combination.check(plan.target)
    plan.read(x, most=(most := min(x.size, out.size)))
    if out.is_list:
        plan.refill(out, length_of=x)

    if offsets is not None:
        _over_segments(plan, combination, x, axes, out, offsets)
    elif all(length == 1 or each in axes for each, length in enumerate(x.shape)):
        tiled = whole_program(plan.target, combination, x.side, out.side)
        ordered_passes(plan, tiled, most, x, x.length, most, out)
    elif (columns := columns_of(x, axes, out)).lie_along_rows or combination.is_large(plan.target):
        combine_rows(plan, combination, x, axes, out)
    else:
        scan_columns(plan, combination, columns)
    return out


def _new_result(plan: Plan, x: Operand, dtype: DType, is_flat: bool) -> Operand:
    check_fits("the result", x.size, dtype, plan.target.device.max_mem_alloc_size)
    if x.is_list:
        return plan.new_list(dtype, x.size)
    return plan.new_array((x.size,), dtype) if is_flat else new_in_order(plan, x, x.shape, dtype)


def _over_segments(
    plan: Plan,
    combination: Combination,
    x: Operand,
    axes: list[int],
    out: Operand,
    offsets: Argument,
) -> None:
    segments = segments_along(plan, x, axes, offsets)
    if x.is_list:
        segments = segments._replace(size=min(x.size, out.size))
    if segments.offsets and out.array is not None:
        outs.refuse_overlap(segments.offsets, out)
        is_checked = isinstance(segments.offsets.given, np.ndarray) and len(x.shape) == 1
        # Or x could no longer be read.
        plan.checks_at_once = combination.is_in_place and not is_checked
    combine_segments(plan, combination, columns_of(x, axes, out), segments)


def _check_dtypes(x: DType, out: DType, wanted: DType | None) -> None:
    if wanted is not None and wanted != out:
        raise TypeError(
            f"out has dtype {dtypes.describe(out)}, and dtype is {dtypes.describe(wanted)}"
        )
    if wanted is None and loses_meaning(x, out):
        raise TypeError(
            f"x has dtype {dtypes.describe(x)}, and out {dtypes.describe(out)}: pass dtype= as well"
            " if the items are to be cut down to that"
        )


def _check_places(x: Operand, out: Operand, may_be_flat: bool) -> bool:
    """Refuse an `out` that does not suit `x`, and return whether the scan is in place."""
    outs.check_writable(x, out)
    if x.is_list and len(out.shape) != 1:
        raise ValueError(f"out must have one dimension, as a List has, not {len(out.shape)}")
    shapes = dict.fromkeys([x.shape, (x.size,) if may_be_flat else x.shape])
    if not x.is_list and out.shape not in shapes:
        raise ValueError(f"out must have shape {' or '.join(map(str, shapes))}, not {out.shape}")
    return outs.is_in_place(x, out, "scan")
