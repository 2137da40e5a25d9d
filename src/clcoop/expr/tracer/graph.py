"""What a traced function computes for one item: typed steps, each on earlier ones."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from clcoop.runtime.dtypes import DType

BOOL = np.dtype(np.bool_)


class Axis(NamedTuple):
    """A view's index along one axis of an array, which is ``start + step * i``."""

    start: int
    step: int = 0
    # If negative, `i` is the index along that axis of the view. Else it is that operand of a load.
    along: int | None = None


Window = tuple[Axis, ...]


class ArraySource(NamedTuple):
    """A view of an array that the function was given or has made, or of a field of one."""

    position: int
    fields: tuple[str, ...] = ()
    window: Window = ()
    is_length: bool = False  # of a List, in place of its items


class Step(NamedTuple):
    op: str  # load, scalar, literal, cast, where, shift, total, or one of primitives.py
    dtype: DType
    operands: tuple[int, ...] = ()
    # A load's ArraySource, a scalar's slot on the tape, a literal's bytes, the offsets of a
    # stencil's shift, or the operator of a total along a row that a kernel holds.
    detail: Hashable = None


class Graph:
    """Equal steps are kept once."""

    def __init__(self, steps: Iterable[Step] = ()) -> None:
        self._steps = list(steps)
        self._numbers = {step: number for number, step in enumerate(self._steps)}

    def add(self, step: Step) -> "Term":
        if (number := self._numbers.setdefault(step, len(self._steps))) == len(self._steps):
            self._steps.append(step)
        return self.term(number)

    def term(self, number: int) -> "Term":
        return Term(self, number, self._steps[number].dtype)

    def step(self, number: int) -> Step:
        return self._steps[number]

    def needed_for(self, *results: int) -> dict[int, Step]:
        return needed_for(self._steps, results)

    def rewritten(
        self, result: int, change: Callable[[Step], Step], into: "Graph | None" = None
    ) -> "Term":
        """Adds what `change` makes of each step that `result` needs, given its new operands."""
        graph, numbers = into or self, dict[int, int]()
        for number, step in self.needed_for(result).items():
            operands = tuple(numbers[each] for each in step.operands)
            numbers[number] = graph.add(change(step._replace(operands=operands))).number
        return graph.term(numbers[result])

    def literal(self, value: Any, dtype: DType) -> "Term":
        return self.add(Step("literal", dtype, (), np.array(value, dtype).tobytes()))

    def steps(self) -> tuple[Step, ...]:
        return tuple(self._steps)


def needed_for(steps: Sequence[Step], results: Iterable[int]) -> dict[int, Step]:
    """Those of `steps` that `results` depend on, in order, by number."""
    needed, pending = set[int](), list(results)
    while pending:
        if (number := pending.pop()) not in needed:
            needed.add(number)
            pending += steps[number].operands
    return {number: steps[number] for number in sorted(needed)}


def _operator(op: str, dtype: DType | None = None) -> Callable[["Term", Any], "Term"]:
    return lambda self, other: self.apply(op, other, dtype=dtype)


class Term:
    """A step's value. Its operators promote nothing: a number beside it becomes a literal of its
    type, and another term must have that type already."""

    __slots__ = ("dtype", "graph", "number")

    def __init__(self, graph: Graph, number: int, dtype: DType) -> None:
        self.graph, self.number, self.dtype = graph, number, dtype

    def sources(self) -> list[ArraySource]:
        """What it loads."""
        details = (step.detail for step in self.graph.needed_for(self.number).values())
        return [each for each in details if isinstance(each, ArraySource)]

    def like(self, value: "Term | complex") -> "Term":
        return value if isinstance(value, Term) else self.graph.literal(value, self.dtype)

    def apply(self, op: str, *others: "Term | complex", dtype: DType | None = None) -> "Term":
        operands = (self.number, *(self.like(other).number for other in others))
        return self.graph.add(Step(op, self.dtype if dtype is None else dtype, operands))

    def cast(self, dtype: DType) -> "Term":
        """As ``astype`` does."""
        if dtype == self.dtype:
            return self
        if dtype.kind == "c":
            real, imag = self.parts()
            part = np.finfo(dtype).dtype
            return real.cast(part).apply("complex", imag.cast(part), dtype=dtype)
        if self.dtype.kind == "c":
            real, imag = self.parts()
            return real.cast(BOOL) | imag.cast(BOOL) if dtype == BOOL else real.cast(dtype)
        return self.differs(0) if dtype == BOOL else self.apply("cast", dtype=dtype)

    def parts(self) -> "tuple[Term, Term]":
        """The real and the imaginary one."""
        if self.dtype.kind != "c":
            return self, self.like(0)
        part = np.finfo(self.dtype).dtype
        return self.apply("real", dtype=part), self.apply("imag", dtype=part)

    def choose(self, if_true: "Term | complex", if_false: "Term | complex") -> "Term":
        """``np.where`` on this truth value. One of the two must be a term."""
        typed = if_true if isinstance(if_true, Term) else if_false
        assert isinstance(typed, Term)
        return self.apply("where", typed.like(if_true), typed.like(if_false), dtype=typed.dtype)

    def __neg__(self) -> "Term":
        return self.apply("negative")

    def __abs__(self) -> "Term":
        return self.apply("absolute")

    def __invert__(self) -> "Term":
        return self.apply("invert")

    __add__, __sub__ = _operator("add"), _operator("subtract")
    __mul__, __truediv__ = _operator("multiply"), _operator("divide")
    __and__, __or__ = _operator("bitwise_and"), _operator("bitwise_or")
    __lt__, __gt__ = _operator("less", BOOL), _operator("greater", BOOL)
    __ge__ = _operator("greater_equal", BOOL)
    equals, differs = _operator("equal", BOOL), _operator("not_equal", BOOL)
