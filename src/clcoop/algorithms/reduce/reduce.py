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
    """Combine the items of `x` in C order: all, or those along one `axis` or several.

    `op` is "add", "mul", "min", "max" or an `Op`. Items are converted to `dtype` first. As in
    NumPy, that is 64 bits wide by default for sums and products of integers. With `keepdims`, the
    axes stay, with one item each. With `segments`, which are CSR offsets along the axis, each
    segment has a total, and an empty one has the identity. It does not wait.

    With a `partition`, all its ranks make the call, and wait. Each passes its part, and gets the
    total of all parts, with the same bits. A result that keeps a cut axis is a part too.

    Returns an Array, or a List if `segments` is one. Raises TypeError or ValueError for bad
    arguments; bad segments on the device raise DeviceError when the result is read.

    >>> clcoop.reduce(np.array([3, 1, 2, 9]), segments=[0, 3, 3, 4]).get().tolist()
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
    """The int64 index of the first greatest item, or of the first NaN, as by ``np.argmax``.

    The arguments, the result's shape and the errors are those of `reduce` with "max". With
    `segments`, the indices are into `x`, and an empty segment gives -1.

    >>> clcoop.argmax(np.array([3, 5, 5, 9]), segments=[0, 3, 3, 4]).get().tolist()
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
    """The int64 index of the first least item, or of the first NaN, as by ``np.argmin``.

    The arguments, result and errors are those of `argmax`.

    >>> clcoop.argmin(np.array([[3, 1], [0, 9]]), axis=1).get().tolist()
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
