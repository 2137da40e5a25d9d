"""OpenCL C's built-in types as NumPy dtypes."""

import functools
import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from pyopencl import cltypes

DType = np.dtype[Any]

_INTEGERS = {"char": 1, "short": 2, "int": 4, "long": 8}  # with their bytes
SCALARS: dict[str, DType] = {
    **{name: np.dtype(f"i{size}") for name, size in _INTEGERS.items()},
    **{f"u{name}": np.dtype(f"u{size}") for name, size in _INTEGERS.items()},
    **{name: np.dtype(f"f{size}") for name, size in {"half": 2, "float": 4, "double": 8}.items()},
}
WORDS = {1: "uchar", 2: "ushort", 4: "uint", 8: "uint2", 16: "uint4"}  # to move so many bytes
_WIDTHS = (2, 3, 4, 8, 16)


class Builtin(NamedTuple):
    """A scalar or vector type."""

    scalar: DType
    width: int

    @property
    def stored_width(self) -> int:
        return 4 if self.width == 3 else self.width


BY_NAME: dict[str, Builtin] = {
    f"{name}{width if width > 1 else ''}": Builtin(scalar, width)
    for name, scalar in SCALARS.items()
    for width in (1, *_WIDTHS)
}
_VECTORS = [name for name in BY_NAME if name not in SCALARS]
_NAMES: dict[DType, str] = {
    **{dtype: name for name, dtype in SCALARS.items()},
    **{getattr(cltypes, name): name for name in _VECTORS if hasattr(cltypes, name)},
    np.dtype(np.bool_): "uchar",
    np.dtype(np.complex64): "float2",
    np.dtype(np.complex128): "double2",
}
STRUCT_CODES = {
    **{"i1": "b", "i2": "h", "i4": "i", "i8": "q", "u1": "B", "u2": "H", "u4": "I", "u8": "Q"},
    **{"f2": "e", "f4": "f", "f8": "d", "b1": "?"},
}


@functools.cache
def scalar_packer(dtype: DType) -> Callable[[object], bytes]:
    """Packs a Python number, and raises struct.error or OverflowError if it does not fit."""
    return struct.Struct("=" + STRUCT_CODES[dtype.str[1:]]).pack


def unsigned(nbytes: int) -> DType:
    return np.dtype(f"u{nbytes}")


def word_of(nbytes: int) -> DType:
    """What moves 1, 2, 4, 8 or 16 bytes in one access."""
    return cltypes.uint4 if nbytes == 16 else unsigned(nbytes)


def c_name(dtype: DType) -> str | None:
    """The built-in type that holds `dtype`, if there is one."""
    return _NAMES.get(dtype)


def builtin_of(dtype: DType) -> Builtin | None:
    return BY_NAME.get(_NAMES.get(dtype, ""))


def components_of(dtype: DType) -> Builtin:
    """Those of a vector. Any other item is its own only one."""
    return (builtin_of(dtype) if dtype.names else None) or Builtin(dtype, 1)


def members(dtype: DType) -> list[tuple[str, DType, int]]:
    """A struct's names, dtypes and offsets, in its own order; nothing for a built-in type."""
    if c_name(dtype) or not dtype.names or not dtype.fields:
        return []
    return [(name, dtype[name], dtype.fields[name][1]) for name in dtype.names]


def builtins_in(dtype: DType, offset: int = 0) -> Iterator[tuple[int, DType, Builtin]]:
    """The first byte, dtype and type of each scalar or vector in an item, however deep."""
    for start in range(offset, offset + dtype.itemsize, dtype.base.itemsize):
        if builtin := builtin_of(dtype.base):
            yield start, dtype.base, builtin
        for _, member, member_offset in members(dtype.base):
            yield from builtins_in(member, start + member_offset)


def filled_parts(dtype: DType) -> list[tuple[int, int]]:
    """The start and the size of each run of an item's bytes that is no gap between fields."""
    if not members(dtype.base):
        return [(0, dtype.itemsize)]
    parts: list[tuple[int, int]] = []
    for first in range(0, dtype.itemsize, dtype.base.itemsize):
        for _, member, offset in sorted(members(dtype.base), key=lambda entry: entry[2]):
            for start, size in filled_parts(member):
                start += first + offset
                if parts and sum(parts[-1]) == start:
                    start, size = parts[-1][0], parts.pop()[1] + size
                parts.append((start, size))
    return parts


def describe(dtype: DType) -> str:
    """A short name for messages."""
    name = c_name(dtype)
    if not dtype.names:
        return str(dtype)
    if name:
        return f"cltypes.{name}"
    return "{" + ", ".join(f"{field}: {describe(dtype[field])}" for field in dtype.names) + "}"


def spell(builtin: Builtin) -> str:
    """How Python code names the dtype for `builtin`."""
    if builtin.width == 1:
        return str(builtin.scalar)
    return f"cltypes.{_NAMES[builtin.scalar]}{builtin.width}"


def refuse_masked(label: str, given: object) -> None:
    """Its data alone would pass for the whole. So would that of any in a list."""
    if isinstance(given, np.ma.MaskedArray):
        raise TypeError(
            f"{label} must be a plain array, not MaskedArray: its mask would be lost, so pass its"
            " compressed() or filled()"
        )
    if isinstance(given, (list, tuple)) and not set(map(type, given)) <= {int, float, bool}:
        for each in given:
            refuse_masked(f"a part of {label.removeprefix('a part of ')}", each)
