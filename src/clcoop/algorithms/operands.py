"""The arrays and lists that an algorithm is given, checked and in one form."""

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.workspace import Workspace
from clcoop.expr.c_types import check_dtype
from clcoop.runtime import dtypes, strides
from clcoop.runtime.devices import default_queue
from clcoop.runtime.events import check_queue
from clcoop.runtime.memory import Memory, verdict_of
from clcoop.structures.list import List

ArrayInput = cla.Array | npt.NDArray[np.generic]
MOST_ITEMS = 2**40 - 1  # a count must fit under the stamp in records.cl


class Operand:
    __slots__ = ("array", "dtype", "events", "items", "layout", "size", "verdict")

    def __init__(self, label: str, given: object, workspace: Workspace) -> None:
        self.array: cla.Array | None = None
        self.items: List | None = None
        if isinstance(given, List):
            self.items = self.verdict = given
            self.dtype, self.size, self.events = given._dtype, given._capacity, given._events
            self.layout = strides.dense_layout(self.dtype.itemsize)
            context = given._context
        else:
            array = given if isinstance(given, cla.Array) else _upload(label, given, workspace)
            self.array, self.verdict = array, verdict_of(array)
            self.dtype, self.size, self.events = array.dtype, array.size, array.events
            self.layout = _checked_layout(label, array)
            context = array.context
        if context is not workspace.context and context != workspace.context:
            raise ValueError(f"{label} belongs to another OpenCL context than the queue")

    @property
    def memory(self) -> Memory:
        return self.items._items if self.array is None else self.array.base_data  # type: ignore[union-attr]

    def whole_array(self) -> cla.Array:
        """The array, or all the room that the list has."""
        return self.items._whole_array() if self.array is None else self.array  # type: ignore[union-attr]

    @property
    def state(self) -> Memory:
        """A list's state, or None. Read it under ENQUEUE_LOCK."""
        return None if self.items is None else self.items._state_to_read()


def choose_queue(queue: cl.CommandQueue | None, *operands: object) -> cl.CommandQueue:
    """`queue`, else that of the first operand with one. NumPy arrays alone go to the default."""
    if queue is not None:
        check_queue(queue)
        return queue
    on_device = False
    for operand in operands:
        if isinstance(operand, cla.Array | List):
            if operand.queue is not None:
                return operand.queue
            on_device = True
    if on_device:
        raise ValueError("the arrays have no queue: pass queue=")
    return default_queue()


def _checked_layout(label: str, array: cla.Array) -> strides.Layout:
    if array.size > MOST_ITEMS:
        raise ValueError(f"{label} has {array.size} items, and the most is 2^40 - 1")
    layout = strides.layout_of(array.shape, array.strides, array.offset, array.dtype.itemsize)
    room = 0 if array.base_data is None else array.base_data.size
    if layout.low < 0 or (room is not None and layout.high > room):
        raise ValueError(
            f"{label} reaches from byte {layout.low} to {layout.high} of a buffer of {room}: check"
            " its shape, strides and offset"
        )
    return layout


def _upload(label: str, given: object, workspace: Workspace) -> cla.Array:
    if not isinstance(given, np.ndarray) or isinstance(given, np.ma.MaskedArray):
        raise TypeError(
            f"{label} must be a pyopencl.array.Array, a NumPy array or a clcoop.List,"
            f" not {type(given).__name__}"
        )
    dtype = given.dtype if given.dtype.isnative else given.dtype.newbyteorder("=")
    check_dtype(label, dtype, workspace.target.has_double)
    check_fits(label, given.size, dtype, workspace)
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    dense = np.ascontiguousarray(given, dtype).view(np.ndarray).reshape(-1).view(np.uint8)
    data = cl.Buffer(workspace.context, flags, hostbuf=dense) if given.size else None
    return cla.Array(workspace.queue, given.shape, dtype, data=data)


def check_fits(label: str, size: int, dtype: dtypes.DType, workspace: Workspace) -> None:
    if size * dtype.itemsize > workspace.largest_buffer:
        raise ValueError(
            f"{label} needs {size * dtype.itemsize} bytes for {size} items of"
            f" {dtypes.describe(dtype)}, and this device's largest buffer has"
            f" {workspace.largest_buffer}"
        )
