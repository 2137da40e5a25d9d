"""Checks the keys and values that users give, and chooses the way to their totals."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.keyed.bins import Filling, fill_bins, fits_bins
from clcoop.algorithms.keyed.groups import combine_groups
from clcoop.algorithms.keyed.job import MOST_BINS, KeyList
from clcoop.algorithms.reduce.reduce import reduce
from clcoop.algorithms.scan.program import Combination
from clcoop.dispatch.operands import ArrayInput, Operand, Value, check_integers, host_integers
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.runtime import dtypes
from clcoop.runtime.counts import whole_number
from clcoop.runtime.memory.strides import Shape
from clcoop.structures.list.list import List

Keys = ArrayInput | List | Sequence[int]


def given_keys(label: str, keys: Any) -> Any:
    """A user's, as a call's argument."""
    return keys if isinstance(keys, (cla.Array, List, np.ndarray)) else host_integers(label, keys)


def given_values(values: Any) -> Any:
    is_plain = isinstance(values, (list, tuple, range, int, float, complex, np.generic))
    return np.asarray(values) if is_plain else values


def given_size(label: str, size: Any) -> int:
    return whole_number(label, size, 0, MOST_BINS)


def found_size(
    label: str, keys: Any, queue: cl.CommandQueue | None, wait_for: Iterable[cl.Event] | None
) -> int:
    """Wait, and return one more than the greatest key. Bad keys are left to the planner."""
    if keys.dtype.kind not in "biu" or not (len(keys) if isinstance(keys, List) else keys.size):
        return 0
    is_here = isinstance(keys, np.ndarray)
    greatest = int(
        keys.max() if is_here else reduce(keys, "max", queue=queue, wait_for=wait_for).get()
    )
    if greatest >= MOST_BINS:
        raise ValueError(
            f"{label} holds {greatest}, and there can be at most {MOST_BINS} bins: number the"
            " distinct ones with unique(..., return_inverse=True)"
        )
    return max(greatest + 1, 0)


def integer_keys(given: Argument, label: str, rank: int | None = None) -> Operand:
    keys = as_operand(given, label)
    if keys.dtype.kind == "b":
        keys = keys.restrided(dtypes.unsigned(1), keys.shape, keys.kind.strides)
    check_integers(keys)
    if rank is not None and len(keys.shape) != rank:
        raise ValueError(f"{label} must have one dimension, not shape {keys.shape}")
    return keys


def key_list(
    plan: Plan,
    keys: Operand,
    bins: int,
    values: Operand | None = None,
    edges: tuple[Value, Operand] | None = None,
) -> KeyList:
    """Has the plan read both. A list of keys may be no longer than the values."""
    most = (
        min(keys.size, values.shape[0]) if keys.is_list and values and values.shape else keys.size
    )
    plan.read(keys, most=most)
    if values and plan.read(values).is_list:
        plan.require_length(values, keys.length, keys.size)
    return KeyList(keys, keys.length, most, bins, None if edges else plan.faults(), edges)


def spread(values: Operand, keys: KeyList, row: Shape, may_broadcast: bool = False) -> Operand:
    """A view with a `row` of the values for each key."""
    if values.is_list and len(keys.keys.shape) != 1:
        raise ValueError(
            f"{keys.keys.label} must have one dimension, since {values.label} is a List"
        )
    shape, given = ((keys.most,) if keys.keys.is_list else keys.keys.shape) + row, values.shape
    if values.is_list or (keys.keys.is_list and given):  # their lengths are compared on the device
        is_right = given[1:] == row == shape[1:] and given[0] >= shape[0]
        given, may_broadcast = shape if is_right else given, False
    lacking = len(shape) - len(given)
    pairs = zip(given[::-1], shape[::-1], strict=False)
    is_spread = may_broadcast and lacking >= 0 and all(one in (1, other) for one, other in pairs)
    if given != shape and not is_spread:
        raise ValueError(
            f"{values.label} must have shape {shape} to go with {keys.keys.label}, not"
            f" {values.shape}"
        )
    steps = (step * (length > 1) for length, step in zip(given, values.kind.strides, strict=True))
    return values.restrided(values.dtype, shape, (0,) * lacking + tuple(steps))


def sum_weights(plan: Plan, keys: KeyList, weights: Operand, sums: Operand) -> None:
    """There must be one for each key."""
    combination = Combination("add", weights.dtype, sums.dtype)
    combine_by_key(plan, keys, combination, spread(weights, keys, ()), sums, repeats=False)


def combine_by_key(
    plan: Plan,
    keys: KeyList,
    combination: Combination,
    values: Operand,
    out: Operand,
    repeats: bool,
) -> None:
    """The values have been `spread`."""
    combination.check(plan.target, values.label)
    filling = Filling(keys, combination, values, math.prod(out.shape[1:]))
    by_lane, lanes = _by_lane(filling, out)
    if not filling.width:
        fill_bins(plan, Filling(keys), plan.scratch_array((keys.bins,), np.dtype(np.int64)))
    elif fits_bins(plan.target, by_lane, repeats):
        fill_bins(plan, by_lane, lanes)
    else:
        combine_groups(plan, filling, out)


def _by_lane(filling: Filling, out: Operand) -> tuple[Filling, Operand]:
    """With vectors and complex numbers as rows, if the operator takes each lane by itself."""
    op, values = filling.combination.op, filling.values
    assert values is not None
    given, result = dtypes.builtin_of(values.dtype), dtypes.builtin_of(out.dtype)
    is_alike = (
        given and result and given.width == result.width > 1 and values.dtype.kind == out.dtype.kind
    )
    if not is_alike or not given or not result or (out.dtype.kind == "c" and op != "add"):
        return filling, out
    values, out = (
        each.restrided(scalar, (*each.shape, width), (*each.kind.strides, scalar.itemsize))
        for each, (scalar, width) in ((values, given), (out, result))
    )
    combination = filling.combination._replace(given=values.dtype, result=out.dtype)
    return Filling(filling.keys, combination, values, filling.width * given.width), out
