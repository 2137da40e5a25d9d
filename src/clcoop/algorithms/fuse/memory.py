"""Where the arrays of a fused call lie, and which of them may not overlap."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from clcoop.expr.tracer.graph import Window
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.allocation import distance_between, same_places
from clcoop.runtime.memory.strides import WORD_BYTES, Shape, Spread, dense_strides, spreads_meet


class View(NamedTuple):
    """Some items of one of a call's arrays. It has no stride along an axis of one item."""

    label: str
    array: int  # its place among the call's arrays
    dtype: DType
    shape: Shape
    strides: Shape
    misalignment: int = 0  # its first byte's place in a word
    offset: int = 0  # from the array's first byte
    index_strides: Shape = ()  # for each of a gather's indices

    @property
    def spread(self) -> Spread:
        return Spread(self.shape, self.strides, self.dtype.itemsize)

    @property
    def nbytes(self) -> int:
        """Of the items that it has, without those that it repeats."""
        pairs = zip(self.shape, self.strides, strict=True)
        lengths = (n if stride or self.index_strides else min(n, 1) for n, stride in pairs)
        return math.prod(lengths) * self.dtype.itemsize

    def moved(self, nbytes: int) -> "View":
        misalignment = (self.misalignment + nbytes) % WORD_BYTES
        return self._replace(misalignment=misalignment, offset=self.offset + nbytes)

    def field(self, name: str) -> "View":
        assert self.dtype.fields is not None
        dtype, offset = self.dtype.fields[name][:2]
        return self.moved(offset)._replace(label=f"{self.label}[{name!r}]", dtype=dtype)

    def expanded(self) -> "View":
        """With further axes for a List's rows, and for the components of vectors."""
        dtype, row = dtypes.components_of(self.dtype.base).scalar, self.dtype.shape
        if dtype != self.dtype.base:
            row += (self.dtype.base.itemsize // dtype.itemsize,)
        strides = self.strides + dense_strides(row, dtype.itemsize)
        return self._replace(dtype=dtype, shape=self.shape + row, strides=strides)

    def through(self, window: Window, shape: Shape, indices: int = 0) -> "View":
        """A view of it, broadcast to `shape`. A gather has so many `indices`."""
        strides, start = [0] * (indices + len(shape)), 0
        for axis, stride in zip(window, self.strides, strict=True):
            start += axis.start * stride
            if axis.along is not None and (axis.along >= 0 or shape[axis.along] != 1):
                strides[axis.along] += axis.step * stride
        own = tuple(strides[indices:])
        return self.moved(start)._replace(
            shape=shape, strides=own, index_strides=tuple(strides[:indices])
        )

    def meets(self, other: "View", distance: int = 0) -> bool:
        """If the other's array starts so many bytes after this one's."""
        if 0 in self.shape or 0 in other.shape:
            return False
        return spreads_meet(self.spread, other.spread, distance + other.offset - self.offset)


class Hazard(NamedTuple):
    """Two views that may not meet."""

    written: View
    other: View
    may_coincide: bool = False  # item for item, so that each is read before it is written

    def is_real(self, distance: int = 0) -> bool:
        written, other, may_coincide = self
        is_safe = may_coincide and distance + other.offset == written.offset
        return not is_safe and written.meets(other, distance)


def real_hazards(hazards: Sequence[Hazard], given: Sequence[Any]) -> Iterator[Hazard]:
    """`given` has a call's Operands."""
    for each in hazards:
        distance = distance_between(given[each.written.array].array, given[each.other.array].array)
        if distance is not None and each.is_real(distance):
            yield each


def is_in_place(hazard: Hazard, given: Sequence[Any]) -> bool:
    """Whether its two arrays are the very same view."""
    written, other = given[hazard.written.array], given[hazard.other.array]
    return written.size == other.size and same_places(written.array, other.array)


def check_hazards(hazards: Sequence[Hazard], given: Sequence[Any]) -> None:
    for written, other, _ in real_hazards(hazards, given):
        raise ValueError(
            f"{written.label} overlaps {other.label}, so items could be overwritten before they are"
            " used: pass a copy, or pass one array and slice it in the function. Only out= may be"
            " the very same view as an input, unless the function assigns to that input"
        )
