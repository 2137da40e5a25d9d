"""The arguments and results of an algorithm, as its planner sees them."""

import copy
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.dispatch.workspace import Workspace
from clcoop.expr.c_types import check_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.counts import as_integer
from clcoop.runtime.device.devices import default_queue
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.prepared import Slot
from clcoop.runtime.memory import strides, transfers
from clcoop.runtime.memory.allocation import allocation_of
from clcoop.runtime.memory.results import result_array
from clcoop.runtime.memory.strides import MOST_ITEMS, Form, Kind, Shape, kind_of
from clcoop.runtime.pyopencl_compat import array_attributes
from clcoop.structures.list.list import List

ArrayInput = cla.Array | npt.NDArray[np.generic]

# Each argument and result has three places among a call's values.
MEMORY, START, OBJECT = range(3)  # START holds an array's offset, or a list's state
PLACES = 3
_LARGEST_DTYPE = 2**31  # in bytes


class Side(NamedTuple):
    """An input or an output, as far as a program depends on it."""

    dtype: DType
    form: Form


class Operand:
    """An array or a list. As a kernel's argument it is a view: its memory, offset and axes."""

    def __init__(self, label: str, kind: Kind, place: int, array: Any = None) -> None:
        self.label, self.kind, self.place = label, kind, place
        self.dtype, self.shape, self.size = kind.dtype, kind.shape, kind.size
        self.is_list, self.side = kind.is_list, Side(kind.dtype, kind.form)
        # The argument of the call at hand, or all the room of its list. It shows which arguments
        # overlap, which is the same at each call of one plan. A plan must not keep it.
        self.array: cla.Array = array
        self.given: Any = array  # the same, as the user gave it
        self.memory = Slot(place + MEMORY)
        self.offset = 0 if kind.is_list or array is None else Slot(place + START, is_integer=True)
        self.length = Slot(place + START) if kind.is_list else None  # a list's coop__length

    def viewed(self, kind: Kind) -> "Operand":
        """Other items in the same memory, from the same first byte."""
        other = copy.copy(self)
        other.kind, other.dtype, other.shape, other.size = kind, kind.dtype, kind.shape, kind.size
        other.side = Side(kind.dtype, kind.form)
        return other

    def restrided(self, dtype: DType, shape: Shape, steps: Shape) -> "Operand":
        return self.viewed(kind_of(dtype, shape, steps, self.kind.misalignment))

    def expanded(self) -> "Operand":
        """With the shape of its items, if they are rows, as further axes."""
        base, row = self.dtype.base, self.dtype.shape
        steps = self.kind.strides + strides.dense_strides(row, base.itemsize)
        return self.restrided(base, self.shape + row, steps) if row else self

    def as_rows(self, rank: int) -> "Operand | None":
        """With its last `rank` axes as the shape of its items, unless those have gaps."""
        kept, steps = len(self.shape) - rank, self.kind.strides
        row = kind_of(self.dtype, self.shape[kept:], steps[kept:], 0)
        if row.form.rank or not 0 < row.after < _LARGEST_DTYPE:
            return None
        return self.restrided(np.dtype((self.dtype, row.shape)), self.shape[:kept], steps[:kept])

    def with_last(self, *axes: int) -> "Operand":
        """With those axes moved to the end, so that their items are adjacent in C order."""
        order = [*(axis for axis in range(len(self.shape)) if axis not in axes), *axes]
        shape, steps = (tuple(each[n] for n in order) for each in (self.shape, self.kind.strides))
        return self.restrided(self.dtype, shape, steps)


class Value(NamedTuple):
    """Any other argument but None. A plan may depend on its type, and gets its value at each call.

    As a kernel's argument it must be an integer, a NumPy scalar, bytes or memory.
    """

    label: str
    given: Any  # in the call at hand
    place: int


def dense_side(dtype: DType) -> Side:
    """For items from the start of a buffer."""
    return Side(dtype, kind_of(dtype, (), (), 0).form)


def null_view(rank: int = 0) -> tuple[object, ...]:
    """The arguments for a view that a kernel has and does not use."""
    return None, 0, bytes(16 * max(rank, 1))


