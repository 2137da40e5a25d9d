"""Where the items of any view lie: as kernels are told it, and whether two views meet."""

import functools
import math
import struct
from typing import Any, NamedTuple, cast

import numpy as np
import pyopencl.array as cla

WORD_BYTES = 16  # the widest load or store
_OVERLAP_EFFORT = 10**5
_MIDDLE_ADDRESS = 2**60


class Form(NamedTuple):
    """All about a view that its kernels' code depends on."""

    rank: int  # how many axes are left once neighbours are merged; 0 if it is dense
    alignment: int  # of every item
    is_word_aligned: bool  # dense, and starting at a multiple of WORD_BYTES


class Spread(NamedTuple):
    """Where a view's items lie, from its first."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    item_bytes: int


def spread_of(array: cla.Array) -> Spread:
    return Spread(tuple(array.shape), tuple(array.strides), array.dtype.itemsize)


class Placement(NamedTuple):
    """Its bytes count from the view's offset."""

    form: Form
    axes: bytes  # a length and a stride for each, fastest first; zeros for a dense view
    low: int  # the first byte that it covers
    high: int  # past the last


@functools.lru_cache(maxsize=1024)
def place(
    shape: tuple[int, ...], strides: tuple[int, ...], misalignment: int, item_bytes: int
) -> Placement:
    """A view's items in C order, whatever its order in memory. It starts `misalignment` bytes into
    a word."""
    if 0 in shape:
        return place((), (), 0, item_bytes)._replace(high=0)
    axes: list[tuple[int, int]] = []
    for length, stride in zip(map(int, shape[::-1]), map(int, strides[::-1]), strict=True):
        if axes and stride == axes[-1][0] * axes[-1][1]:
            axes[-1] = (axes[-1][0] * length, axes[-1][1])
        elif length > 1:
            axes.append((length, stride))
    reaches = [(length - 1) * stride for length, stride in axes]
    low = sum(reach for reach in reaches if reach < 0)
    high = sum(reach for reach in reaches if reach > 0) + item_bytes
    if len(axes) == 1 and axes[0][1] == item_bytes:
        axes = []
    bits = functools.reduce(int.__or__, (step for _, step in axes), int(misalignment) | item_bytes)
    form = Form(len(axes), min(bits & -bits, WORD_BYTES), not axes and not misalignment)
    numbers = [number for axis in axes or [(0, 0)] for number in axis]
    return Placement(form, struct.pack(f"={len(numbers)}q", *numbers), low, high)


def placement_of(array: cla.Array) -> Placement:
    return place(array.shape, array.strides, array.offset % WORD_BYTES, array.dtype.itemsize)


def reach_of(array: cla.Array) -> tuple[int, int]:
    """Its first byte in its buffer, and the one past its last."""
    _, _, low, high = placement_of(array)
    return array.offset + low, array.offset + high


def dense_strides(shape: tuple[int, ...], item_bytes: int, order: str = "C") -> tuple[int, ...]:
    faster = [shape[:axis] if order == "F" else shape[axis + 1 :] for axis in range(len(shape))]
    return tuple(item_bytes * math.prod(length or 1 for length in each) for each in faster)


@functools.lru_cache(maxsize=1024)
def spreads_meet(first: Spread, second: Spread, distance: int) -> bool:
    """False only if they share no byte, when `second` starts `distance` bytes after `first`."""
    try:
        shadows = _shadow(first, 0), _shadow(second, distance)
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


class _Interface:
    def __init__(self, **interface: object) -> None:
        self.__array_interface__ = {"version": 3, **interface}


def _shadow(spread: Spread, start: int) -> np.ndarray:
    """A NumPy array at made-up addresses, for NumPy's overlap solver. It must never be read."""
    address, item = _MIDDLE_ADDRESS + int(start), f"|V{spread.item_bytes}"
    return np.asarray(
        _Interface(shape=spread.shape, strides=spread.strides, typestr=item, data=(address, True))
    )
