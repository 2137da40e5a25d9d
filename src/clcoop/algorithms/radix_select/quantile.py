"""``quantile``. Its kernels are in quantile.cl."""

import functools
import math
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla
from numpy.lib.array_utils import normalize_axis_tuple

from clcoop.algorithms.radix_select.radix_select import Selection, suits_selection
from clcoop.algorithms.sort.keys import keys_of
from clcoop.algorithms.sort.ordering import sort_items
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import OBJECT, ArrayInput, Operand, Value, given_axis
from clcoop.dispatch.plan import Argument, Plan
from clcoop.dispatch.segments import Segments
from clcoop.expr.c_types import HALF, Declarations, check_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.pools import Allocator
from clcoop.runtime.memory.strides import Shape
from clcoop.structures.list.list import List

MOST_FRACTIONS = 2**16
_LAUNCH_FRACTIONS = 32  # which fit among a kernel's arguments
_SELECTED_FRACTIONS = 5  # beyond which one sort is quicker
_FRACTION = struct.Struct("=dQ")  # as in quantile.cl


def quantile(
    x: ArrayInput | List,
    q: npt.ArrayLike,
    *,
    axis: int | tuple[int, ...] | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> cla.Array:
    """Compute the median, percentiles or other quantiles, as `np.quantile` does, without waiting.

    It interpolates linearly, which is NumPy's default method. Any NaN among the items gives NaN.

    A quantile's position is computed in float64, even for a float32 `q`, and the step between two
    integers cannot overflow. The results differ from NumPy's where NumPy rounds or overflows in
    those.

    Args:
        x: An array or a `List` of integers or floats.
        q: A number from 0 to 1, or an array of up to 65,536 such numbers on the host. The median is
            0.5.
        axis: An axis or a tuple of axes. By default, all the items are taken together.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        A device array with the axes of `q`, followed by the remaining axes of `x`. It has the dtype
        that NumPy gives. On a device without float64, floats keep their own dtype in place of that
        one.

    Raises:
        TypeError: `x` holds neither integers nor floats, or `q` is on the device. Integers are also
            refused if the result needs float64 and the device lacks it.
        ValueError: `q` or `axis` is out of range, or there are no items.
        DeviceError: A list is empty. This is deferred: reading the result raises it.

    Example:
        >>> clcoop.quantile(np.float32([7, 1, 2, 4]), [0, 0.5]).get().tolist()
        [1.0, 3.0]
    """
    dtypes.refuse_masked("q", q)
    fractions = np.asarray(None if isinstance(q, (cla.Array, List)) else q)
    if fractions.dtype.kind not in "iuf":
        raise TypeError(
            f"q must be a number or an array of them on the host, not {type(q).__name__}"
        )
    if fractions.size > MOST_FRACTIONS:
        raise ValueError(
            f"q has {fractions.size} numbers, and the most is {MOST_FRACTIONS}: sort x instead"
        )
    listed = fractions.astype(float).ravel().tolist()
    for each in listed:
        if not 0 <= each <= 1:
            raise ValueError(f"q must be from 0 to 1, not {each}")
    axes = tuple(map(given_axis, axis)) if isinstance(axis, (tuple, list)) else given_axis(axis)
    options = axes, fractions.shape, fractions.dtype.str, type(q) in (int, float)
    result: cla.Array = call(_plan, options, ("x", "q"), (x, listed), queue, allocator, wait_for)
    return result


def _plan(
    plan: Plan,
    axis: Any,
    q_shape: Shape,
    q_dtype: str,
    is_python_number: bool,
    given: Argument,
    q: Value,
) -> Operand:
    x = plan.read(given, fewest=1)
    keys = keys_of(plan.target, x)
    dtype = _result_dtype(
        plan, x.dtype, np.zeros((), q_dtype).item() if is_python_number else np.zeros(1, q_dtype)
    )
    axes = tuple(range(len(x.shape))) if axis is None else normalize_axis_tuple(axis, len(x.shape))
    if x.is_list and not axes:
        raise ValueError("x is a List, so axis must be 0 or None")
    x = x.with_last(*sorted(axes))
    kept = len(x.shape) - len(axes)
    rows, out = (
        Segments(x.size, x.length, math.prod(x.shape[kept:])),
        plan.new_array(q_shape + x.shape[:kept], dtype),
    )
    if not rows.row_length and not x.is_list:
        raise ValueError(
            f"x has no items {'' if axis is None else 'along the axis '}to find a quantile of"
        )
    if not out.size or not x.size:
        return out

    count = len(q.given)
    selects = count <= _SELECTED_FRACTIONS and suits_selection(keys, rows, 2 * count)
    if not selects:
        sort_items(plan, x, keys, rows, False, x := plan.scratch_array(x.shape, x.dtype))
    settings = {
        "MOST_FRACTIONS": _LAUNCH_FRACTIONS,
        "HAS_DOUBLE": plan.target.has_double,
        "TAKES_ITEMS": np.dtype(q_dtype).kind != "f",
    }
    selection = Selection(
        plan, "quantile.cl", x, keys, rows, settings, _number_code(x.dtype, dtype)
    )
    for first in range(0, count, _LAUNCH_FRACTIONS):
        fractions = plan.compute(functools.partial(_packed, q.place + OBJECT, first))
        queries = 2 * min(count - first, _LAUNCH_FRACTIONS)
        if selects:
            selection.select(queries, False, fractions)
        groups = -(-queries // 2 * rows.number // selection.tiling.tile_items)
        selection.launch(
            "interpolate",
            groups,
            queries,
            fractions,
            int(not selects),
            out.memory,
            first * rows.number,
        )
    return out


def _result_dtype(plan: Plan, dtype: DType, like_q: Any) -> DType:
    if dtype.kind not in "iuf":
        raise TypeError(
            f"x must hold integers or floats to have quantiles, not {dtypes.describe(dtype)}"
        )
    result: DType = np.quantile(np.zeros(1, dtype), like_q).dtype
    if dtype.kind == "f" and not plan.target.has_double:
        return dtype if result.itemsize == 8 else result
    check_dtype("the quantile of integers", result, plan.target.has_double)
    return result


def _packed(place: int, first: int, scalars: object, values: list[Any]) -> bytes:
    fractions = values[place][first : first + _LAUNCH_FRACTIONS]
    words = b"".join(_FRACTION.pack(each, int(each * 2**63)) for each in fractions)
    return words.ljust(_LAUNCH_FRACTIONS * _FRACTION.size, b"\0")


def _number_code(item: DType, result: DType) -> str:
    types = Declarations()
    lines = [
        f"#define NUMBER_STORED {types.stored_type(item)}",
        f"#define RESULT_STORED {types.stored_type(result)}",
        f"#define READ_NUMBER {'coop__from_half' * (item == HALF)}",
        f"#define WRITE_RESULT {'coop__to_half' * (result == HALF)}",
        f"typedef {types.value_type(item)} number_type;",
        f"typedef {types.value_type(result)} result_type;",
        f"typedef {'double' if result == np.float64 else 'float'} weight_type;",
    ]
    return "\n".join([str(types), *lines, ""])
