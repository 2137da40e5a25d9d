"""Adds a sort of any items to a plan. Views have the axis to sort along as their last."""

import functools
from collections.abc import Sequence
from pathlib import Path

from clcoop.algorithms.sort.job import Columns
from clcoop.algorithms.sort.keys import Keys, first_bytes, index_dtype, keys_of
from clcoop.algorithms.sort.words import WordSorter
from clcoop.algorithms.take.gather import Picks, copy_items, gather
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.segments import Segments
from clcoop.dispatch.tiling import launch_for_each
from clcoop.expr.c_types import check_dtype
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


@functools.lru_cache(maxsize=64)
def value_labels(count: int, *others: str) -> tuple[str, ...]:
    """For the keys, any `others`, and so many values."""
    return "keys", *others, *(f"values[{number}]" for number in range(count))


def read_values(plan: Plan, keys: Operand, given: Sequence[Argument]) -> tuple[list[Operand], int]:
    """Has the plan read the keys, and values with a row for each. Returns those, and how many rows
    all have room for."""
    columns = [
        _checked_values(plan, keys, as_operand(each, f"values[{number}]"))
        for number, each in enumerate(given)
    ]
    most = min(each.shape[0] for each in (keys, *columns))
    plan.read(keys, most=most if keys.is_list else keys.size)
    for each in columns:
        if each.is_list:
            plan.require_length(each, keys.length, keys.size)
    return columns, most


def _checked_values(plan: Plan, keys: Operand, given: Operand) -> Operand:
    values = plan.read(given).expanded()
    check_dtype(values.label, values.dtype, has_double=True)  # they are only moved
    if not values.shape:
        raise ValueError(f"{values.label} must have a row for each key, but has no dimensions")
    rows = values.shape[0]
    if not keys.is_list and (rows < keys.size or (rows > keys.size and not values.is_list)):
        raise ValueError(f"{values.label} has {rows} rows, and there are {keys.size} keys")
    return values
