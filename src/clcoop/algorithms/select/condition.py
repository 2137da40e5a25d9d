"""The `keep` of select in any of its forms, as the plans see it."""

from collections.abc import Sequence

from clcoop.algorithms.select.expression import expression_values
from clcoop.algorithms.select.keep import KeepValues, function_values
from clcoop.algorithms.select.members import Member
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Argument, Plan
from clcoop.expr.tracer.tracer import Tracer

# An expression, a traced function, or None for a mask; and the names in args.
Condition = tuple[str | Tracer | None, tuple[str, ...]]


def keep_values(
    plan: Plan,
    condition: Condition,
    mask: Operand | None,
    values: Sequence[Argument],
    leader: Operand,
    members: Sequence[Member],
    is_tuple: bool = False,
) -> KeepValues:
    """The `leader` has an item for each that is tested."""
    test, names = condition
    args = dict(zip(names, values, strict=True))
    if isinstance(test, str):
        return expression_values(plan, test, args, leader, members, is_tuple)
    if test is not None:
        return function_values(plan, test, args, leader, members)
    assert mask is not None
    _check_mask(mask, leader)
    return KeepValues(None, [], [mask], [mask], reads_x=False)


def _check_mask(mask: Operand, x: Operand) -> None:
    if x.is_list and len(mask.shape) != 1:
        raise ValueError(f"keep must have one dimension, as a List has, not {len(mask.shape)}")
    if not x.is_list and not mask.is_list and mask.shape not in (x.shape, (x.size,)):
        raise ValueError(f"keep has shape {mask.shape}, and x has shape {x.shape}")


def most_items(x: Operand, indexed: list[Operand]) -> int:
    """How many items x may have. A list's length is checked against this on the device."""
    for array in indexed:
        if not x.is_list and array.size < x.size:
            raise ValueError(
                f"{array.label} has {array.size} items, and keep reads it at {x.size} places"
            )
    return min([x.size, *(array.size for array in indexed)])
