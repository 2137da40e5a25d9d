"""``unique``: a sort, and then the kernels of unique.cl."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyopencl as cl

from clcoop.algorithms.runs.runs import find_runs, first_axis_items
from clcoop.algorithms.sort.job import Columns
from clcoop.algorithms.sort.keys import INDEX, index_dtype, keys_of
from clcoop.algorithms.sort.ordering import find_order, new_order, sort_items
from clcoop.algorithms.sort.words import WordSorter, sorts_serially
from clcoop.algorithms.take.gather import Picks, copy_items, gather
from clcoop.dispatch.call import call
from clcoop.dispatch.lengths import new_like, new_rows
from clcoop.dispatch.operands import ArrayInput, Operand, given_axis, normal_axis
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.segments import Segments, rows_of
from clcoop.runtime.launch.fitting import group_size_for
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List

_WINDOW_BITS = 20
_OWN_RUNS = 16  # the most of a work-item, so that few runs leave few groups idle


def unique(
    x: ArrayInput | List,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """Remove duplicates: find the distinct items or rows in sorted order, as `np.unique` does.

    As in NumPy, all NaNs count as one item, but a row or a struct that holds a NaN equals no other.
    It does not wait, unless `axis` is a later axis than the first.

    Args:
        x: An array or a `List`, of any dtype that `sort` takes.
        return_index: If true, it also returns a `List` of each distinct item's first index in `x`.
        return_inverse: If true, it also returns, for each item of `x`, its index among the distinct
            items. That result is a `List` if `x` is one, and otherwise a device array.
        return_counts: If true, it also returns a `List` of how often each distinct item occurs.
        axis: The axis whose slices are compared, such as 0 for distinct rows. By default, single
            items are compared.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        A `List` of the distinct items, since the data decides their number. Along a later axis than
        the first, it is a device array. With any of the three options, the result is a tuple that
        goes on with the int64 results that were asked for, in the order above.

    Raises:
        TypeError: The items cannot be sorted.
        ValueError: `axis` is out of range, the rows are empty, or `x` is a list of rows and `axis`
            is not 0.

    Example:
        >>> items, counts = clcoop.unique(np.int32([4, 1, 4]), return_counts=True)
        >>> items.get().tolist(), counts.get().tolist()
        ([1, 4], [1, 2])
    """
    axis = given_axis(axis)
    options = axis, bool(return_index), bool(return_inverse), bool(return_counts)
    items, *others = call(_plan, options, ("x",), (x,), queue, allocator, wait_for)
    if axis and (axis := axis % (1 + len(items.dtype.shape))):
        items = call(_plan_moved, (axis,), ("x",), (items.array(),), None, allocator, None)
    return (items, *others) if others else items


def _plan(
    plan: Plan,
    axis: int | None,
    gives_index: bool,
    gives_inverse: bool,
    gives_counts: bool,
    given: Argument,
) -> tuple[Operand, ...]:
    x = _items_of(plan, plan.read(given), axis)
    keys, rows, size = keys_of(plan.target, x, are_rows=True), rows_of(x, None), x.size
    sorted_, order = plan.scratch_array((size,), x.dtype), None
    if gives_index or gives_inverse:
        find_order(plan, x, keys, rows, False, order := new_order(plan, x, rows), sorted_)
    else:
        sort_items(plan, x, keys, rows, False, sorted_)

    word = index_dtype(size)
    starts = plan.scratch_array((size + 1,), word)
    numbers = plan.scratch_array((size,), word) if gives_inverse else None
    entry = Path(__file__).with_suffix(".cl")
    tiled, count = find_runs(plan, entry, sorted_, x.length, starts, numbers)

    items = new_rows(plan, size, x.dtype.base, x.dtype.shape)
    first_indices, counts = (
        new_rows(plan, size, INDEX) if is_so else None for is_so in (gives_index, gives_counts)
    )
    lists: list[object] = []
    for each in (items, first_indices, counts):
        lists += (each.memory, each.length) if each else (None, None)
        if each:
            plan.refill(each)
    if not keys.are_words:
        gather(plan, sorted_, Picks(starts, size, count, size), items.expanded())
    inverse = new_like(plan, x, INDEX) if gives_inverse else None
    moved = _by_window(plan, rows, Columns(order, numbers)) if inverse else Columns()
    memories = (each and each.memory for each in (sorted_, starts, order, *moved, inverse))
    group_size = group_size_for(plan.target, 256)
    sizes = size // (group_size * (1 if inverse else _OWN_RUNS)) + 1, group_size
    plan.launch(tiled.kernels["describe_runs"], *sizes, x.length, size, count, *memories, *lists)
    return tuple(filter(None, (items, first_indices, inverse, counts)))


def _by_window(plan: Plan, rows: Segments, pairs: Columns) -> Columns:
    """In the order of their indices' high bits, so that a GPU scatters them within its cache."""
    if rows.size <= 4 << _WINDOW_BITS or sorts_serially(plan.target):
        return pairs
    ordered = Columns(*(plan.scratch_array((rows.size,), index_dtype(rows.size)) for _ in pairs))
    keys = keys_of(plan.target, as_operand(ordered.keys))._replace(ignored_bits=_WINDOW_BITS)
    WordSorter(plan, keys, rows, False).sort(pairs, ordered)
    return ordered


def _items_of(plan: Plan, given: Operand, axis: int | None) -> Operand:
    """Along an axis, each item is a row with no gaps."""
    x = given.expanded()
    rank, first = len(x.shape), None if axis is None else normal_axis(axis, x.shape)
    if x.is_list and rank > 1 and first != 0:
        raise ValueError("x is a List of rows, so axis must be 0")
    if first is None or rank == 1:
        return x
    x = x.with_last(*(each for each in range(rank) if each != first))
    if 0 in x.shape[1:]:
        raise ValueError(f"x has shape {given.shape}, so its rows along axis {axis} are empty")
    return first_axis_items(plan, x)


def _plan_moved(plan: Plan, axis: int, given: Argument) -> Operand:
    """A copy with the first axis moved back to where it was."""
    rows = plan.read(as_operand(given))
    x = rows.with_last(0, *range(axis + 1, len(rows.shape)))
    copy_items(plan, x, out := plan.new_array(x.shape, x.dtype))
    return out
