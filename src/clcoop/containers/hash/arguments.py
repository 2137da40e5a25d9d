"""Checks the keys and values that users give to a table."""

import numbers
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl.array as cla

from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.structures.items import host_items
from clcoop.structures.list.list import List

Items = npt.ArrayLike | cla.Array | List


def given_items(label: str, given: Any, dtype: DType, may_repeat: bool = False) -> Any:
    """As a call's argument. Arrays are never converted, since equal keys must stay equal."""
    if not isinstance(given, cla.Array | List | np.ndarray):
        return _from_python(label, given, dtype, may_repeat)
    is_swapped = (
        isinstance(given, np.ndarray) and not given.dtype.isnative
    )  # which an upload undoes
    if (given.dtype.newbyteorder("=") if is_swapped else given.dtype) != dtype:
        raise TypeError(
            f"{label} must be {dtypes.describe(dtype)}, as the table's are, not"
            f" {dtypes.describe(given.dtype)}: convert them, or if each is a row, pass"
            " rows.view(dtype)[..., 0]"
        )
    return given


def one_item(label: str, given: Any, dtype: DType, may_repeat: bool = True) -> npt.NDArray[Any]:
    item = _from_python(label, given, dtype, may_repeat)
    if item.shape:
        raise ValueError(f"{label} must be one {dtypes.describe(dtype)}, not of shape {item.shape}")
    return item


def _from_python(label: str, given: Any, dtype: DType, may_repeat: bool) -> npt.NDArray[Any]:
    """A struct or a vector is a tuple of its fields. One number may stand for all, if it
    `may_repeat`."""
    dtypes.refuse_masked(label, given)
    if isinstance(given, np.void | np.ndarray) and given.dtype == dtype:
        return np.asarray(given)
    if not dtype.names:
        if not all(isinstance(each, numbers.Number | np.bool_) for each in _leaves(given)):
            raise TypeError(f"{label} must hold numbers alone, unlike this {type(given).__name__}")
        return host_items(given, dtype, label)
    if isinstance(given, list):
        return np.array([_from_python(label, each, dtype, False) for each in given], dtype)
    builtin, item = dtypes.builtin_of(dtype), np.zeros((), dtype)
    names = dtype.names[: builtin.width if builtin else None]
    parts = (given,) * len(names) if may_repeat and isinstance(given, numbers.Number) else given
    refusal = f"{label} must have a tuple of its fields for each {dtypes.describe(dtype)}"
    if not isinstance(parts, tuple) or len(parts) != len(names):
        raise TypeError(f"{refusal}, not {given!r}")
    for name, part in zip(names, parts, strict=True):
        field = _from_python(label, part, dtype[name].base, may_repeat)
        if field.shape != dtype[name].shape and (field.shape or not may_repeat):
            raise TypeError(f"{refusal}, not {given!r}")
        item[name] = field
    return item


def _leaves(given: Any) -> Any:
    """Of what NumPy does not take for numbers. It would make floats of None and of text."""
    array = np.asarray(given)
    return () if array.dtype.kind in "biufc" else array.flat
