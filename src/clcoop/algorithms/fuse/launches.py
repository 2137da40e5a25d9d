"""Adds a fused call's arrays and kernels to a plan."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clcoop.algorithms.fuse.arrays import Array, Role
from clcoop.algorithms.fuse.kernels.program import Place
from clcoop.algorithms.fuse.memory import check_hazards, is_in_place, real_hazards
from clcoop.algorithms.fuse.schedule import FusedSchedule, schedule_for
from clcoop.dispatch.lengths import new_like
from clcoop.dispatch.operands import START, Operand
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.expr.tracer.formula import Formula


def plan_formula(
    plan: Plan, formula: Formula, labels: tuple[str, ...], count: int, given: Sequence[Argument]
) -> Any:
    """The first `count` are the arguments, and the rest the outs. Returns what the call does."""
    kinds = tuple(each.kind if isinstance(each, Operand) else None for each in given)
    call = plan.target, formula, labels, kinds[:count], kinds[count:]
    schedule = schedule_for(*call, False)
    if any(is_in_place(each, given) for each in real_hazards(schedule.hazards, given)):
        schedule = schedule_for(*call, True)
    results = plan_schedule(plan, schedule, given)
    return results if formula.is_tuple else results[0] if results else None


def plan_schedule(
    plan: Plan, schedule: FusedSchedule, given: Sequence[Argument]
) -> tuple[Operand, ...]:
    """Returns the results."""
    operands = {n: each for n, each in enumerate(given) if isinstance(each, Operand)}
    for position, fewest, most, first in schedule.list_rules:
        plan.read(operands[position], fewest=fewest, most=most)
        if first is not None and first != position:
            plan.require_length(operands[position], operands[first].length, most)
    for number in schedule.read:
        if not operands[number].is_list:
            plan.read(operands[number])
    for number, model in schedule.written:
        like = None if model is None else operands[model]
        _write(plan, operands[number], like, any(r.position == number for r in schedule.list_rules))
    check_hazards(schedule.hazards, given)

    places = {
        number: _place(plan, array, operands)
        for number, array in enumerate(schedule.arrays)
        if array is not None
    }
    for launch in schedule.launchers:
        launch(plan, places)
    plan.traffic = schedule.traffic
    return tuple(as_operand(places[number].operand) for number in schedule.returned)


def _write(plan: Plan, out: Operand, like: Operand | None, is_argument: bool) -> None:
    if isinstance(out.given, np.ndarray):
        raise TypeError(
            f"the function changes {out.label} in place, so that must be a pyopencl.array.Array,"
            " not a NumPy array"
        )
    if out.is_list:
        plan.refill(plan.again(out) if is_argument else out, length_of=like)
    else:
        plan.write(out)


def _place(plan: Plan, array: Array, operands: dict[int, Operand]) -> Place:
    role, view, position = array
    if role is Role.FAULTS:
        return Place(plan.faults(), 0)
    if role is Role.LENGTH:
        return Place(operands[position or 0].length, 0)
    if role is Role.SCRATCH:
        operand = plan.scratch_array(view.shape, view.dtype)
        return Place(operand.memory, 0, operand)
    if role is Role.GIVEN:
        operand = operands[view.array]
    elif position is None:
        operand = plan.new_array(view.shape, view.dtype, view.strides)
    else:
        operand = new_like(plan, operands[position], view.dtype, view.shape[1:])
    return Place(operand.memory, 0 if operand.is_list else operand.place + START, operand)
