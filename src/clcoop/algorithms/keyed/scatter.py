"""``scatter_reduce``."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.keyed import operands
from clcoop.algorithms.keyed.operands import Keys, given_keys, given_size
from clcoop.algorithms.scan.program import Combination
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import ArrayInput, Operand
from clcoop.dispatch.outs import check_writable
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.expr.operators import Op, check_op, default_dtype, loses_meaning
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List

_LABELS = "indices", "values", "out"


def scatter_reduce(
    indices: Keys,
    values: ArrayInput | List | complex,
    op: str | Op = "add",
    *,
    size: int | None = None,
    out: cla.Array | None = None,
    repeatable: bool = False,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> cla.Array:
    """Combine values by their indices (scatter-add, or reduce by key), as `np.add.at` does.

    The indices may repeat, and need not be sorted. If it is given `size` or `out`, it does not
    wait. Otherwise it first waits for the greatest index.

    Args:
        indices: Integers of any width, as an array of any shape, a `List` or a sequence. Unlike
            NumPy, it takes no negative index, no mask and no tuple of indices.
        values: An item or a row for each index, or one number for all. With `out` they are
            broadcast, except that a `List` of indices does not take a single row.
        op: `"add"`, `"mul"`, `"min"`, `"max"` or an `Op`. An `Op` gets the values of each index in
            their order, so it need not be commutative.
        size: The length of the result, up to 2^31. The result starts as that many identities, and
            has the dtype that `reduce` gives, so sums of integers have 64 bits.
        out: Any view of a device array. The values are converted to its dtype, and combined with
            what it already holds.
        repeatable: If true, floating-point results are deterministic: they have the same bits in
            each run on one device, path and tuning. That is slower on a GPU.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        `out` if it is given, and otherwise a new device array.

    Raises:
        TypeError: `indices` does not hold integers, `op` does not suit the dtype, or the conversion
            to the dtype of `out` would drop fractions.
        ValueError: The shapes do not match, or `size` is out of range or not the length of `out`.
        DeviceError: An index is negative or too large. This is deferred: reading the result raises
            it, with the position of the first such index.

    Example:
        >>> indices, values = np.int32([2, 0, 2]), np.int32([5, 6, 7])
        >>> clcoop.scatter_reduce(indices, values, size=3).get().tolist()
        [6, 0, 12]
    """
    if isinstance(indices, tuple) or (keys := given_keys("indices", indices)).dtype.kind == "b":
        raise TypeError(
            "indices must be integers along the first axis, not a mask or a tuple of indices along"
            " several: use select(), or np.ravel_multi_index"
        )
    if out is not None and not isinstance(out, cla.Array):
        raise TypeError(f"out must be a pyopencl.array.Array, not {type(out).__name__}")
    if size is not None:
        size = given_size("size", size)
    elif out is None:
        size = operands.found_size("indices", keys, queue, wait_for := list(wait_for or ()))
    if out is not None and type(values) in (int, float, complex) and out.dtype.kind in "biufc":
        values = np.array(values, np.result_type(out.dtype, values))
    options, given = (op, size, bool(repeatable)), (keys, operands.given_values(values), out)
    totals: cla.Array = call(_plan, options, _LABELS, given, queue, allocator, wait_for)
    return totals


def _plan(
    plan: Plan,
    op: str | Op,
    size: Any,
    repeats: bool,
    given_indices: Argument,
    given_values: Argument,
    out: Operand | None,
) -> Operand:
    check_op(op)
    indices = operands.integer_keys(given_indices, "indices")
    values = as_operand(given_values, "values").expanded()
    if is_onto := out is not None:
        _check_out(indices, values.dtype, size, out)
        plan.write(plan.read(out))
    else:
        shape = size, *values.shape[len(indices.shape) :]
        out = plan.new_array(shape, default_dtype(op, values.dtype))
    keys = operands.key_list(plan, indices, given_size("len(out)", out.shape[0]), values)
    values = operands.spread(values, keys, out.shape[1:], is_onto or not values.shape)
    combination = Combination(op, values.dtype, out.dtype, is_onto=is_onto)
    operands.combine_by_key(plan, keys, combination, values, out, repeats)
    return out


def _check_out(indices: Operand, given: DType, size: int | None, out: Operand) -> None:
    check_writable(indices, out)
    if not out.shape or size not in (None, out.shape[0]):
        wanted = "an axis for the indices" if size is None else f"size, {size}, as its first axis"
        raise ValueError(f"out must have {wanted}, but has shape {out.shape}")
    if loses_meaning(given, out.dtype):
        raise TypeError(
            f"values has dtype {dtypes.describe(given)}, and out {dtypes.describe(out.dtype)}:"
            " convert the values first if they are to be cut down to that"
        )
