"""Where the items of any view lie: as kernels are told it, and whether two views meet."""

import functools
import struct
from typing import Any, NamedTuple, cast

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

WORD_BYTES = 16  # the widest load or store
AT_START = bytes(8)  # the words of a dense view with no offset
_OVERLAP_EFFORT = 10**5
_MIDDLE_ADDRESS = 2**60
_PARENT = cl.mem_info.ASSOCIATED_MEMOBJECT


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


class Layout(NamedTuple):
    form: Form
    words: bytes  # the offset, then a length and a stride for each axis, fastest first
    low: int  # the first byte that it covers
    high: int  # past the last


@functools.lru_cache(maxsize=256)
def layout_of(
    shape: tuple[int, ...], strides: tuple[int, ...], offset: int, item_bytes: int
) -> Layout:
    """A view's items in C order, whatever its order in memory."""
    if 0 in shape:
        return dense_layout(item_bytes)
    axes: list[tuple[int, int]] = []
    for length, stride in zip(map(int, shape[::-1]), map(int, strides[::-1]), strict=True):
        if axes and stride == axes[-1][0] * axes[-1][1]:
            axes[-1] = (axes[-1][0] * length, axes[-1][1])
        elif length > 1:
            axes.append((length, stride))
    offset = int(offset)
    reaches = [(length - 1) * stride for length, stride in axes]
    low = offset + sum(reach for reach in reaches if reach < 0)
    high = offset + sum(reach for reach in reaches if reach > 0) + item_bytes
    if len(axes) == 1 and axes[0][1] == item_bytes:
        axes = []
    bits = functools.reduce(int.__or__, (stride for _, stride in axes), offset | item_bytes)
    form = Form(len(axes), min(bits & -bits, WORD_BYTES), not axes and offset % WORD_BYTES == 0)
    numbers = [offset, *(number for axis in axes for number in axis)]
    return Layout(form, struct.pack(f"={len(numbers)}q", *numbers), low, high)


@functools.cache
def dense_layout(item_bytes: int) -> Layout:
    """Of any number of items from the start of a buffer. It claims to cover no bytes."""
    return layout_of((), (), 0, item_bytes)._replace(high=0)


def locate(memory: Any) -> tuple[int, int]:
    """The allocation that `memory` is part of, as a number, and where in that it starts."""
    if isinstance(memory, cl.SVMPointer):
        return 0, memory.svm_ptr
    parent = memory.get_info(_PARENT)
    if parent is None:
        return memory.int_ptr, 0
    return parent.int_ptr, memory.get_info(cl.mem_info.OFFSET)


def share_allocation(first: Any, second: Any) -> bool:
    return first is not None and second is not None and locate(first)[0] == locate(second)[0]


def same_places(first: cla.Array, second: cla.Array) -> bool:
    """Whether two arrays in one allocation have, item for item, the same bytes and type."""
    places = []
    for array in (first, second):
        start = locate(array.base_data)[1] + array.offset
        layout = layout_of(array.shape, array.strides, start, array.dtype.itemsize)
        places.append((layout.words, array.dtype))
    return places[0] == places[1]


def may_overlap(first: cla.Array, second: cla.Array) -> bool:
    """False only if they share no byte. Views such as ``a[::2]`` and ``a[1::2]`` share none."""
    if not first.size or not second.size:
        return False
    (first_root, first_start), (root, start) = locate(first.base_data), locate(second.base_data)
    distance = start + second.offset - first_start - first.offset
    return first_root == root and spreads_meet(spread_of(first), spread_of(second), distance)


@functools.lru_cache(maxsize=1024)
def spreads_meet(first: Spread, second: Spread, distance: int) -> bool:
    """The same for two in one allocation, where `second` starts `distance` bytes after `first`."""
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
