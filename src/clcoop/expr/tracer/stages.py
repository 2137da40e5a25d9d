"""Cuts a traced stencil into stages, one for each field that it returns.

A stage reads the arguments, and the new values of earlier stages' fields, at offsets. Any other
value that the function indexes is computed again at that offset.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

from clcoop.expr.tracer.formula import Formula
from clcoop.expr.tracer.graph import ArraySource, Graph, Step, Term, needed_for
from clcoop.runtime.dtypes import DType

LARGEST_RADIUS = 16
Offset = tuple[int, int, int]  # along planes, rows and columns
CENTRE: Offset = (0, 0, 0)
AXES = {1: (2,), 2: (0, 2), 3: (0, 1, 2)}  # the first of several is the one that is streamed


class Read(NamedTuple):
    """Arrays are numbered: the fields, the coefficients, and then the fields' new values."""

    array: int
    offset: Offset


class Stage(NamedTuple):
    field: int
    steps: tuple[Step, ...]  # each load's detail is a Read
    result: int

    @property
    def reads(self) -> list[Read]:
        return [cast(Read, step.detail) for step in self.steps if step.op == "load"]


def on_three_axes(numbers: Sequence[int], otherwise: int) -> Offset:
    given = dict(zip(AXES[len(numbers)], numbers, strict=True))
    return given.get(0, otherwise), given.get(1, otherwise), given.get(2, otherwise)


def stages_of(formula: Formula, arrays: Sequence[int], dtype: DType) -> tuple[Stage, ...]:
    """In an order in which they can run. `arrays` has the positions of the array arguments."""
    new_arrays: dict[int, int] = {}  # by step
    stages = []
    for field, result in sorted(enumerate(formula.returned), key=lambda pair: pair[1].step):
        graph = Graph()
        value = _flatten(graph, formula.steps, result.step, arrays, new_arrays, dtype).cast(dtype)
        stages.append(Stage(field, *contracted(graph.steps(), value.number)))
        if formula.steps[result.step].operands:
            new_arrays.setdefault(result.step, len(arrays) + field)
    return tuple(stages)


def copying_stage(field: int, array: int, dtype: DType) -> Stage:
    return Stage(field, (Step("load", dtype, (), Read(array, CENTRE)),), 0)


def _flatten(
    graph: Graph,
    steps: Sequence[Step],
    result: int,
    arrays: Sequence[int],
    new_arrays: Mapping[int, int],
    dtype: DType,
) -> Term:
    """Adds what `result` needs to `graph`, with each shift moved down to the loads."""
    terms: dict[tuple[int, Offset], Term] = {}
    pending = [(result, CENTRE)]
    while pending:
        number, offset = wanted = pending[-1]
        step = steps[number]
        operands = [(each, _after(step, offset)) for each in step.operands]
        if number in new_arrays:
            terms[wanted] = _load(graph, new_arrays[number], offset, dtype).cast(step.dtype)
        elif step.op == "load":
            array = arrays.index(cast(ArraySource, step.detail).position)
            terms[wanted] = _load(graph, array, offset, step.dtype)
        elif missing := [each for each in operands if each not in terms]:
            pending += reversed(missing)
            continue
        elif step.op == "shift":
            terms[wanted] = terms[operands[0]]
        else:
            numbers = tuple(terms[each].number for each in operands)
            terms[wanted] = graph.add(step._replace(operands=numbers))
        pending.pop()
    return terms[result, CENTRE]


def _after(step: Step, offset: Offset) -> Offset:
    if step.op != "shift":
        return offset
    shift = on_three_axes(cast(tuple[int, ...], step.detail), 0)
    total = offset[0] + shift[0], offset[1] + shift[1], offset[2] + shift[2]
    if (radius := max(map(abs, total))) > LARGEST_RADIUS:
        raise ValueError(
            f"the stencil reads a cell {radius} away, and the most is {LARGEST_RADIUS}: an index"
            " is an offset from the cell, and those of values computed from one another add up"
        )
    return total


def _load(graph: Graph, array: int, offset: Offset, dtype: DType) -> Term:
    return graph.add(Step("load", dtype, (), Read(array, offset)))


# ---- Joins multiplications to additions, which nearly halves a stencil's arithmetic.
# A compiler would choose differently from kernel to kernel. Chosen here, each gives the same bits.


def contracted(steps: tuple[Step, ...], result: int) -> tuple[tuple[Step, ...], int]:
    """The new steps, and the result's number among them."""
    needed = needed_for(steps, [result])
    uses = Counter(operand for step in needed.values() for operand in step.operands)
    products = {
        number
        for number, step in needed.items()
        if step.op == "multiply" and step.dtype.kind == "f" and uses[number] == 1
    }
    absorbed = {  # by each sum
        number: max(products.intersection(step.operands))
        for number, step in needed.items()
        if step.op in ("add", "subtract")
        and products.intersection(step.operands)
        # Of two products only one could go unrounded, and then equal ones would not cancel.
        and not all(steps[each].op == "multiply" for each in step.operands)
    }
    graph, terms, gone = Graph(), dict[int, Term](), set(absorbed.values())
    for number, step in needed.items():
        if number in absorbed:
            terms[number] = _fused(steps, step, absorbed[number], terms)
        elif number not in gone:
            operands = tuple(terms[each].number for each in step.operands)
            terms[number] = graph.add(step._replace(operands=operands))
    return graph.steps(), terms[result].number


def _fused(steps: Sequence[Step], total: Step, product: int, terms: dict[int, Term]) -> Term:
    left, right = (terms[each] for each in steps[product].operands)
    is_first = total.operands[0] == product
    other = terms[total.operands[is_first]]
    if total.op == "subtract":
        left, other = (left, -other) if is_first else (-left, other)
    return left.apply("fma", right, other)
