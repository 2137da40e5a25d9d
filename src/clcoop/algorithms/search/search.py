"""``searchsorted``. Its kernel is in search.cl."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.sort.keys import INDEX, first_bytes, keys_of
from clcoop.dispatch.call import call
from clcoop.dispatch.lengths import new_like
from clcoop.dispatch.operands import ArrayInput, Operand
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.tiling import launch_for_each
from clcoop.expr.c_types import HALF, Declarations, check_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List

_LIMITS = {"left": 0, "right": 1}


def searchsorted(
    x: ArrayInput | List,
    values: cla.Array | List | npt.ArrayLike,
    *,
    side: str = "left",
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """Find where values belong in a sorted array, by binary search, as `np.searchsorted` does.

    It does not wait.

    Args:
        x: A 1D array or a `List`, in the ascending order of `sort`. The order is not checked.
        values: The values to look for: an array, a `List` or Python numbers. Real numbers may
            differ from `x` in dtype, and are compared exactly. Other values must have the dtype of
            `x`.
        side: With `"left"`, it counts the items below each value (the lower bound). With `"right"`,
            it counts the equal items too (the upper bound).
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        The int64 indices, as a `List` if `values` is one, and otherwise as a device array with the
        shape of `values`.

    Raises:
        TypeError: The dtypes of `x` and `values` cannot be compared.
        ValueError: `x` is not 1D, or `side` is neither `"left"` nor `"right"`.

    Example:
        >>> clcoop.searchsorted(np.int32([1, 3, 3, 7]), [3, 8], side="right").get().tolist()
        [3, 4]
    """
    if not isinstance(side, str) or side not in _LIMITS:
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    if not isinstance(values, (cla.Array, List)):
        values = _host_values(values, getattr(x, "dtype", INDEX))
    return call(_plan, (side,), ("x", "values"), (x, values), queue, allocator, wait_for)


def _host_values(given: Any, dtype: dtypes.DType) -> np.ndarray:
    """In the `dtype` of the items if that changes none of them, since it is then the quickest."""
    dtypes.refuse_masked("values", given)
    values = np.asarray(given)
    kinds = values.dtype.kind, dtype.kind
    if not set(kinds) <= set("biufc") or kinds[0] == "c" != kinds[1]:
        return values
    with np.errstate(all="ignore"):
        cast = values.astype(dtype)
        back = (cast if values.dtype.kind == "c" else cast.real).astype(values.dtype)
    is_exact = all(np.array_equal(each, values, equal_nan=True) for each in (cast, back))
    if kinds[1] in "iu" and values.size:  # where a cast beyond the range can come back whole
        is_exact = is_exact and values.max().item() <= np.iinfo(dtype.str).max
    return cast if is_exact else values


def _plan(plan: Plan, side: str, given: Argument, wanted: Argument) -> Operand:
    x, values = plan.read(given), plan.read(as_operand(wanted, "values"))
    keys = keys_of(plan.target, x)
    keys = keys._replace(alignment=min(keys.alignment, keys_of(plan.target, values).alignment))
    if len(x.shape) != 1:
        raise ValueError(f"x must have one dimension, not shape {x.shape}")
    out, is_mixed = new_like(plan, values, INDEX), x.dtype != values.dtype
    code = keys.code + (_common_code(plan, x, values) if is_mixed else "")
    if not is_mixed:
        x, values = first_bytes(x), first_bytes(values)
    arguments = x, x.length, x.size, values, values.length, values.size, out.memory, _LIMITS[side]
    entry, views = Path(__file__).with_suffix(".cl"), {"x": x.side, "values": values.side}
    settings = {
        "IS_MIXED": is_mixed,
        "HAS_INTEGER": x.dtype.kind in "iu" or values.dtype.kind in "iu",
    }
    launch_for_each(plan, entry, "search", values.size, arguments, views, settings, code)
    return out


def _common_code(plan: Plan, x: Operand, values: Operand) -> str:
    if x.dtype.kind not in "biuf" or values.dtype.kind not in "biuf":
        raise TypeError(
            f"x has dtype {dtypes.describe(x.dtype)}, and values {dtypes.describe(values.dtype)}:"
            " unless both are real numbers, they must have the same"
        )
    common = np.result_type(x.dtype, values.dtype)
    check_dtype("the common type of x and values", common, plan.target.has_double)
    readers = [
        f"#define {name}_NUMBER {'coop__from_half' * (each.dtype == HALF)}\n"
        for name, each in (("X", x), ("VALUES", values))
    ]
    return f"typedef {Declarations().value_type(common)} common_type;\n{''.join(readers)}"
