"""Turns a user's value into a checked initialiser for a dtype's value type."""

import math
import numbers

import numpy as np

from clcoop.expr.c_types import HALF
from clcoop.runtime import dtypes
from clcoop.runtime.build.defines import integer_literal, real_literal
from clcoop.runtime.dtypes import DType, members

Plain = int | float | complex | tuple["Plain", ...]


def plain(label: str, value: object) -> Plain:
    """`value` as Python numbers in nested tuples, which nobody can change afterwards."""
    dtypes.refuse_masked(label, value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, tuple | list):
        return tuple(plain(label, part) for part in value)
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, float | complex):
        return value
    raise TypeError(
        f"{label} must be a number, a tuple or NumPy value that holds numbers, or a str of code,"
        f" not {type(value).__name__}"
    )


def initializer(label: str, dtype: DType, value: Plain) -> str:
    """One number stands for every lane or field. It may be rounded to a float, and no more."""
    if dtype.shape:
        row = np.dtype((dtype.base, dtype.shape[1:]))
        parts = [initializer(label, row, part) for part in _split(label, value, dtype.shape[0])]
        return f"{{{', '.join(parts)}}}"
    if fields := members(dtype):
        pairs = zip(fields, _split(label, value, len(fields)), strict=True)
        return f"{{{', '.join(initializer(label, field[1], part) for field, part in pairs)}}}"
    builtin = dtypes.builtin_of(dtype)
    assert builtin is not None
    if builtin.width == 1:
        return _number(label, dtype, value)
    if dtype.kind == "c" and not isinstance(value, tuple):
        value = (value.real, value.imag)
    if isinstance(value, tuple) and len(value) == builtin.stored_width:
        value = value[: builtin.width]
    lanes = [_number(label, builtin.scalar, lane) for lane in _split(label, value, builtin.width)]
    return f"({dtypes.c_name(dtype)})({', '.join(lanes)})"


def _split(label: str, value: Plain, count: int) -> tuple[Plain, ...]:
    if not isinstance(value, tuple):
        return (value,) * count
    if len(value) != count:
        raise ValueError(f"{label} needs {count} values where it has {len(value)}: {value}")
    return value


def _number(label: str, dtype: DType, value: Plain) -> str:
    if isinstance(value, tuple | complex):
        raise ValueError(f"{label} needs one {dtype} where it has {value}")
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        if largest < abs(value) < math.inf:
            raise ValueError(f"{label}: {value} does not fit {dtype}")
        rounded = dtype.type(value)
        return real_literal(np.float32(rounded) if dtype == HALF else rounded)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not low <= value <= high or value != int(value):
        raise ValueError(f"{label}: {value} does not fit {dtype}")
    return f"({dtypes.c_name(dtype)}){integer_literal(label, int(value))}"
