"""``sort``, ``argsort`` and ``sort_by_key``."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.sort.job import Columns
from clcoop.algorithms.sort.keys import keys_of
from clcoop.algorithms.sort.ordering import (
    find_order,
    new_order,
    read_values,
    sort_items,
    value_labels,
)
from clcoop.algorithms.sort.words import WordSorter, rows_as_words
from clcoop.algorithms.take.gather import Picks, gather
from clcoop.dispatch.call import call
from clcoop.dispatch.lengths import new_like
from clcoop.dispatch.operands import ArrayInput, Operand, along, given_axis
from clcoop.dispatch.outs import check_out, check_out_type, is_in_place, refuse_overlap
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.segments import (
    Offsets,
    Segments,
    check_at_once,
    checked,
    divided,
    given_segments,
    rows_of,
)
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List


def sort(
    x: ArrayInput | List,
    *,
    axis: int | None = -1,
    descending: bool = False,
    segments: Offsets | None = None,
    out: cla.Array | List | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """Sort an array, each of its rows or each of its segments, with a stable radix sort.

    The order is that of NumPy's stable sort. NaN is the largest value, the two zeros are equal, and
    structs and vectors are compared field by field.

    It does not wait, with one exception. A sort in place by `segments` waits to check the offsets,
    and raises at once, if they are on the device or `x` is a `List`.

    Args:
        x: An array or a `List`.
        axis: The axis to sort along. With `None`, all the items are sorted into a flat result.
        descending: If true, the largest items come first. Equal items still keep their order.
        segments: CSR offsets into a 1D `x`, for a segmented sort. They are integers that begin with
            0, never decrease, and end with the number of items. Each segment is sorted by itself,
            and may be empty.
        out: Where to write the result: a view with its shape and dtype, or a `List` if `x` is one.
            It may be `x` itself, but may not otherwise overlap it.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        `out` if it is given, a `List` for a `List`, and otherwise a device array.

    Raises:
        TypeError: The dtype cannot be sorted, or `out` has another one.
        ValueError: `axis` is out of range, `out` has the wrong shape or overlaps `x` in part, or
            the host can tell that `segments` is invalid.
        DeviceError: The device finds `segments` invalid, or `out` shorter than the list `x`. This
            is deferred: reading the result raises it.

    Example:
        >>> x = np.int32([3, 1, 2, 9, 8])
        >>> clcoop.sort(x, descending=True).get().tolist()
        [9, 8, 3, 2, 1]
        >>> clcoop.sort(x, segments=[0, 2, 5]).get().tolist()
        [1, 3, 2, 8, 9]
    """
    if out is not None:
        check_out_type(out)
    if segments is not None:
        segments = given_segments(segments, x)
        if out is x and isinstance(x, List):
            check_at_once(x, segments, queue, wait_for := list(wait_for or ()))
    options = given_axis(axis), bool(descending)
    return call(_plan_sort, options, _LABELS, (x, segments, out), queue, allocator, wait_for)


def argsort(
    x: ArrayInput | List,
    *,
    axis: int | None = -1,
    descending: bool = False,
    segments: Offsets | None = None,
    dtype: npt.DTypeLike = np.int64,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """Find the indices that sort an array, as a stable `np.argsort` does, without waiting.

    Args:
        x: An array or a `List`. Its items are compared as by `sort`.
        axis: The axis to sort along. With `None`, all the items are sorted, and the result is flat.
        descending: If true, the largest items come first. Equal items still keep their order.
        segments: CSR offsets into a 1D `x`, as for `sort`. The indices then count from the start of
            `x`, not from that of each segment.
        dtype: The dtype of the indices: any integer type that can hold them all.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        The indices, as a `List` for a `List`, and otherwise as a device array.

    Raises:
        TypeError: The items cannot be sorted, or `dtype` is not an integer type.
        ValueError: `dtype` is too narrow, `axis` is out of range, or the host can tell that
            `segments` is invalid.
        DeviceError: The device finds `segments` invalid. This is deferred: reading the result
            raises it.

    Example:
        >>> clcoop.argsort(np.int32([5, 7, 5]), descending=True).get().tolist()
        [1, 0, 2]
    """
    options, given = (given_axis(axis), bool(descending), dtype), (x, given_segments(segments, x))
    return call(_plan_argsort, options, _LABELS[:2], given, queue, allocator, wait_for)


def sort_by_key(
    keys: ArrayInput | List,
    *values: ArrayInput | List,
    descending: bool = False,
    segments: Offsets | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> tuple[Any, ...]:
    """Sort keys, and reorder any number of arrays with them (a key-value sort), without waiting.

    Args:
        keys: A 1D array or a `List`. The sort is stable, and compares keys as `sort` does.
        *values: Arrays or lists with an item or a row for each key. The rows may have any dtype and
            shape. If `keys` is a `List`, an array may be longer, and the rest is ignored.
        descending: If true, the largest keys come first. Equal keys still keep their order.
        segments: CSR offsets into `keys`, as for `sort`. Each segment is sorted by itself.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        A tuple of the sorted keys and each of the reordered `values`. They are lists if `keys` is a
        `List`, and otherwise device arrays.

    Raises:
        TypeError: The keys cannot be sorted.
        ValueError: `keys` is not 1D, the arrays differ in length, or the host can tell that
            `segments` is invalid.
        DeviceError: The length of a list does not match, or the device finds `segments` invalid.
            This is deferred: reading a result raises it.

    Example:
        >>> cells, masses = clcoop.sort_by_key(np.int32([2, 0, 1]), np.float32([0.5, 1.5, 2.5]))
        >>> cells.get().tolist(), masses.get().tolist()
        ([0, 1, 2], [1.5, 2.5, 0.5])
    """
    given = keys, given_segments(segments, keys), *values
    labels = value_labels(len(values), "segments")
    results: tuple[Any, ...] = call(
        _plan_pairs, (bool(descending),), labels, given, queue, allocator, wait_for
    )
    return results


_LABELS = "x", "segments", "out"


def _segments_of(
    plan: Plan, x: Operand, axis: int | None, offsets: Argument, most: int | None = None
) -> Segments:
    rows = rows_of(x, axis)
    if most is not None and x.is_list:
        rows = Segments(most, x.length, most)
    if offsets is None:
        return rows
    if len(x.shape) != 1:
        raise ValueError(f"with segments, {x.label} must have one dimension, not shape {x.shape}")
    return checked(plan, divided(plan, rows, offsets))


def _plan_sort(
    plan: Plan,
    axis: int | None,
    descending: bool,
    given: Argument,
    offsets: Argument,
    out: Operand | None,
) -> Operand:
    x = as_operand(given)
    keys, source = keys_of(plan.target, x), along(x, axis)
    shape = (x.size,) if axis is None else x.shape
    if out is None:
        out = new_like(plan, x, x.dtype) if x.is_list else plan.new_array(shape, x.dtype)
        target = along(out, axis)
    else:
        check_out(plan, out, x.dtype, shape, x)
        target = source if is_in_place(x, out, "sort") else along(out, axis)
        if isinstance(offsets, Operand):
            refuse_overlap(offsets, out)
            is_unchecked = not isinstance(offsets.given, np.ndarray)
            plan.checks_at_once = target is source and is_unchecked  # or x could no longer be read
    plan.read(x, most=(most := min(x.size, out.size)))
    sort_items(plan, source, keys, _segments_of(plan, x, axis, offsets, most), descending, target)
    return out


def _plan_argsort(
    plan: Plan,
    axis: int | None,
    descending: bool,
    wanted: npt.DTypeLike,
    given: Argument,
    offsets: Argument,
) -> Operand:
    x, dtype = plan.read(given), np.dtype(wanted)
    keys, source = keys_of(plan.target, x), along(x, axis)
    segments = _segments_of(plan, x, axis, offsets)
    if wanted is None or dtype.kind not in "iu" or not dtype.isnative:
        raise TypeError(f"dtype must be an integer type, not {wanted}")
    if segments.row_length - 1 > np.iinfo(dtype.str).max:
        raise ValueError(
            f"dtype is {dtype}, which cannot hold indices up to {segments.row_length - 1}"
            + ", as the capacity of x needs" * x.is_list
        )
    order = (
        new_like(plan, x, dtype)
        if x.is_list or axis is not None
        else plan.new_array((x.size,), dtype)
    )
    find_order(plan, source, keys, segments, descending, along(order, axis))
    return order


def _plan_pairs(
    plan: Plan, descending: bool, given: Argument, offsets: Argument, *all_given: Argument
) -> tuple[Operand, ...]:
    x = as_operand(given, "keys")
    if len(x.shape) != 1:
        raise ValueError(
            f"keys must have one dimension, not shape {x.shape}: to order by several, make them a"
            " struct's fields"
        )
    columns, most = read_values(plan, x, all_given)
    keys, segments = keys_of(plan.target, x), _segments_of(plan, x, None, offsets, most)
    out, *outs = (new_like(plan, x, each.dtype, each.shape[1:]) for each in (x, *columns))
    has_one_column = keys.are_words and len(columns) == 1
    if not columns:
        sort_items(plan, x, keys, segments, descending, out)
    elif has_one_column and (words := rows_as_words(plan.target, segments, columns[0], outs[0])):
        sorter = WordSorter(plan, keys, segments, descending)
        sorter.sort(Columns(x, words[0]), Columns(out, words[1]))
    else:
        order = new_order(plan, x, segments)
        find_order(plan, x, keys, segments, descending, order, out)
        for each, result in zip(columns, outs, strict=True):
            gather(
                plan, each, Picks(order, most, segments.length, most), result, len(each.shape) - 1
            )
    return out, *outs
