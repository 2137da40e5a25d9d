"""Checks the arguments of a ``Partition``, and chooses what they leave open."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

from clcoop.dispatch.parts import Decomposition
from clcoop.expr.tracer.stages import AXES
from clcoop.runtime.counts import whole_number
from clcoop.runtime.memory.strides import Shape

_LONGEST_AXIS = 2**62


def decomposition_of(shape: Any, dims: Any, lengths: Any, ranks: int) -> Decomposition:
    axes = shape if isinstance(shape, Iterable) else [shape]
    sides = tuple(whole_number("each side of shape", side, 1, _LONGEST_AXIS) for side in axes)
    if len(sides) not in AXES:
        raise ValueError(f"shape must have 1, 2 or 3 axes, not {len(sides)}")
    if dims is None:
        others = len(sides) - 1
        counts, lengths = (ranks, *[1] * others), [lengths, *[None] * others]
    else:
        given = _for_each_axis("dims", dims, sides)
        counts = tuple(whole_number("each of dims", each, 0, _LONGEST_AXIS) for each in given)
        counts = _filled(counts, sides, ranks)
        lengths = _for_each_axis(
            "lengths, beside dims,", [None] * len(sides) if lengths is None else lengths, sides
        )
    return Decomposition(tuple(map(_lengths_along, range(len(sides)), lengths, sides, counts)))


def _for_each_axis(label: str, given: Any, sides: Shape) -> list[Any]:
    if not isinstance(given, Iterable):
        raise TypeError(f"{label} must have an entry for each axis, and is {given!r}")
    if len(entries := list(given)) != len(sides):
        raise ValueError(f"{label} must have an entry for each of {len(sides)} axes: {entries}")
    return entries


def _filled(dims: Shape, sides: Shape, ranks: int) -> Shape:
    """Each 0 is chosen so that the cuts have the least area, and else lie on earlier axes."""

    def cost(counts: Shape) -> tuple[bool, Fraction, Shape]:
        pairs = list(zip(counts, sides, strict=True))
        area = sum((Fraction(count - 1, side) for count, side in pairs), Fraction())
        return any(count > side for count, side in pairs), area, counts[::-1]

    if (best := min(_factorings(dims, ranks), key=cost, default=None)) is None:
        verb = "does not divide" if 0 in dims else "is not"
        product = math.prod(filter(None, dims))
        raise ValueError(f"the product of dims, {product}, {verb} the number of ranks, {ranks}")
    return best


def _factorings(dims: Shape, ranks: int) -> Iterator[Shape]:
    if not dims:
        yield from [()] * (ranks == 1)
        return
    for first in [dims[0]] if dims[0] else range(1, ranks + 1):
        if ranks % first == 0:
            yield from ((first, *rest) for rest in _factorings(dims[1:], ranks // first))


def _lengths_along(axis: int, lengths: Any, whole: int, ranks: int) -> Shape:
    if whole < ranks:
        raise ValueError(f"axis {axis} has {whole} cells, which is too few for {ranks} ranks")
    if lengths is None:
        return tuple(whole // ranks + (rank < whole % ranks) for rank in range(ranks))
    if not isinstance(lengths, Iterable):
        kind = type(lengths).__name__
        raise TypeError(f"lengths along axis {axis} must be a list of integers, not {kind}")
    given = tuple(whole_number("each of lengths", length, 1, whole) for length in lengths)
    if (len(given), sum(given)) != (ranks, whole):
        raise ValueError(f"lengths must be {ranks} numbers that add up to {whole}, not {given}")
    return given
