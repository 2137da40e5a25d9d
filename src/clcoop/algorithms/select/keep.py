"""The arguments of select's `keep`, and a Python function as that. It becomes an expression."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from clcoop.algorithms.select.members import Member
from clcoop.algorithms.take.gather import dense_copy
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Argument, Compute, Plan
from clcoop.dispatch.tracing import trace_call
from clcoop.expr.predicates import Keep, Slots, Variable, traced_keep
from clcoop.expr.tracer.formula import Formula
from clcoop.expr.tracer.graph import ArraySource, needed_for
from clcoop.expr.tracer.masks import inverted_masks, inverted_truth
from clcoop.expr.tracer.scalars import as_dtype
from clcoop.expr.tracer.tracer import Tracer
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.strides import kind_of


class KeepValues(NamedTuple):
    code: Any  # a Keep, unless it is a mask
    arguments: list[object]  # the kernels' last
    arrays: list[Operand]
    indexed: list[Operand]  # those that need an item for each of x's
    reads_x: bool = True  # whether it uses the first member's plain item, as the kernel loads it


def add_array(keep: KeepValues, name: str, array: Operand, is_indexed: bool) -> Variable:
    if array.side.form.rank:
        raise ValueError(
            f"{array.label} is not contiguous in C order, but keep sees only a pointer: pass a"
            " contiguous copy"
        )
    keep.arguments.extend((array.memory, array.offset))
    keep.arrays.append(array)
    if array.shape and is_indexed:
        keep.indexed.append(array)
    return Variable(name, array.dtype, array.side.form.alignment, is_zero_d=not array.shape)


def add_member(plan: Plan, keep: KeepValues, name: str, member: Member) -> Variable:
    """The code sees its item or row at `i`."""
    whole = dense_copy(plan, member.whole) if member.whole.side.form.rank else member.whole
    keep.arguments.extend((whole.memory, whole.offset))
    step = member.dtype.itemsize // whole.dtype.itemsize
    alignment = whole.side.form.alignment
    return Variable(name, whole.dtype, alignment, is_zero_d=not member.row, step=step)


def function_values(
    plan: Plan,
    tracer: Tracer,
    args: Mapping[str, Argument],
    leader: Operand,
    members: Sequence[Member],
) -> KeepValues:
    """The function takes an item of each member, and then `args`."""
    keep, arrays = KeepValues(None, [], [], []), []
    for position, (name, value) in enumerate(args.items(), start=len(members)):
        if not isinstance(name, str):
            raise TypeError(f"args must have names for keys, not {name!r}")
        if isinstance(value, Operand):
            _check_array(value, leader)
            arrays.append(add_array(keep, f"array{position}", value, is_indexed=True))
    wholes = [each.whole for each in members]
    items = [Operand(x.label, kind_of(x.dtype, (1,), (0,), 0), x.place, x.array) for x in wholes]
    labels = [*(x.label for x in wholes), *(f"args[{name!r}]" for name in args)]
    formula = trace_call(plan, tracer, labels, [*items, *args.values()], names=tuple(args))
    used = _positions_read(formula)
    for position, member in enumerate(members):
        if position in used and member.row:
            raise TypeError(
                f"keep is a function, which cannot read the rows of {member.whole.label}: use a"
                " mask, or an expression such as 'x[0] > 0'"
            )
        if position in used and position > 0:
            named = add_member(plan, keep, f"array{position}", member)
            arrays.append(named._replace(is_zero_d=False, step=0))  # as those of args are
    code, slots = _checked_keep(formula, tuple(arrays))
    keep.arguments.extend(plan.compute(_bytes_of(*each)) for each in slots)
    return keep._replace(code=code, reads_x=0 in used)


def _positions_read(formula: Formula) -> set[int]:
    steps = needed_for(formula.steps, [each.step for each in formula.returned]).values()
    return {step.detail.position for step in steps if isinstance(step.detail, ArraySource)}


def _check_array(array: Operand, x: Operand) -> None:
    if array.is_list:
        raise TypeError(f"{array.label} is a List: pass its array()")
    if array.shape and (len(array.shape) != 1 if x.is_list else array.shape != x.shape):
        wanted = "one dimension" if x.is_list else f"x's shape, {x.shape},"
        raise ValueError(f"{array.label} has shape {array.shape}, and needs {wanted} or none")


def _bytes_of(slot: int, dtype: DType) -> Compute:
    return lambda tape, _: as_dtype(tape[slot], dtype).tobytes()


@functools.lru_cache(maxsize=256)
def _checked_keep(formula: Formula, arrays: tuple[Variable, ...]) -> tuple[Keep, Slots]:
    if formula.assigned:
        raise TypeError("keep may not change its arguments in place")
    if formula.is_tuple:
        raise TypeError("keep must return one truth value for each item")
    if (dtype := formula.steps[formula.returned[0].step].dtype).kind not in "biu":
        raise TypeError(f"keep must return bools or integers, not {dtype}")
    if formula.returned[0].step in inverted_masks(formula.steps):
        raise inverted_truth()
    if formula.faults:
        raise TypeError("keep raises integers to signed powers: cast those to floats or unsigned")
    return traced_keep(formula, arrays)
