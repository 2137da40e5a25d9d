"""An algorithm with two inputs and two outputs. Its kernels are in running_mean.cl."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.dispatch.call import call
from clcoop.dispatch.operands import ArrayInput, Operand
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.tiling import Totals, build_tiled, ordered_passes, tiling_for
from clcoop.runtime.memory.pools import Allocator
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import SCAN_POLICIES

_ENTRY = Path(__file__).with_suffix(".cl")
_FLOAT = np.dtype(np.float32)
_SUMS = Totals(value_bytes=8, commutes=True, is_exact=False)


def running_mean(
    values: ArrayInput,
    weights: ArrayInput,
    *,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> tuple[cla.Array, cla.Array]:
    """The weighted mean of the `values` up to each place, in C order, and the weight behind it."""
    results: tuple[cla.Array, cla.Array] = call(
        _plan, (), ("values", "weights"), (values, weights), queue, allocator, wait_for
    )
    return results


def _plan(plan: Plan, first: Argument, second: Argument) -> tuple[Operand, Operand]:
    """It runs once for each kind of arguments: their dtypes, shapes and strides."""
    values, weights = as_operand(first, "values"), as_operand(second, "weights")
    for each in (values, weights):
        if each.is_list or (each.dtype != _FLOAT and each.dtype.kind not in "iu"):
            raise TypeError(f"{each.label} must be an array of float32 or integers")
        plan.read(each)  # so its errors pass on to the results
    if weights.shape != values.shape:
        raise ValueError(f"weights has shape {weights.shape}, and values has {values.shape}")
    means, masses = plan.new_array(values.shape, _FLOAT), plan.new_array(values.shape, _FLOAT)

    operands = {"values": values, "weights": weights, "means": means, "masses": masses}
    views = {name: each.side for name, each in operands.items()}
    policy = look_up(SCAN_POLICIES, plan.target.device)
    item_bytes = values.dtype.itemsize + weights.dtype.itemsize
    tiling = tiling_for(plan.target, policy, item_bytes, held_bytes=_SUMS.value_bytes)
    tiled = build_tiled(plan.target, _ENTRY, "mean", tiling, views, {"sums": _SUMS})
    ordered_passes(plan, tiled, values.size, values.size, *operands.values())
    return means, masses