def not_an_array(label: str, given: object) -> TypeError:
    return TypeError(
        f"{label} must be a pyopencl.array.Array, a NumPy array or a clcoop.List,"
        f" not {type(given).__name__}"
        + (": a queue is passed as queue=" if isinstance(given, cl.CommandQueue) else "")
    )


def host_integers(label: str, given: Any) -> npt.NDArray[Any]:
    """Python's or NumPy's, as an array."""
    dtypes.refuse_masked(label, given)
    array = np.asarray(given)
    if not array.size and not isinstance(given, np.ndarray):
        return array.astype(np.int64)
    if array.dtype.kind not in "iu":
        raise TypeError(f"{label} must be integers of at most 64 bits, not {array.dtype}")
    return array


def check_integers(x: Operand) -> None:
    if x.dtype.kind not in "iu" or not x.dtype.isnative:
        raise TypeError(f"{x.label} must be integers, not {dtypes.describe(x.dtype)}")


def given_axis(axis: Any) -> int | None:
    """A user's, as an option of a plan."""
    if isinstance(axis, bool):
        raise TypeError("axis must be an integer, not bool")
    return None if axis is None else as_integer("axis", axis)


def given_axes(axis: Any) -> tuple[int, ...] | None:
    """The same, for a call that takes one or several."""
    if axis is None:
        return None
    axes = tuple(map(given_axis, axis if isinstance(axis, (tuple, list)) else (axis,)))
    if None in axes:
        raise TypeError("axis must be an integer, not NoneType")
    return cast(tuple[int, ...], axes)


def normal_axis(axis: int, shape: Shape) -> int:
    if not -len(shape) <= axis < len(shape):
        raise np.exceptions.AxisError(axis, len(shape))
    return axis % len(shape)


def along(x: Operand, axis: int | None) -> Operand:
    """With the items of each row along that axis adjacent in C order."""
    return x if axis is None else x.with_last(normal_axis(axis, x.shape))


def check_view(label: str, array: cla.Array, context: cl.Context) -> None:
    """Refuse one that no kernel could take."""
    if array.context != context:
        raise foreign(label)
    if (size := math.prod(map(int, array.shape))) > MOST_ITEMS:
        raise ValueError(f"{label} has {size} items, and the most is 2^40 - 1")
    low, high = strides.reach_of(array)
    if size and (low < 0 or high > allocation_of(array.base_data).size):
        raise ValueError(
            f"{label} reaches from byte {low} to {high}, which is outside its buffer:"
            " check its shape, strides and offset"
        )


def foreign(label: str) -> ValueError:
    return ValueError(f"{label} belongs to another OpenCL context than the queue")


def queue_among(operands: Sequence[object]) -> cl.CommandQueue:
    """That of the first operand with one. NumPy arrays alone go to the default queue."""
    on_device = False
    for operand in operands:
        if isinstance(operand, (cla.Array, List)):
            if operand.queue is not None:
                return operand.queue
            on_device = True
    if on_device:
        raise ValueError("the arrays have no queue: pass queue=")
    return default_queue()


def upload(label: str, given: npt.NDArray[Any], workspace: Workspace) -> cla.Array:
    dtypes.refuse_masked(label, given)
    dtype = given.dtype if given.dtype.isnative else given.dtype.newbyteorder("=")
    check_dtype(label, dtype, workspace.target.has_double)
    check_fits(label, given.size, dtype, workspace.largest_buffer)
    packed = transfers.bytes_of(np.ascontiguousarray(given, dtype))
    return dense_array(workspace, given.shape, dtype, transfers.uploaded(workspace.target, packed))


def dense_array(
    workspace: Workspace, shape: Shape, dtype: DType, memory: Any, allocator: Any = None
) -> cla.Array:
    steps = strides.dense_strides(shape, dtype.itemsize)
    attributes = array_attributes(workspace.context, shape, dtype, steps)
    return result_array(attributes, workspace.queue, allocator, memory, [])


def check_fits(label: str, size: int, dtype: DType, largest_buffer: int) -> None:
    if size * dtype.itemsize > largest_buffer:
        raise ValueError(
            f"{label} needs {size * dtype.itemsize} bytes for {size} items of"
            f" {dtypes.describe(dtype)}, and this device's largest buffer has {largest_buffer}"
        )
