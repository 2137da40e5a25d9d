"""Checks of the `out` that a user gives an algorithm."""

import pyopencl.array as cla

from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory import strides
from clcoop.runtime.memory.allocation import may_overlap, same_places
from clcoop.runtime.memory.strides import Shape
from clcoop.structures.list.list import List


def check_out_type(out: object) -> None:
    if not isinstance(out, (cla.Array, List)):
        raise TypeError(f"out must be a pyopencl.array.Array, not {type(out).__name__}")


def check_out(plan: Plan, out: Operand, dtype: DType, shape: Shape, like: Operand) -> None:
    """Have the plan write to it. If `like` is a list, that gives the length of the first axis."""
    if out.dtype != dtype:
        raise TypeError(
            f"{out.label} must have dtype {dtypes.describe(dtype)}, not"
            f" {dtypes.describe(out.dtype)}"
        )
    check_writable(like, out)
    if like.is_list and (not out.shape or out.shape[1:] != shape[1:]):
        raise ValueError(
            f"{out.label} must have a row of shape {shape[1:]} for each item of the List, but has"
            f" shape {out.shape}"
        )
    if not like.is_list and out.shape != shape:
        raise ValueError(f"{out.label} must have shape {shape}, not {out.shape}")
    if out.is_list:
        plan.refill(out, length_of=like)
    else:
        plan.write(out)


def check_writable(x: Operand, out: Operand) -> None:
    if out.is_list and not x.is_list:
        raise TypeError("out may be a List only if x is one: pass an Array")
    strides.check_writable(out.label, strides.spread_of(out.array))


def is_in_place(x: Operand, out: Operand, verb: str) -> bool:
    """Refuses any other overlap."""
    if not may_overlap(x.array, out.array):
        return False
    if not same_places(x.array, out.array):
        raise ValueError(
            "out overlaps x without being the same view, so items would be overwritten before they"
            f" are read: {verb} in place, or into other memory"
        )
    return True


def refuse_overlap(other: Operand, out: Operand) -> None:
    if may_overlap(other.array, out.array):
        raise ValueError(f"{out.label} overlaps {other.label}: give it memory of its own")
