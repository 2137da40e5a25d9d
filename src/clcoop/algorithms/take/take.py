"""``take``. Its kernels are in gather.cl."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.take.gather import Picks, check_indices, gather
from clcoop.dispatch.call import call
from clcoop.dispatch.lengths import new_like
from clcoop.dispatch.operands import (
    ArrayInput,
    Operand,
    check_integers,
    given_axis,
    host_integers,
    normal_axis,
)
from clcoop.dispatch.outs import check_out, refuse_overlap
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.expr.c_types import check_dtype
from clcoop.runtime.memory.allocation import may_overlap
from clcoop.runtime.memory.pools import Allocator
from clcoop.runtime.memory.strides import Shape
from clcoop.structures.list.list import List


def take(
    x: ArrayInput | List | tuple[ArrayInput | List, ...],
    indices: ArrayInput | List | int | Sequence[Any],
    *,
    axis: int | None = None,
    out: cla.Array | tuple[cla.Array, ...] | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """Gather the items or rows at the given indices, as `np.take` does.

    It does not wait, unless `out` overlaps an input. It then waits to check the indices, and raises
    at once, so that a bad one cannot cost the input its items.

    Args:
        x: An array or a `List`, or a tuple of them that are equally long along the axis.
        indices: Integers, as an array, a `List`, a sequence or one number. Negative ones count from
            the end.
        axis: The axis that the indices refer to. By default, they count all the items in C order.
        out: A device array with the result's shape and dtype, or a tuple of them for a tuple `x`.
            It may overlap `x`, so arrays can be permuted in place.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        `out` if it is given, a `List` if `indices` is one, and otherwise a device array. For a
        tuple `x`, it is a tuple of those.

    Raises:
        TypeError: `indices` does not hold integers, or `out` has the wrong type or dtype.
        ValueError: `axis` is out of range, `out` has the wrong shape, or the arrays of a tuple
            differ in length.
        IndexError: An index on the host is out of range, and `x` is not a `List`.
        DeviceError: Any other index is out of range, or the length of a list does not match. This
            is deferred: reading the result raises it.

    Example:
        >>> clcoop.take(np.int32([[1, 2], [3, 4]]), [1, 0, -1], axis=0).get().tolist()
        [[3, 4], [1, 2], [3, 4]]
    """
    is_tuple, axis = isinstance(x, tuple), given_axis(axis)
    arrays: tuple[Any, ...] = x if isinstance(x, tuple) else (x,)
    outs = () if out is None else out if is_tuple and isinstance(out, tuple) else (out,)
    if not arrays:
        raise ValueError("x is an empty tuple, so there is nothing to take from")
    if out is not None and (
        len(outs) != len(arrays) or not all(isinstance(each, cla.Array) for each in outs)
    ):
        raise TypeError(
            "out must be a pyopencl.array.Array, or if x is a tuple, a tuple of as many"
        )
    if not isinstance(indices, (cla.Array, List)):
        indices = host_integers("indices", indices)
        _check_on_host(arrays[0], axis, indices)
    labels = _labels(len(arrays), is_tuple, len(outs))
    results = call(
        _plan, (axis, len(arrays)), labels, (*arrays, indices, *outs), queue, allocator, wait_for
    )
    return results if is_tuple else results[0]


@functools.cache
def _labels(count: int, is_tuple: bool, outs: int) -> tuple[str, ...]:
    ends = [f"[{number}]" for number in range(count)] if is_tuple else [""]
    return *(f"x{end}" for end in ends), "indices", *(f"out{end}" for end in ends[:outs])


def _check_on_host(x: object, axis: int | None, indices: np.ndarray) -> None:
    if isinstance(x, (cla.Array, np.ndarray)) and indices.size:
        choices = x.size if axis is None else x.shape[normal_axis(axis, x.shape)]
        for index in (int(indices.min()), int(indices.max())):
            if not -choices <= index < choices:
                raise IndexError(
                    f"index {index} is out of range for x, which has {choices} items to take from"
                )


def _plan(plan: Plan, axis: int | None, count: int, *given: Argument) -> tuple[Operand, ...]:
    arrays = [plan.read(each).expanded() for each in given[:count]]
    indices, outs = as_operand(given[count]), [as_operand(each) for each in given[count + 1 :]]
    check_integers(indices)
    layouts = [_layout(x, axis, indices) for x in arrays]
    most = min([indices.size, *(out.shape[0] for out in outs if indices.is_list and out.shape)])
    plan.read(indices, most=most)
    all_picks = [
        Picks(indices, most, indices.length, choices, x.length, plan.faults(), math.prod(outer))
        for x, (outer, choices, _) in zip(arrays, layouts, strict=True)
    ]
    shapes = [(*outer, *indices.shape, *row) for outer, _, row in layouts]
    ranks = [len(row) for _, _, row in layouts]
    _check_lengths(plan, arrays, [picks.choices for picks in all_picks])
    for x, out, shape in zip(arrays, outs, shapes, strict=False):
        check_out(plan, out, x.dtype, shape, indices)
    for first, second in itertools.combinations(outs, 2):
        refuse_overlap(first, second)
    if outs or any(0 in shape for shape in shapes) or not all(x.size for x in arrays):
        all_picks = [check_indices(plan, picks) for picks in all_picks]  # before any is written

    is_in_place = any(may_overlap(x.array, out.array) for x in (*arrays, indices) for out in outs)
    plan.checks_at_once = is_in_place  # or the arguments could no longer be read
    if is_in_place:
        results = [plan.scratch_array(shapes[n], x.dtype) for n, x in enumerate(arrays)]
    elif outs:
        results = outs
    elif indices.is_list:
        results = [new_like(plan, indices, x.dtype, shapes[n][1:]) for n, x in enumerate(arrays)]
    else:
        results = [plan.new_array(shapes[n], x.dtype) for n, x in enumerate(arrays)]
    for x, picks, result, rank in zip(arrays, all_picks, results, ranks, strict=True):
        gather(plan, x, picks, result, rank)
    if is_in_place:
        for result, picks, out, rank in zip(results, all_picks, outs, ranks, strict=True):
            copies = Picks(None, most, picks.length, most, outers=picks.outers)
            gather(plan, result, copies, out, rank)
    return tuple(outs or results)


def _layout(x: Operand, axis: int | None, indices: Operand) -> tuple[Shape, int, Shape]:
    """The shape before the axis, its length, and the shape after it."""
    check_dtype(x.label, x.dtype, has_double=True)  # it is only moved
    if x.is_list and len(x.shape) > 1 and (axis is None or normal_axis(axis, x.shape)):
        raise ValueError(f"{x.label} is a List of rows, so axis must be 0")
    if axis is None:
        return (), x.size, ()
    axis = normal_axis(axis, x.shape)
    if axis and indices.is_list:
        raise ValueError("indices is a List, so axis must be 0 or None: pass its array()")
    return x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]


def _check_lengths(plan: Plan, arrays: list[Operand], lengths: list[int]) -> None:
    if len({length for x, length in zip(arrays, lengths, strict=True) if not x.is_list}) > 1:
        raise ValueError(f"the arrays in x must be equally long along the axis, not {lengths}")
    model = min(range(len(arrays)), key=lambda number: arrays[number].is_list)
    for number, x in enumerate(arrays):
        if x.is_list and number != model:
            plan.require_length(x, arrays[model].length, lengths[model])
