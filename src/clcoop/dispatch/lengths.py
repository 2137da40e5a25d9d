"""Results that are as long as another operand, which may be a list. See lengths.cl."""

from pathlib import Path

import numpy as np

from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.programs import Kernels, build_entry
from clcoop.runtime import dtypes
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.fitting import group_size_for
from clcoop.runtime.launch.prepared import Slot
from clcoop.runtime.memory.strides import Shape
from clcoop.structures.list.stripes import state_bytes
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import LIST_POLICIES


def new_like(plan: Plan, x: Operand, dtype: DType, row: Shape = ()) -> Operand:
    """A result with an item, or a `row` of them, for each item of `x`."""
    if not x.is_list:
        return plan.new_array((*x.shape, *row), dtype)
    out = new_rows(plan, x.shape[0], dtype, row)
    plan.refill(out, length_of=x)
    return out.expanded()


def set_length(plan: Plan, out: Operand, length: Slot) -> None:
    """Give a new list the `length` that earlier launches have found."""
    plan.refill(out)
    plan.launch(_kernels(plan.target)["set_length"], 1, 1, length, out.length)


def set_state(plan: Plan, out: Operand, state: Slot, *, is_read: bool = False) -> None:
    """Give a list the length and the errors in `state`, and no others. See `Plan.refill`."""
    target, blank = plan.target, plan.refill(out, is_read=is_read, inherits=False)
    group_size = group_size_for(target, look_up(LIST_POLICIES, target.device).finish_group)
    arguments = state, out.size, out.length, blank, state_bytes(target.device) // 8 if blank else 0
    plan.launch(_kernels(target)["set_state"], 1, group_size, *arguments)


def new_rows(plan: Plan, capacity: int, dtype: DType, row: Shape = ()) -> Operand:
    """A list, which needs `set_length` or `Plan.refill`."""
    if 0 in row:
        raise ValueError(f"the result would be a List, which cannot hold rows of shape {row}")
    out = plan.new_list(np.dtype((dtype, row)), capacity)
    if out.size < capacity:
        raise ValueError(
            f"the result needs room for {capacity} items of {dtypes.describe(out.dtype)}, and a"
            f" list on this device holds {out.size}"
        )
    return out


@cached
def _kernels(target: Target) -> Kernels:
    return build_entry(target, Path(__file__).with_suffix(".cl"), {})
