"""Traced arrays and their views. A view of a computed array is that computation on views."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from clcoop.expr.tracer.graph import ArraySource, Axis, Step, Term, Window
from clcoop.runtime.memory.strides import Shape


class Shaped(NamedTuple):
    """A shape. Its first axis may be as long as a List argument, and then has its capacity here."""

    lengths: Shape = ()
    list_position: int | None = None

    def reduced(self, axes: Sequence[int], keepdims: bool = True) -> "Shaped":
        kept = [n for n in range(len(self.lengths)) if keepdims or n not in axes]
        lengths = tuple(1 if n in axes else self.lengths[n] for n in kept)
        return Shaped(lengths, None if 0 in axes else self.list_position)


class Value(NamedTuple):
    """An array, at one moment. Its loads count axes from the end, so it broadcasts as it is."""

    term: Term
    shape: Shaped


class Part(NamedTuple):
    """A view's place in an array."""

    window: Window
    shape: Shaped


def part_of(axes: Iterable[Axis], shape: Shaped) -> Part:
    """No index follows an axis of one item, since that may be broadcast."""
    rank, has_list = len(shape.lengths), shape.list_position is not None
    single = {n - rank for n in range(has_list, rank) if shape.lengths[n] == 1}
    return Part(tuple(Axis(each.start) if each.along in single else each for each in axes), shape)


def placed(places: Iterable[int | None], shape: Shaped) -> Part:
    """Each of an array's axes goes to that place in the shape. One of None gives its first item."""
    rank = len(shape.lengths)
    return part_of((Axis(0) if n is None else Axis(0, 1, n - rank) for n in places), shape)


@functools.lru_cache(maxsize=256)
def whole(shape: Shaped) -> Part:
    return placed(range(len(shape.lengths)), shape)


def within(outer: Window, inner: Window, first_operand: int = 0) -> Window:
    """The window of a view of a view. The operands that `inner` follows are numbered anew."""

    def composed(axis: Axis) -> Axis:
        if axis.along is None or axis.along >= 0:
            return axis
        start, step, along = inner[axis.along]
        along = along + first_operand if along is not None and along >= 0 else along
        return Axis(axis.start + axis.step * start, axis.step * step, along)

    return tuple(map(composed, outer))


def viewed(term: Term, window: Window, indices: Sequence[Term] = ()) -> Term:
    """`indices` are what the window of a gather follows."""

    def moved(step: Step) -> Step:
        if not isinstance(source := step.detail, ArraySource):
            return step
        own, operands = within(source.window, window, len(step.operands)), step.operands
        if any(axis.along is not None and axis.along >= len(operands) for axis in own):
            operands += tuple(each.number for each in indices)
        return Step("load", step.dtype, operands, source._replace(window=own))

    return term.graph.rewritten(term.number, moved)


def may_meet(first: Part, second: Part) -> bool:
    """False only if two parts of one array share no item."""

    def indices(part: Part) -> Iterable[tuple[int, int, int]]:
        for start, step, along in part.window:
            last = start if along is None else start + step * (part.shape.lengths[along] - 1)
            yield min(start, last), max(start, last), step

    return all(
        low <= other_high
        and other_low <= high
        and (low - other_low) % (math.gcd(step, other_step) or 1) == 0
        for (low, high, step), (other_low, other_high, other_step) in zip(
            indices(first), indices(second), strict=True
        )
    )
