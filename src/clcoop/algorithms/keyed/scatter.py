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
    """Combine each of `values` into the place that its index names, as ``ufunc.at`` does.

    `values` has an item or a row for each of `indices`, or is one number for all. `op` is "add",
    "mul", "min", "max" or an `Op`, which gets each place's values in their order. They go onto
    `out`, in its dtype, or else into `size` identities, in the dtype of `reduce`. With neither, it
    waits for the greatest index. If `repeatable`, floats have the same bits at each run.

    Returns `out` if given, else an Array. Raises TypeError or ValueError for bad arguments. An
    index that is negative or too large raises DeviceError, with its place, when the result is read.

    >>> clcoop.scatter_reduce(np.array([2, 0, 2]), np.array([5, 6, 7]), size=3).get().tolist()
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
