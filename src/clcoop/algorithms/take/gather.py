"""Adds the launches of gather.cl to a plan. They move items of any dtype as plain words."""

import math
from pathlib import Path
from typing import NamedTuple

from clcoop.dispatch.operands import Operand, Side, dense_side, null_view
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.tiling import launch_for_each
from clcoop.runtime.dtypes import filled_parts, unsigned, word_of
from clcoop.runtime.launch.prepared import Slot

_ENTRY = Path(__file__).with_suffix(".cl")
_FEW_WORDS = 4  # rows of so many have kernels of their own, which need not divide


class Picks(NamedTuple):
    """What is taken along one axis. Without `indices`, the first `size` are."""

    indices: Operand | None
    size: int
    length: Slot | None  # the size, if it is on the device
    choices: int
    choice_length: Slot | None = None  # likewise
    errors: Slot | None = None  # for indices that are not known to be in range
    outers: int = 1  # how many such axes there are
    is_along_rows: bool = False  # whether each has indices of its own

    @property
    def arguments(self) -> tuple[object, ...]:
        """The INDEX_PARAMETERS."""
        view = (self.indices,) if self.indices else null_view()
        return self.choice_length, self.choices, self.length, self.size, *view, self.errors


def gather(plan: Plan, x: Operand, picks: Picks, out: Operand, row_rank: int = 0) -> None:
    """The last `row_rank` axes of both are those of a row. The others count only in C order."""
    row_rank += len(x.dtype.shape)
    x, out = x.expanded(), out.expanded()
    # The gaps in a user's struct may be the fields of another view.
    parts = filled_parts(x.dtype) if out.array is not None else [(0, x.dtype.itemsize)]
    if not x.size or not out.size:
        return
    for merged in range(row_rank, 0, -1) if parts == [(0, x.dtype.itemsize)] else ():
        if (x_rows := x.as_rows(merged)) and (out_rows := out.as_rows(merged)):
            x, out, row_rank, parts = (
                x_rows,
                out_rows,
                row_rank - merged,
                [(0, x_rows.dtype.itemsize)],
            )
            break
    for start, nbytes in parts:
        word = math.gcd(start, nbytes, x.kind.form.alignment, out.kind.form.alignment)
        x_words, out_words = as_words(x, word, nbytes), as_words(out, word, nbytes)
        inners = math.prod(x_words.shape[-1 - row_rank :])
        arguments = x_words, out_words, picks.outers, inners, start
        sides = x_words.side, out_words.side
        _launch(
            plan,
            "gather",
            picks.outers * picks.size * inners,
            picks,
            arguments,
            *sides,
            inners,
        )


def copy_items(plan: Plan, x: Operand, out: Operand, length: Slot | None = None) -> None:
    """In C order, as many items as both have, or else `length`."""
    count = min(x.size, out.size)
    gather(plan, x, Picks(None, count, length, count), out)


def dense_copy(plan: Plan, x: Operand) -> Operand:
    """In scratch. Of a list, it has all the room."""
    copy_items(plan, x, copy := plan.scratch_array(x.shape, x.dtype))
    return copy


def as_words(x: Operand, word_bytes: int, nbytes: int) -> Operand:
    """With one more axis, for the words in the first `nbytes` of each item."""
    shape, steps = (*x.shape, nbytes // word_bytes), (*x.kind.strides, word_bytes)
    return x.restrided(word_of(word_bytes), shape, steps)


def check_indices(plan: Plan, picks: Picks) -> Picks:
    """The same picks, of which later launches find none if one is out of range."""
    unused = dense_side(unsigned(1))
    _launch(plan, "check_indices", picks.size, picks, (), unused, unused, 1)
    return picks._replace(length=picks.errors, errors=None)


def _launch(
    plan: Plan,
    name: str,
    size: int,
    picks: Picks,
    more: tuple[object, ...],
    x: Side,
    out: Side,
    inners: int,
) -> None:
    indices = picks.indices.side if picks.indices else dense_side(unsigned(1))
    settings = {
        "HAS_INDICES": picks.indices is not None,
        "INDICES_ARE_SIGNED": indices.dtype.kind == "i",
        "HAS_OUTERS": picks.outers > 1,
        "FEW_INNERS": inners if inners <= _FEW_WORDS else 0,
        "IS_ALONG_ROWS": picks.is_along_rows and picks.outers > 1,
    }
    views = {"x": x, "indices": indices, "out": out}
    launch_for_each(plan, _ENTRY, name, size, (*picks.arguments, *more), views, settings)
