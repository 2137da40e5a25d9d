"""Lays the arrays of one fused kernel out as rows of items. See arrays.cl."""

import functools
import itertools
import math
import operator
import struct
from collections.abc import Sequence
from typing import NamedTuple

from clcoop.algorithms.fuse.memory import View
from clcoop.algorithms.scan.columns import is_along_memory
from clcoop.runtime.memory.strides import WORD_BYTES, Shape

VECTOR_LANES = 16


class Placed(NamedTuple):
    view: View
    strides: Shape  # along the merged axes, fastest first

    @property
    def item_bytes(self) -> int:
        return self.view.dtype.itemsize

    @property
    def alignment(self) -> int:
        steps = (self.view.misalignment, *self.strides, *self.view.index_strides)
        bits = functools.reduce(int.__or__, steps, self.item_bytes)
        return bits & -bits


class Layout(NamedTuple):
    """The first `inner_rank` axes run along a row, and the others from row to row."""

    lengths: Shape
    inner_rank: int
    arrays: tuple[Placed, ...]

    @property
    def row_items(self) -> int:
        return math.prod(self.lengths[: self.inner_rank])

    @property
    def row_count(self) -> int:
        return math.prod(self.lengths[self.inner_rank :])

    def is_dense(self, array: Placed, rank: int = 0) -> bool:
        """Along a row, or along the first `rank` axes."""
        lengths = self.lengths[: rank or self.inner_rank]
        steps = itertools.accumulate(lengths, operator.mul, initial=array.item_bytes)
        pairs = zip(lengths, steps, array.strides, strict=False)
        return not array.view.index_strides and all(n <= 1 or own == s for n, s, own in pairs)

    def moves(self, array: Placed) -> bool:
        """Whether it has other items along a row, or the row has one at most."""
        return self.row_items <= 1 or any(array.strides[: self.inner_rank])

    def phases(self, array: Placed, chunk_items: int) -> Shape | None:
        """How far into a chunk it starts, and each step to another row takes it."""
        if not self.is_dense(array) or array.alignment < array.item_bytes:
            return None
        steps = (array.view.misalignment, *array.strides[self.inner_rank :])
        return tuple(step // array.item_bytes % chunk_items for step in steps)

    def is_aligned(self, array: Placed, chunk_items: int) -> bool:
        return not any(self.phases(array, chunk_items) or [True])

    def aligned_items(self, arrays: Sequence[Placed]) -> int:
        """The largest chunk that divides the rows, and is one word of each dense array."""
        dense = [each for each in arrays if self.is_dense(each)]
        items = WORD_BYTES // max((each.item_bytes for each in dense), default=WORD_BYTES)
        while items > 1 and (
            self.row_items % items or not all(self.is_aligned(each, items) for each in dense)
        ):
            items //= 2
        return items

    def access(self, array: Placed, is_wide: bool) -> str:
        """As arrays.cl names them."""
        if array.view.index_strides:
            return "gathered"
        return "repeated" if not self.moves(array) else "wide" if is_wide else "narrow"

    def swapped(self, first: int, second: int) -> "Layout":
        def swap(numbers: Shape) -> Shape:
            others = {first: second, second: first}
            return tuple(numbers[others.get(axis, axis)] for axis in range(len(numbers)))

        arrays = tuple(each._replace(strides=swap(each.strides)) for each in self.arrays)
        return Layout(swap(self.lengths), self.inner_rank, arrays)

    def words(self, lead_mask: int = 0, across: int = 1, down: int = 0, *, more: Shape) -> bytes:
        """An array_layout, which has `more` for a List."""
        numbers = [self.row_items, self.row_count, lead_mask]
        for length in (*self.lengths[:-1], across, *[down] * bool(down)):
            numbers += length, (2**64 - 1) // max(length, 1)
        numbers += *self.lengths[1:2] * bool(down), *more
        strides = [stride for each in self.arrays for stride in each.strides]
        return struct.pack(f"={len(numbers)}Q{len(strides)}q", *numbers, *strides)


def guide_among(views: Sequence[View | Placed]) -> Shape:
    """The strides of the one that repeats the fewest items."""
    return min((each.strides for each in views), key=lambda each: each.count(0), default=())


def in_memory_order(axes: Sequence[int], guide: Shape, has_list: bool) -> list[int]:
    """The fastest first. A List's axis is the slowest, so that its items are the first ones."""

    def slowness(axis: int) -> tuple[float, int]:
        is_guided = guide and guide[axis] and (axis or not has_list)
        return abs(guide[axis]) if is_guided else math.inf, -axis

    return sorted(axes, key=slowness)


def merged(shape: Shape, views: Sequence[View], *orders: Sequence[int]) -> Layout:
    """As few axes as will do. Of two `orders`, the first has the axes of a row."""
    lengths: list[int] = []
    steps: list[list[int]] = []
    inner_rank = 0
    for order in orders:
        for axis in order:
            own = [view.strides[axis] for view in views]
            if len(lengths) > inner_rank and own == [step * lengths[-1] for step in steps[-1]]:
                lengths[-1] *= shape[axis]
            elif shape[axis] != 1:
                lengths.append(shape[axis])
                steps.append(own)
        if not lengths:
            lengths, steps = [1], [[0] * len(views)]
        inner_rank = inner_rank or len(lengths)
    arrays = tuple(map(Placed, views, zip(*steps, strict=True)))
    return Layout(tuple(lengths), inner_rank if len(orders) > 1 else 1, arrays)


def rows_of(
    shape: Shape, axes: Sequence[int], views: Sequence[View], guide: Shape, has_list: bool
) -> Layout:
    """With rows along those axes, which are in C order without a `guide`."""
    others = [axis for axis in range(len(shape)) if axis not in axes]
    orders = (
        in_memory_order(axes, guide, has_list),
        in_memory_order(others, guide_among(views), has_list),
    )
    return merged(shape, views, *orders)


def lie_along_rows(layout: Layout, inputs: int) -> bool:
    """Whether a row's items are nearer to each other than the rows are, in the fullest input."""
    if layout.row_count == 1 or not inputs:
        return True
    steps = guide_among(layout.arrays[:inputs])
    return is_along_memory(layout.row_items, steps[0], steps[layout.inner_rank])
