"""``top_k``. Its kernels are in top_k.cl."""

from collections.abc import Iterable

import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.radix_select.radix_select import Selection, suits_selection
from clcoop.algorithms.sort.job import Columns
from clcoop.algorithms.sort.keys import INDEX, Keys, keys_of
from clcoop.algorithms.sort.ordering import find_order
from clcoop.algorithms.sort.words import WordSorter
from clcoop.algorithms.take.gather import Picks, gather
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import ArrayInput, Operand, along, given_axis, normal_axis
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.segments import Segments, rows_of
from clcoop.runtime.counts import checked_count, whole_number
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List


def top_k(
    x: ArrayInput | List,
    k: int,
    *,
    axis: int | None = -1,
    largest: bool = True,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> tuple[cla.Array, cla.Array]:
    """Find the `k` largest or smallest items and their indices, without waiting.

    They are the first `k` items of a stable `sort`. So they come in order, and among equal items
    the earliest come first.

    Args:
        x: An array or a `List`.
        k: How many items to find, from 0 to the length of the axis.
        axis: The axis to search along. With `None`, all the items are searched in C order.
        largest: If false, it finds the smallest items.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        Two device arrays: the items, and their int64 indices. They have the shape of `x` with `k`
        as the length of the axis, or are flat with `axis=None`.

    Raises:
        TypeError: The items cannot be sorted, or `k` is not an integer.
        ValueError: `k` or `axis` is out of range.
        DeviceError: A list has fewer than `k` items. This is deferred: reading a result raises it.

    Example:
        >>> items, indices = clcoop.top_k(np.int32([4, 9, 1, 9]), 3)
        >>> items.get().tolist(), indices.get().tolist()
        ([9, 9, 4], [1, 3, 0])
    """
    options = whole_number("k", k, 0), given_axis(axis), bool(largest)
    results: tuple[cla.Array, cla.Array] = call(
        _plan, options, ("x",), (x,), queue, allocator, wait_for
    )
    return results


def _plan(
    plan: Plan, k: int, axis: int | None, largest: bool, given: Argument
) -> tuple[Operand, Operand]:
    x = plan.read(as_operand(given), fewest=k)
    keys, source, rows = keys_of(plan.target, x), along(x, axis), rows_of(x, axis)
    limit = "the capacity of x" if x.is_list else "the length of x along the axis"
    checked_count("k", k, 0, rows.row_length, f", {limit}")
    shape = [x.size] if axis is None else list(x.shape)
    shape[0 if axis is None else normal_axis(axis, x.shape)] = k
    results = plan.new_array(tuple(shape), x.dtype), plan.new_array(tuple(shape), INDEX)
    items, indices = (along(each, axis) for each in results)
    if not items.size:
        return results
    if suits_selection(keys, rows, queries=1):
        kept = _select(plan, source, keys, rows, k, largest)
        WordSorter(plan, keys, Segments(items.size, None, k), largest).sort(
            kept, Columns(items, indices)
        )
        return results
    sorted_, order = (
        plan.scratch_array(source.shape, x.dtype),
        plan.scratch_array(source.shape, INDEX),
    )
    find_order(plan, source, keys, rows, largest, order, sorted_)
    for whole, first in ((sorted_, items), (order, indices)):
        gather(plan, whole, Picks(None, k, None, rows.row_length, outers=rows.number), first)
    return results


def _select(plan: Plan, x: Operand, keys: Keys, rows: Segments, k: int, largest: bool) -> Columns:
    """Each row's items, and their indices, in the order of those."""
    selection = Selection(plan, "top_k.cl", x, keys, rows, {})
    selection.select(1, largest, k)
    groups = rows.number * selection.spans
    items, indices = (plan.scratch_array((rows.number, k), dtype) for dtype in (x.dtype, INDEX))
    selection.launch("tally_spans", groups, 1, tallies := plan.scratch(16 * groups))
    selection.launch("collect", groups, 1, tallies, k, items.memory, indices.memory)
    return Columns(items, indices)
