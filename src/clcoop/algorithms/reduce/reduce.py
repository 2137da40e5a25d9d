"""``reduce``, ``argmin`` and ``argmax``. The kernels for all items are in reduce.cl."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy.typing as npt
import pyopencl as cl

from clcoop.algorithms.parts.reduce import Reduction
from clcoop.algorithms.reduce.totals import Request, plan_totals
from clcoop.algorithms.scan.program import Combination, checked_choices, finding_extreme
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import ArrayInput, Operand, given_axes, given_axis
from clcoop.dispatch.parts import Parts, checked_partition
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.segments import Offsets, given_segments
from clcoop.expr.c_types import check_dtype
from clcoop.expr.operators import Op, default_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List

_LABELS = "x", "segments"


def reduce(
    x: ArrayInput | List,
    op: str | Op = "add",
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    segments: Offsets | None = None,
    dtype: npt.DTypeLike | None = None,
    partition: Parts | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """Compute a sum, product, minimum, maximum or custom reduction, along axes or by segments.

    It does not wait, unless it is given a `partition`. As in NumPy, integers wrap around, and
    `"min"` and `"max"` propagate NaN.

    Args:
        x: An array or a `List`.
        op: `"add"`, `"mul"`, `"min"`, `"max"` or an `Op`.
        axis: An axis or a tuple of axes, whose items are taken together in C order. By default, all
            the items are reduced.
        keepdims: If true, each reduced axis stays in the result, with length 1.
        segments: CSR offsets for a segmented reduction, which gives one total for each segment.
            They are integers that begin with 0, never decrease, and end with the number of items.
            If `x` has several dimensions, they divide `axis`. An empty segment gives the identity,
            also for `"min"` and `"max"`.
        dtype: The dtype that the items are converted to first. By default, as in NumPy, `"add"` and
            `"mul"` widen integers and bools to 64 bits, also in each lane of a vector. Otherwise
            the items keep their dtype.
        partition: A `Partition`, to reduce over MPI. Every rank makes the call with its own part,
            waits, and gets the total of all parts with the same bits. A result that keeps an axis
            that is split among the ranks is itself a part.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        A device array with the shape that NumPy would give, which is `()` for the total of all
        items. It is in Fortran order if `x` is a device array in that order. If `segments` is a
        `List`, the result is one too.

    Raises:
        TypeError: `op` does not suit the dtype, or the items cannot be converted to `dtype`.
        ValueError: `axis` is out of range, there are no items for `"min"` or `"max"`, or the host
            can tell that `segments` is invalid.
        DeviceError: The device finds `segments` invalid, or a list is empty for `"min"` or `"max"`.
            This is deferred: reading the result raises it.

    Example:
        >>> x = np.int32([3, 1, 2, 9])
        >>> clcoop.reduce(x).get().item()
        15
        >>> clcoop.reduce(x.reshape(2, 2), "max", axis=0).get().tolist()
        [3, 9]
        >>> clcoop.reduce(x, segments=[0, 3, 3, 4]).get().tolist()
        [6, 0, 9]
    """
    if partition is not None:
        return Reduction(reduce, checked_partition(partition), x, op, queue).run(
            bool(keepdims), allocator, axis=axis, segments=segments, dtype=dtype, wait_for=wait_for
        )
    if axis is not None:
        axis = given_axes(axis)
    given = (x,) if segments is None else (x, given_segments(segments, x))
    return call(
        _plan, (op, dtype, axis, bool(keepdims)), _LABELS, given, queue, allocator, wait_for
    )


def argmax(
    x: ArrayInput | List,
    *,
    axis: int | None = None,
    keepdims: bool = False,
    segments: Offsets | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """Find the index of the maximum, as `np.argmax` does, without waiting.

    If several items are equally extreme, it finds the first. If there is a NaN, it finds the first
    NaN.

    Args:
        x: An array or a `List` of real numbers or bools.
        axis: The axis to search along. By default, the index counts all the items in C order.
        keepdims: If true, each reduced axis stays in the result, with length 1.
        segments: CSR offsets, as for `reduce`, to search each segment. The indices then count from
            the start of the axis, not from that of each segment. An empty segment gives -1.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        The int64 indices, as a device array with the shape that `reduce` gives, or as a `List` if
        `segments` is one.

    Raises:
        TypeError: `x` holds neither real numbers nor bools.
        ValueError: `axis` is out of range, there are no items, or the host can tell that `segments`
            is invalid.
        DeviceError: A list is empty, or the device finds `segments` invalid. This is deferred:
            reading the result raises it.

    Example:
        >>> x = np.int32([3, 5, 5, 2])
        >>> clcoop.argmax(x).get().item()
        1
        >>> clcoop.argmax(x, segments=[0, 3, 3, 4]).get().tolist()
        [1, -1, 3]
    """
    options, given = (True, given_axis(axis), bool(keepdims)), (x, given_segments(segments, x))
    return call(_plan_extreme, options, _LABELS, given, queue, allocator, wait_for)


def argmin(
    x: ArrayInput | List,
    *,
    axis: int | None = None,
    keepdims: bool = False,
    segments: Offsets | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """Find the index of the minimum, as `np.argmin` does, without waiting.

    If several items are equally extreme, it finds the first. If there is a NaN, it finds the first
    NaN.

    Args:
        x: An array or a `List` of real numbers or bools.
        axis: The axis to search along. By default, the index counts all the items in C order.
        keepdims: If true, each reduced axis stays in the result, with length 1.
        segments: CSR offsets, as for `reduce`, to search each segment. The indices then count from
            the start of the axis, not from that of each segment. An empty segment gives -1.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        The int64 indices, as a device array with the shape that `reduce` gives, or as a `List` if
        `segments` is one.

    Raises:
        TypeError: `x` holds neither real numbers nor bools.
        ValueError: `axis` is out of range, there are no items, or the host can tell that `segments`
            is invalid.
        DeviceError: A list is empty, or the device finds `segments` invalid. This is deferred:
            reading the result raises it.

    Example:
        >>> clcoop.argmin(np.int32([[3, 1], [0, 9]]), axis=1).get().tolist()
        [1, 0]
    """
    options, given = (False, given_axis(axis), bool(keepdims)), (x, given_segments(segments, x))
    return call(_plan_extreme, options, _LABELS, given, queue, allocator, wait_for)


def _plan(
    plan: Plan,
    op: str | Op,
    wanted: npt.DTypeLike | None,
    axes: tuple[int, ...] | None,
    keepdims: bool,
    given: Argument,
    offsets: Argument = None,
) -> Operand:
    x, dtype = as_operand(given), checked_choices(op, wanted)
    combination = Combination(op, x.dtype, default_dtype(op, x.dtype) if dtype is None else dtype)
    combination.check(plan.target)
    name = str(op) if op in ("min", "max") else None
    return plan_totals(plan, combination, x, Request(axes, keepdims, offsets, name))


def _plan_extreme(
    plan: Plan,
    finds_most: bool,
    axis: int | None,
    keepdims: bool,
    given: Argument,
    offsets: Argument,
) -> Operand:
    x, name = as_operand(given), "argmax" if finds_most else "argmin"
    check_dtype("x", x.dtype, has_double=True)  # only its bits are read
    if x.dtype.kind not in "biuf":
        raise TypeError(f"{name} takes real numbers, and x has dtype {dtypes.describe(x.dtype)}")
    combination = finding_extreme(finds_most, x.dtype, x.size)
    words = x.restrided(combination.given, x.shape, x.kind.strides)
    request = Request(None if axis is None else (axis,), keepdims, offsets, name)
    return plan_totals(plan, combination, words, request)
