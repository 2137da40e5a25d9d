"""Where the items of any view lie: as kernels are told it, and whether two views meet."""

import functools
import math
import struct
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np
import pyopencl.array as cla
from numpy.lib.stride_tricks import as_strided

from clcoop.runtime.dtypes import DType

Shape = tuple[int, ...]
MOST_ITEMS = 2**40 - 1  # a count must fit under the stamp in a tile's records
WORD_BYTES = 16  # the widest load or store
SECTOR_BYTES = 32  # a write to a part of one is much slower
LINE_BYTES = 128  # stores that fill whole cache lines are faster
_OVERLAP_EFFORT = 10**5
_ORIGIN = np.zeros(1, np.uint8)


class Form(NamedTuple):
    """All about a view that its kernels' code depends on."""

    rank: int  # how many axes are left once neighbours are merged; 0 if it is dense
    alignment: int  # of every item
    is_word_aligned: bool  # dense, and starting at a multiple of WORD_BYTES


class Spread(NamedTuple):
    """Where a view's items lie, from its first."""

    shape: Shape
    strides: Shape
    item_bytes: int


def spread_of(array: cla.Array) -> Spread:
    return Spread(tuple(array.shape), tuple(array.strides), array.dtype.itemsize)


@dataclass(frozen=True, eq=False, slots=True)
class Kind:
    """All that a plan may depend on about an array or a list. It hashes quickly, by identity."""

    dtype: DType
    shape: Shape  # a list's is its capacity
    strides: Shape
    misalignment: int  # its first byte's place in a word
    is_list: bool
    size: int
    form: Form
    axes: bytes  # a length and a stride for each, fastest first; zeros for a dense view
    before: int  # the bytes that it needs before its offset
    after: int  # and from there on; more than any buffer has if it is too large


@functools.lru_cache(maxsize=4096)
def kind_of(
    dtype: DType, shape: Shape, steps: Shape, misalignment: int, is_list: bool = False
) -> Kind:
    """Its axes give the items in C order, whatever their order in memory."""
    shape, steps, misalignment = tuple(map(int, shape)), tuple(map(int, steps)), int(misalignment)
    size, item_bytes = math.prod(shape), dtype.itemsize
    axes: list[tuple[int, int]] = []
    for length, stride in zip(shape[::-1], steps[::-1], strict=True) if size else ():
        if axes and stride == axes[-1][0] * axes[-1][1]:
            axes[-1] = (axes[-1][0] * length, axes[-1][1])
        elif length > 1:
            axes.append((length, stride))
    reaches = [(length - 1) * stride for length, stride in axes]
    before = -sum(reach for reach in reaches if reach < 0)
    after = sum(reach for reach in reaches if reach > 0) + item_bytes * bool(size)
    if len(axes) == 1 and axes[0][1] == item_bytes:
        axes = []
    start = misalignment if size else 0
    bits = functools.reduce(int.__or__, (step for _, step in axes), start | item_bytes)
    form = Form(len(axes), min(bits & -bits, WORD_BYTES), not axes and not start)
    words = b"".join(struct.pack("=2q", *axis) for axis in axes or [(0, 0)])
    after = after if size <= MOST_ITEMS else 2**64
    return Kind(dtype, shape, steps, misalignment, is_list, size, form, words, before, after)


def with_rank(kind: Kind, rank: int) -> Kind:
    """The same items with more axes, so that views of several ranks can share a kernel's code."""
    if rank == kind.form.rank:
        return kind
    *faster, (_, stride) = struct.iter_unpack("=2q", kind.axes)
    slowest = (MOST_ITEMS + 1, stride if kind.form.rank else kind.dtype.itemsize)
    axes = [*faster, slowest, *[(1, 0)] * (rank - len(faster) - 1)]
    words = b"".join(struct.pack("=2q", *axis) for axis in axes)
    return replace(kind, axes=words, form=Form(rank, kind.form.alignment, False))


def list_kind(dtype: DType, capacity: int) -> Kind:
    return kind_of(dtype, (capacity,), (dtype.itemsize,), 0, True)


def kind_of_array(array: cla.Array) -> Kind:
    return kind_of(array.dtype, array.shape, array.strides, array.offset % WORD_BYTES)


def reach_of(array: cla.Array) -> tuple[int, int]:
    """Its first byte in its buffer, and the one past its last."""
    kind = kind_of_array(array)
    return array.offset - kind.before, array.offset + kind.after


@functools.lru_cache(maxsize=256)
def dense_strides(shape: Shape, item_bytes: int, order: str = "C") -> Shape:
    faster = [shape[:axis] if order == "F" else shape[axis + 1 :] for axis in range(len(shape))]
    return tuple(item_bytes * math.prod(length or 1 for length in each) for each in faster)


@functools.lru_cache(maxsize=1024)
def spreads_meet(first: Spread, second: Spread, distance: int) -> bool:
    """False only if they share no byte, when `second` starts `distance` bytes after `first`."""
    gap = int(distance + _lowest(second) - _lowest(first))
    try:
        shadows = _shadow(first, max(-gap, 0)), _shadow(second, max(gap, 0))
        return bool(np.shares_memory(*shadows, max_work=cast(Any, _OVERLAP_EFFORT)))
    except np.exceptions.TooHardError:
        return True


def may_repeat_places(spread: Spread) -> bool:
    """False only if no two items share a byte, which holds for any slice or transpose."""
    covered = spread.item_bytes
    for stride, length in sorted(zip(map(abs, spread.strides), spread.shape, strict=True)):
        if length > 1 and stride < covered:
            return 0 not in spread.shape
        covered += stride * (length - 1)
    return False


def check_writable(label: str, spread: Spread) -> None:
    if may_repeat_places(spread):
        raise ValueError(f"{label} has strides {spread.strides}, so its items overlap one another")


def _lowest(spread: Spread) -> int:
    reaches = ((length - 1) * stride for length, stride in zip(*spread[:2], strict=True))
    return sum(reach for reach in reaches if reach < 0)


def _shadow(spread: Spread, lowest: int) -> np.ndarray:
    """Its bytes, from `lowest` on, as a view for NumPy's overlap solver. It must never be read."""
    shape, steps = (2, *spread.shape, spread.item_bytes), (lowest, *map(abs, spread.strides), 1)
    shadow: np.ndarray = as_strided(_ORIGIN, shape, steps, writeable=False)[1]
    return shadow
