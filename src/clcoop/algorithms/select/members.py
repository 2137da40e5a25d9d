"""The arrays and lists that one select compacts together, and how their items or rows lie."""

import math
from typing import NamedTuple

import numpy as np

from clcoop.dispatch.operands import Operand, normal_axis
from clcoop.expr.c_types import check_dtype
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.strides import WORD_BYTES, Shape, kind_of


class Move(NamedTuple):
    """All that select.cl's code depends on about a member that it moves."""

    item_bytes: int
    word_bytes: int
    is_dense: bool


class Member(NamedTuple):
    whole: Operand  # with the axes of its rows, also if it is a list
    row: Shape  # of what is kept or dropped as one: () for a plain item

    @classmethod
    def of(cls, x: Operand, axis: int | None) -> "Member":
        whole = x.expanded()
        check_dtype(x.label, whole.dtype, has_double=True)  # it may be only moved
        if axis is None:
            if x.dtype.shape:
                raise TypeError(f"{x.label} is a List of rows: give axis=0, or pass its array()")
            return cls(whole, ())
        if normal_axis(axis, whole.shape):
            raise ValueError(
                f"axis must be 0 or None, not {axis}, since only a List's first axis can vary:"
                f" pass a transpose of {x.label}"
            )
        if 0 in whole.shape[1:]:
            raise ValueError(f"{x.label} has rows of shape {whole.shape[1:]}, which no List holds")
        return cls(whole, whole.shape[1:])

    @property
    def dtype(self) -> DType:
        """Of a list that holds it."""
        return np.dtype((self.whole.dtype, self.row)) if self.row else self.whole.dtype

    @property
    def items(self) -> Operand:
        """Its plain items, or the first of each row."""
        x = self.whole
        return x.restrided(x.dtype, x.shape[:1], x.kind.strides[:1]) if self.row else x

    @property
    def stride(self) -> int | None:
        """From each item or row to the next, if they are evenly spaced and none has gaps."""
        x, kind = self.whole, self.items.kind
        if self.row:
            has_gaps = kind_of(x.dtype, self.row, x.kind.strides[1:], 0).form.rank
            return None if has_gaps else kind.strides[0] if kind.size > 1 else self.dtype.itemsize
        if kind.form.rank == 1:
            return int(np.frombuffer(kind.axes, np.int64)[1])
        return None if kind.form.rank else x.dtype.itemsize

    @property
    def move(self) -> Move | None:
        """None unless it has a `stride`."""
        if (stride := self.stride) is None:
            return None
        nbytes = self.dtype.itemsize
        word_bytes = math.gcd(nbytes, stride, self.whole.kind.misalignment, WORD_BYTES)
        return Move(nbytes, word_bytes, stride == nbytes)
