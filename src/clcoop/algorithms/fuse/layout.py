"""Lays the arrays of one fused kernel out as rows of chunks. See fuse_chunks.cl."""

import functools
import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import pyopencl.array as cla

from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.allocation import distance_between
from clcoop.runtime.memory.strides import LINE_BYTES, WORD_BYTES, Shape, Spread, spreads_meet

VECTOR_LANES = 16
_FEWEST_ROW_CHUNKS = 8  # in shorter rows, too many of them would be partly empty


class View(NamedTuple):
    """An array, or a field of one."""

    label: str
    array: int  # its place among the call's arrays
    dtype: DType
    shape: Shape
    strides: Shape
    misalignment: int = 0  # its first byte's place in a word
    field_offset: int = 0

    @property
    def spread(self) -> Spread:
        return Spread(self.shape, self.strides, self.dtype.itemsize)

    def strides_for(self, shape: Shape) -> Shape:
        """When it is broadcast to that."""
        own = (0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True))
        return (*[0] * (len(shape) - len(self.shape)), *own)


class Moves(NamedTuple):
    """All about a view that the kernel's code depends on."""

    dtype: DType
    alignment: int
    access: str  # wide, shifted, narrow or repeated


class ChunkForm(NamedTuple):
    inputs: tuple[Moves, ...]
    outputs: tuple[Moves, ...]
    totals: tuple[Moves, ...]
    rank: int
    chunk_items: int
    anchor: int


class Chunking(NamedTuple):
    form: ChunkForm
    words: bytes  # a chunked_arrays
    chunk_count: int


