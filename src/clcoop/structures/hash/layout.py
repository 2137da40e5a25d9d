"""The sizes of a table's memory, and the fields of its keys. See ``private/hash/layout.h``."""

import ctypes
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.layouts import LAYOUT

MOST_KEY_BYTES: int = 4 * LAYOUT.HASH_KEY_WORDS
STATE_BYTES = ctypes.sizeof(LAYOUT.hash_state)


class TableLayout(NamedTuple):
    key_dtype: DType
    value_dtype: DType | None
    capacity: int
    is_numbered: bool = False

    @property
    def value_bytes(self) -> int:
        return 0 if self.value_dtype is None else self.value_dtype.itemsize

    @property
    def keys_are_bits(self) -> bool:
        """Whether they have neither floats nor padding."""
        scalars = [scalar for _, scalar in _scalars(self.key_dtype) if scalar.kind != "f"]
        return sum(each.itemsize for each in scalars) == self.key_dtype.itemsize

    @property
    def slots(self) -> int:
        return 2 * self.capacity - self.capacity // 16 + 64

    @property
    def value_offset(self) -> int:
        nbytes = self.value_bytes
        unit = 4 if nbytes % 8 or not nbytes else min(nbytes & -nbytes, 128)
        return self.key_dtype.itemsize + -self.key_dtype.itemsize % unit

    @property
    def slot_bytes(self) -> int:
        filled = self.value_offset + self.value_bytes + -self.value_bytes % 4
        return 16 if filled == 12 else filled

    @property
    def table_bytes(self) -> int:
        """Of the slots, the spare ones, and any numbers."""
        return int(self.slots + LAYOUT.HASH_SPARE_SLOTS) * (self.slot_bytes + 4 * self.is_numbered)

    @property
    def state_bytes(self) -> int:
        return int(STATE_BYTES + 4 * -(-self.slots // LAYOUT.HASH_SPAN))

    def blank(self, initial: npt.NDArray[Any] | None) -> npt.NDArray[np.uint8]:
        """Four empty slots."""
        slots = np.zeros((4, self.slot_bytes), np.uint8)
        if initial is not None:
            slots[:, self.value_offset :][:, : initial.nbytes] = initial.reshape(1).view(np.uint8)
        return slots


@functools.lru_cache(maxsize=256)
def shape_of(layout: TableLayout, seed: int, is_written: bool = False) -> bytes:
    """A coop__hash_shape."""
    shape = LAYOUT.hash_shape(
        slots=layout.slots, capacity=layout.capacity, seed=seed, is_numbered=layout.is_numbered
    )
    shape.is_written = is_written
    masks, starts = np.frombuffer(shape.key_masks, np.uint8), dict.fromkeys((2, 4, 8), 0)
    for start, scalar in _scalars(layout.key_dtype):
        masks[start : start + scalar.itemsize] = 255
        if scalar.kind == "f":
            starts[scalar.itemsize] |= 1 << start
            shape.is_irregular |= scalar.itemsize == 2 or start % 4 != 0
    shape.is_irregular |= not masks[: layout.key_dtype.itemsize].all()
    shape.halves, shape.floats, shape.doubles = starts.values()
    return bytes(shape)


def _scalars(dtype: DType) -> Iterator[tuple[int, DType]]:
    """Each number within an item, with its first byte."""
    for start, _, (scalar, width) in dtypes.builtins_in(dtype):
        yield from ((start + lane * scalar.itemsize, scalar) for lane in range(width))
