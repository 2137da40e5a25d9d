"""Gives a reduction its result, and its launches: for all items, along axes, or over segments."""

import math
from typing import NamedTuple

from clcoop.algorithms.axis.launches import reduce_columns
from clcoop.algorithms.scan.columns import columns_of, in_memory_order, new_in_order
from clcoop.algorithms.scan.program import Combination, whole_program
from clcoop.algorithms.segmented.launches import combine_rows, combine_segments, segments_along
from clcoop.dispatch.lengths import new_rows, set_length
from clcoop.dispatch.operands import Operand, normal_axis
from clcoop.dispatch.plan import Argument, Plan
from clcoop.dispatch.tiling import reducing_passes
from clcoop.runtime.memory.error_state import STATE_BYTES


class Request(NamedTuple):
    axes: tuple[int, ...] | None
    keepdims: bool
    offsets: Argument
    needs_items: str | None  # the name of a total that no items have


def plan_totals(plan: Plan, combination: Combination, x: Operand, request: Request) -> Operand:
    rank, given = len(x.shape), request.axes
    axes = [*range(rank)] if given is None else sorted(normal_axis(each, x.shape) for each in given)
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis is {given}, which names one axis twice")
    if request.offsets is not None:
        return _over_segments(plan, combination, plan.read(x), axes, request.offsets)
    is_whole = len(axes) == rank
    if x.is_list and not is_whole:
        raise ValueError("x is a List, so axis must be 0 or None")
    plan.read(x, fewest=int(bool(request.needs_items)))
    if request.needs_items and not x.is_list and not math.prod(x.shape[axis] for axis in axes):
        where = "" if is_whole else f" along axis {', '.join(map(str, axes))}"
        raise ValueError(f"x is empty{where}, so it has no {request.needs_items}")

    kept_shape = tuple(1 if axis in axes else length for axis, length in enumerate(x.shape))
    kept = [axis for axis in range(rank) if request.keepdims or axis not in axes]
    out = new_in_order(plan, x, tuple(kept_shape[axis] for axis in kept), combination.result)
    if is_whole:
        tiled = whole_program(plan.target, combination, x.side, out.side)
        reducing_passes(plan, tiled, x.size, x, x.length, x.size, out)
        return out
    steps = dict(zip(kept, out.kind.strides, strict=True))
    totals = out.restrided(out.dtype, kept_shape, tuple(steps.get(axis, 0) for axis in range(rank)))
    if combination.is_large(plan.target):
        combine_rows(plan, combination, x, axes, totals)
    else:
        axes = in_memory_order(x, axes) if combination.commutes else axes
        reduce_columns(plan, combination, columns_of(x, axes, totals))
    return out


def _over_segments(
    plan: Plan, combination: Combination, x: Operand, axes: list[int], offsets: Argument
) -> Operand:
    segments = segments_along(plan, x, axes, offsets)
    before, after = x.shape[: axes[0]], x.shape[axes[0] + 1 :]
    if not segments.offsets or not segments.offsets.is_list:
        out = plan.new_array((*before, segments.number, *after), combination.result)
        combine_segments(plan, combination, columns_of(x, axes, out), segments)
        return out
    if before:
        raise ValueError("segments is a List, so axis must be 0: pass its array()")
    counted = plan.scratch(STATE_BYTES)
    out = new_rows(plan, segments.number, combination.result, after)
    combine_segments(plan, combination, columns_of(x, axes, out.expanded()), segments, counted)
    set_length(plan, out, counted)
    return out