class _Placed(NamedTuple):
    view: View
    strides: Shape  # along the merged axes, fastest first

    @property
    def is_dense(self) -> bool:
        return self.strides[0] == self.view.dtype.itemsize

    @property
    def alignment(self) -> int:
        bits = self.view.misalignment | self.view.dtype.itemsize
        bits = functools.reduce(int.__or__, self.strides, bits)
        return bits & -bits

    def phases(self, chunk_items: int) -> Shape | None:
        """How far into a chunk it starts, and each step to another row takes it."""
        item_bytes = self.view.dtype.itemsize
        if not self.is_dense or self.alignment < item_bytes:
            return None
        steps = (self.view.misalignment, *self.strides[1:])
        return tuple(step // item_bytes % chunk_items for step in steps)


def lay_out(
    shape: Shape,
    inputs: Sequence[View],
    outputs: Sequence[View],
    totals: Sequence[View],
    *,
    is_serial: bool,
    has_vectors: bool,
    is_ordered: bool,
) -> Chunking:
    """`is_serial` chooses the CPU shape, which computes with vectors if the types have any. If
    `is_ordered`, items that are neighbours to NumPy stay so."""
    lengths, placed = _merge_axes(shape, [*inputs, *outputs], len(inputs), is_ordered)
    chunk_items = _chunk_items(lengths, placed, is_serial, has_vectors)
    anchor = _anchor(placed, len(inputs))
    phases = (0,) * len(lengths) if anchor is None else placed[anchor].phases(chunk_items)
    assert phases is not None
    lead_mask = chunk_items - 1 if any(phases) else 0
    if anchor is not None and len(lengths) == 1:
        lead_mask = max(LINE_BYTES // placed[anchor].view.dtype.itemsize, chunk_items) - 1

    is_wide = [
        each.is_dense if is_serial else each.phases(chunk_items) == phases for each in placed
    ]
    accesses = ["wide" if flag else "narrow" for flag in is_wide]
    for number, each in enumerate(placed[: len(inputs)]):
        fills_word = each.is_dense and each.view.dtype.itemsize * chunk_items == WORD_BYTES
        if each.strides[0] == 0:
            accesses[number] = "repeated"
        elif not is_wide[number] and fills_word and not _may_be_output(each, placed[len(inputs) :]):
            accesses[number] = "shifted"
    moves = [Moves(p.view.dtype, p.alignment, a) for p, a in zip(placed, accesses, strict=True)]
    ends = [_Placed(total, (0,) * len(lengths)) for total in totals]
    form = ChunkForm(
        tuple(moves[: len(inputs)]),
        tuple(moves[len(inputs) :]),
        tuple(Moves(end.view.dtype, end.alignment, "narrow") for end in ends),
        len(lengths),
        chunk_items,
        anchor or 0,
    )

    counts = [-(-(lengths[0] + lead_mask) // chunk_items) if lengths[0] else 0, *lengths[1:]]
    numbers = [lengths[0], lead_mask, math.prod(counts), *counts]
    numbers += [(2**64 - 1) // max(count, 1) for count in counts]
    strides = [stride for each in (*placed, *ends) for stride in each.strides]
    words = struct.pack(f"={len(numbers)}Q{len(strides)}q", *numbers, *strides)
    return Chunking(form, words, math.prod(counts))


def _merge_axes(
    shape: Shape, views: list[View], input_count: int, is_ordered: bool
) -> tuple[Shape, list[_Placed]]:
    """As few axes as will do, in the order of the first output's memory."""
    size = math.prod(shape)
    if size <= 1 or not views:
        return (size,), [_Placed(view, (view.dtype.itemsize,)) for view in views]
    all_strides = [view.strides_for(shape) for view in views]
    guide = (all_strides[input_count:] or [min(all_strides, key=lambda each: each.count(0))])[0]
    if is_ordered and any(
        length > 1 and not step for length, step in zip(shape, guide, strict=True)
    ):
        guide = (0,) * len(shape)  # C order, as of the array that NumPy would broadcast these to
    order = sorted(range(len(shape)), key=lambda axis: (abs(guide[axis]) or math.inf, -axis))
    lengths: list[int] = []
    steps: list[list[int]] = []
    for axis in order:
        own = [strides[axis] for strides in all_strides]
        if lengths and own == [step * lengths[-1] for step in steps[-1]]:
            lengths[-1] *= shape[axis]
        elif shape[axis] > 1:
            lengths.append(shape[axis])
            steps.append(own)
    return tuple(lengths), list(map(_Placed, views, zip(*steps, strict=True)))


def _chunk_items(lengths: Shape, placed: list[_Placed], is_serial: bool, has_vectors: bool) -> int:
    moving = [each for each in placed if each.strides[0]]
    if is_serial:
        items = VECTOR_LANES if has_vectors else 1
    elif moving and all(each.is_dense for each in moving):
        items = WORD_BYTES // max(each.view.dtype.itemsize for each in moving)
    else:  # neighbouring work-items then take neighbouring items
        items = 1
    is_short = len(lengths) > 1 and lengths[0] < _FEWEST_ROW_CHUNKS * items
    return 1 if is_short and lengths[0] % items else items


def _anchor(placed: list[_Placed], input_count: int) -> int | None:
    """An output if possible, since only loads can be shifted, and one with the largest items."""
    return max(
        (number for number, each in enumerate(placed) if each.phases(1) is not None),
        key=lambda number: (number >= input_count, placed[number].view.dtype.itemsize),
        default=None,
    )


def _may_be_output(source: _Placed, outputs: list[_Placed]) -> bool:
    """A shifted load of it would read items that other work-items are writing."""
    place = (source.view.dtype, source.view.misalignment, source.strides)
    return any(place == (out.view.dtype, out.view.misalignment, out.strides) for out in outputs)


# ---- Views that overlap, so that a call's writes could reach items before they are read.


class Hazard(NamedTuple):
    """Two views that may not meet."""

    written: View
    other: View
    may_coincide: bool  # item for item, so that each is read before it is written


def check_hazards(hazards: Sequence[Hazard], arrays: Sequence[cla.Array]) -> None:
    for written, other, may_coincide in hazards:
        if (distance := distance_between(arrays[written.array], arrays[other.array])) is None:
            continue
        distance += other.field_offset - written.field_offset
        is_safe = may_coincide and distance == 0
        if not is_safe and spreads_meet(written.spread, other.spread, distance):
            raise ValueError(
                f"{written.label} overlaps {other.label}, so items could be overwritten before"
                " they are used: pass a copy. Only out= may be the very same view as an input,"
                " unless it is for a total or the function assigns to that input"
            )
