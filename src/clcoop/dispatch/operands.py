"""The arrays and lists that an algorithm is given, checked and in one form."""

import functools
import math
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.dispatch.workspace import Workspace
from clcoop.expr.c_types import check_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.device.devices import default_queue
from clcoop.runtime.memory import strides
from clcoop.runtime.memory.pools import Memory, verdict_of
from clcoop.structures.list.list import List

ArrayInput = cla.Array | npt.NDArray[np.generic]
_ON_DEVICE = (cla.Array, List)
MOST_ITEMS = 2**40 - 1  # a count must fit under the stamp in records.cl


class Side(NamedTuple):
    """An input or an output, as far as a program depends on it."""

    dtype: dtypes.DType
    form: strides.Form


class Operand:
    """An array, or a list. For a list, `size` is the capacity."""

    __slots__ = ("array", "dtype", "items", "layout", "side", "size", "verdict")

    array: cla.Array | None
    items: List | None
    verdict: List | None  # fails if the items cannot be trusted

    def __init__(self, label: str, given: object, workspace: Workspace) -> None:
        if isinstance(given, List):
            self.array, self.items, self.verdict = None, given, given
            self.dtype, self.size = given._dtype, given._capacity
            self.layout, self.side = dense(self.dtype)
            context: cl.Context | None = given._context
        else:
            array = given if isinstance(given, cla.Array) else upload(label, given, workspace)
            self.array, self.items = array, None
            self.verdict = None if array.allocator is None else verdict_of(array)
            self.dtype, self.size, context = array.dtype, array.size, array.context
            self.layout, self.side = _view(
                label, array.dtype, array.shape, array.strides, array.offset
            )
            base = array.base_data
            if base is not None and self.layout.high > (base.size or self.layout.high):
                raise outside(label, self.layout.low, self.layout.high)
        if context is not workspace.accepted_context:
            workspace.check_context(label, context)

    def reading(self) -> tuple[Memory, bytes, Memory]:
        """Its memory, its view, and a list's state. Call it under ENQUEUE_LOCK."""
        if self.items is not None:
            return self.items._items, self.layout.words, self.items._state_to_read()
        assert self.array is not None
        return self.array.base_data, self.layout.words, None

    def whole_array(self) -> cla.Array:
        """The array, or all the room that the list has."""
        if self.items is not None:
            return self.items._whole_array()
        assert self.array is not None
        return self.array


@functools.lru_cache(maxsize=256)
def dense(dtype: dtypes.DType) -> tuple[strides.Layout, Side]:
    """For items from the start of a buffer."""
    layout = strides.dense_layout(dtype.itemsize)
    return layout, Side(dtype, layout.form)


@functools.lru_cache(maxsize=1024)
def _view(
    label: str, dtype: dtypes.DType, shape: tuple[int, ...], steps: tuple[int, ...], offset: int
) -> tuple[strides.Layout, Side]:
    if (size := math.prod(map(int, shape))) > MOST_ITEMS:
        raise ValueError(f"{label} has {size} items, and the most is 2^40 - 1")
    layout = strides.layout_of(shape, steps, offset, dtype.itemsize)
    if layout.low < 0:
        raise outside(label, layout.low, layout.high)
    return layout, Side(dtype, layout.form)


def outside(label: str, low: int, high: int) -> ValueError:
    return ValueError(
        f"{label} reaches from byte {low} to {high}, which is outside its buffer:"
        " check its shape, strides and offset"
    )


def queue_among(operands: tuple[object, ...]) -> cl.CommandQueue:
    """That of the first operand with one. NumPy arrays alone go to the default queue."""
    on_device = False
    for operand in operands:
        if isinstance(operand, _ON_DEVICE):
            if operand.queue is not None:
                return operand.queue
            on_device = True
    if on_device:
        raise ValueError("the arrays have no queue: pass queue=")
    return default_queue()


def upload(label: str, given: object, workspace: Workspace) -> cla.Array:
    if not isinstance(given, np.ndarray) or isinstance(given, np.ma.MaskedArray):
        raise TypeError(
            f"{label} must be a pyopencl.array.Array, a NumPy array or a clcoop.List,"
            f" not {type(given).__name__}"
            + (": a queue is passed as queue=" if isinstance(given, cl.CommandQueue) else "")
        )
    dtype = given.dtype if given.dtype.isnative else given.dtype.newbyteorder("=")
    check_dtype(label, dtype, workspace.target.has_double)
    check_fits(label, given.size, dtype, workspace.largest_buffer)
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    packed = np.ascontiguousarray(given, dtype).view(np.ndarray).reshape(-1).view(np.uint8)
    data = cl.Buffer(workspace.context, flags, hostbuf=packed) if given.size else None
    return cla.Array(workspace.queue, given.shape, dtype, data=data)


def check_fits(label: str, size: int, dtype: dtypes.DType, largest_buffer: int) -> None:
    if size * dtype.itemsize > largest_buffer:
        raise ValueError(
            f"{label} needs {size * dtype.itemsize} bytes for {size} items of"
            f" {dtypes.describe(dtype)}, and this device's largest buffer has"
            f" {largest_buffer}"
        )
