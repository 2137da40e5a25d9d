"""Checks what a list or a worklist is asked to hold."""

import operator
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.errors import CapacityError
from clcoop.runtime import dtypes
from clcoop.runtime.memory.allocation import check_array


def device_items(
    queue: cl.CommandQueue, dtype: dtypes.DType, items: npt.ArrayLike | cla.Array
) -> cla.Array:
    array = items if isinstance(items, np.ndarray | cla.Array) else _convert(items, dtype)
    if array.dtype != dtype:
        wanted, given = dtypes.describe(dtype), dtypes.describe(array.dtype)
        raise TypeError(f"items must be {wanted}, as the list is, not {given}")
    if array.ndim != 1:
        raise ValueError(f"items must have one dimension, not shape {array.shape}")
    if isinstance(array, np.ndarray):
        return cla.to_device(queue, np.ascontiguousarray(array))
    if array.context != queue.context or not array.flags.forc:
        raise ValueError("items on the device must be contiguous, and in the list's context")
    check_array(array)
    return array


def _convert(items: npt.ArrayLike, dtype: dtypes.DType) -> npt.NDArray[Any]:
    """Python values as an array. They may be rounded to a floating-point type, and no more."""
    if dtype.names:
        raise TypeError(f"items must be an array of {dtypes.describe(dtype)}")
    try:
        array = np.array(items, dtype)
    except OverflowError as error:
        raise ValueError(f"items do not fit the list: {error}") from None
    if dtype.kind in "biu" and not np.array_equal(array, np.array(items, object)):
        raise ValueError(f"items would change as {dtype}")
    return array


def item_dtype(holder: str, dtype: npt.DTypeLike) -> np.dtype[Any]:
    if isinstance(dtype, int):
        raise TypeError(f"a {holder} got {dtype} for its dtype: are the arguments in order?")
    item = np.dtype(dtype)
    is_struct = item.names and item.itemsize and not item.hasobject
    if dtype is None or not (is_struct or dtypes.c_name(item)):
        raise TypeError(
            f"a {holder} cannot hold {dtype}: use a number type, a vector from pyopencl.cltypes or"
            " a structured dtype"
        )
    return item


def check_room(held: int, added: int, capacity: int) -> None:
    if (total := held + added) > capacity:
        raise CapacityError(f"{added} more items need a capacity of {total}, not {capacity}", total)


def as_integer(name: str, value: SupportsIndex) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None


def checked_capacity(capacity: SupportsIndex, limit: int, dtype: dtypes.DType) -> int:
    count = as_integer("capacity", capacity)
    if not 0 <= count <= limit:
        raise ValueError(
            f"capacity must be from 0 to {limit} for {dtypes.describe(dtype)} on this device,"
            f" not {count}"
        )
    return count
