"""Splits views into the items of one column, and the first item of each. See columns.cl."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from clcoop.dispatch.operands import Operand, Side
from clcoop.dispatch.plan import Plan
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.strides import Shape, dense_strides


class Split(NamedTuple):
    along: Operand
    columns: Operand

    def with_form(self, **changes: int) -> "Split":
        kind = self.along.kind
        form = kind.form._replace(**changes)  # type: ignore[arg-type]
        return self._replace(along=self.along.viewed(dataclasses.replace(kind, form=form)))


class Columns(NamedTuple):
    x: Split
    out: Split

    @property
    def length(self) -> int:
        return self.x.along.size

    @property
    def number(self) -> int:
        return self.x.columns.size

    @property
    def views(self) -> dict[str, Side]:
        sides = (view.side for each in self for view in each)
        return dict(zip(("x", "x_columns", "out", "out_columns"), sides, strict=True))

    @property
    def arguments(self) -> tuple[object, ...]:
        """The COLUMN_PARAMETERS."""
        return *self.x, *self.out, self.length, self.number

    @property
    def lie_along_rows(self) -> bool:
        """Whether a column's items are nearer to each other than the columns are."""
        along, across = (fastest_axis(view)[1] for view in self.x)
        return self.number == 1 or is_along_memory(self.length, along, across)


def is_along_memory(length: int, along: int, across: int) -> bool:
    """For one of several columns, with those steps to its next item and to the next column."""
    return length > 1 and (0 < abs(along) < abs(across) or not across)


def fastest_axis(x: Operand) -> tuple[int, int]:
    """Its length and stride, once neighbours are merged."""
    if not x.kind.form.rank:
        return x.size, x.dtype.itemsize
    length, stride = memoryview(x.kind.axes).cast("q")[:2]
    return length, stride


def split(x: Operand, along: Sequence[int], kept: Sequence[int]) -> Split:
    """Axes that are in neither must have one item."""
    views = (
        x.restrided(x.dtype, *(tuple(each[n] for n in axes) for each in (x.shape, x.kind.strides)))
        for axes in (along, kept)
    )
    both = Split(*views)
    is_word_aligned = both.along.kind.form.is_word_aligned and both.columns.size == 1
    return both.with_form(alignment=x.kind.form.alignment, is_word_aligned=is_word_aligned)


def columns_of(x: Operand, along: Sequence[int], out: Operand) -> Columns:
    """`out` has as many axes. The columns are taken in the order of the memory of `x`."""
    kept = kept_axes(x, along)
    return Columns(split(x, along, kept), split(out, along, kept))


def kept_axes(x: Operand, along: Sequence[int]) -> list[int]:
    """The others, in the order of its memory."""
    return in_memory_order(x, [axis for axis in range(len(x.shape)) if axis not in along])


def in_memory_order(x: Operand, axes: Sequence[int]) -> list[int]:
    """The fastest last. Axes that repeat one item count as the slowest."""
    return sorted(axes, key=lambda axis: -abs(x.kind.strides[axis] or 2**64))


def new_in_order(plan: Plan, x: Operand, shape: Shape, dtype: DType) -> Operand:
    """A result in Fortran order if `x` is nearest to that, and else in C order."""
    axes = [axis for axis, length in enumerate(x.shape) if length > 1]
    order = "F" if len(axes) > 1 and in_memory_order(x, axes) == axes[::-1] else "C"
    return plan.new_array(shape, dtype, dense_strides(shape, dtype.itemsize, order))
