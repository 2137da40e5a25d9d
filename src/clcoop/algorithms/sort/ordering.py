"""Adds a sort of any items to a plan. Views have the axis to sort along as their last."""

from pathlib import Path

from clcoop.algorithms.sort.job import Columns
from clcoop.algorithms.sort.keys import Keys, first_bytes, index_dtype, keys_of
from clcoop.algorithms.sort.words import WordSorter
from clcoop.algorithms.take.gather import Picks, copy_items, gather
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.segments import Segments
from clcoop.dispatch.tiling import launch_for_each
from clcoop.runtime.dtypes import unsigned


def sort_items(
    plan: Plan, x: Operand, keys: Keys, segments: Segments, descending: bool, out: Operand
) -> None:
    """In place, `out` is `x` itself."""
    if keys.are_words:
        WordSorter(plan, keys, segments, descending).sort(Columns(x), Columns(out))
        return
    order = new_order(plan, x, segments)
    sorted_ = plan.scratch_array(x.shape, x.dtype) if out is x else out
    find_order(plan, x, keys, segments, descending, order, sorted_)
    if out is x:
        copy_items(plan, sorted_, out, segments.length)


def new_order(plan: Plan, x: Operand, segments: Segments) -> Operand:
    return plan.scratch_array(x.shape, index_dtype(segments.row_length))


def find_order(
    plan: Plan,
    x: Operand,
    keys: Keys,
    segments: Segments,
    descending: bool,
    order: Operand,
    sorted_: Operand | None = None,
) -> None:
    """`order` is new memory. It gets the indices within each row, or into all of the segments."""
    if not segments.size:
        return
    if keys.are_words:
        WordSorter(plan, keys, segments, descending).argsort(x, order, sorted_)
        return
    _order_by_fields(plan, first_bytes(x), keys, segments, descending, order)
    if sorted_:
        rows, length = segments.size // segments.row_length, segments.row_length
        gather(
            plan,
            x,
            Picks(order, length, segments.length, length, outers=rows, is_along_rows=True),
            sorted_,
        )


def _order_by_fields(
    plan: Plan, x: Operand, keys: Keys, segments: Segments, descending: bool, order: Operand
) -> None:
    """A stable sort for each 32 bits of each field, the least significant first."""
    parts = plan.scratch_array((x.size,), unsigned(4))
    sorter, columns = (
        WordSorter(plan, keys_of(plan.target, parts), segments, descending),
        Columns(parts, order),
    )
    entry, views = Path(__file__).with_name("fields.cl"), {"x": x.side, "order": order.side}
    shared = segments.length, segments.size, segments.row_length, x, order, parts.memory
    fields = reversed(list(enumerate(keys.field_bytes)))
    rounds = [(field, shift) for field, nbytes in fields for shift in range(0, 8 * nbytes, 32)]
    code = keys.code
    for number, (field, shift) in enumerate(rounds):
        arguments = *shared, field, shift, int(number == 0)
        launch_for_each(plan, entry, "extract_part", x.size, arguments, views, {}, code)
        sorter.sort(columns, columns)
