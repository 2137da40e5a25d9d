"""What the structures that hold items share, and checks of what they are asked to hold."""

from collections.abc import Callable
from typing import Any, NamedTuple, SupportsIndex, TypeVar

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.errors import CapacityError
from clcoop.runtime import dtypes
from clcoop.runtime.counts import checked_count
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.memory.allocation import check_array
from clcoop.runtime.memory.pools import Memory
from clcoop.structures.storage import Queue, Storage, Waits

Result = TypeVar("Result")


class Container(Storage):
    _dtype: dtypes.DType
    _capacity: int
    _limit: int  # the largest capacity that it can have on its device

    def __repr__(self) -> str:
        items = dtypes.describe(self._dtype)
        return f"<clcoop.{self._kind.name} of {items}, capacity {self.capacity}>"

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of its items, or of a hash table's keys."""
        return self._dtype

    @property
    def capacity(self) -> int:
        """How many items fit: in one round of a `Worklist`, or in all rows of a `Ragged`."""
        return self._capacity

    def clear(self, *, queue: Queue = None, wait_for: Waits = None) -> None:
        """Remove all items and forget any failure, without waiting. The capacity stays.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Example:
            >>> numbers = clcoop.List(queue, np.int32, capacity=4)
            >>> numbers.extend([1, 2])
            >>> numbers.clear()
            >>> len(numbers), numbers.capacity
            (0, 4)
        """
        queue = self._prepare(queue, wait_for)
        with ENQUEUE_LOCK:
            self._reset(queue)
            self._unread = None

    def reserve(
        self, capacity: SupportsIndex, *, queue: Queue = None, wait_for: Waits = None
    ) -> None:
        """Grow the structure to a larger capacity, and keep its contents.

        The contents are copied to new memory. A `List`, a `Ragged` and a hash table do not wait
        for that. If they have overflowed they stay failed, since the lost items do not come back.
        A `Worklist` that has to grow first waits, and raises any failure as `check` does.

        Args:
            capacity: The new capacity. If it is no larger than the present one, nothing changes.
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Raises:
            TypeError: `capacity` is not an integer.
            ValueError: `capacity` is negative, or beyond the limit of the device.
            DeviceError: Memory has run out. The structure then stays as it was.

        Example:
            >>> numbers = clcoop.List(queue, np.int32, capacity=2)
            >>> numbers.extend([1, 2])
            >>> numbers.reserve(100)
            >>> numbers.capacity, numbers.get().tolist()
            (100, [1, 2])
        """
        count = checked_capacity(capacity, self._limit, self._dtype)
        queue = self._prepare(queue, wait_for)
        if count > self.capacity:
            self._grow(queue, count)

    def _reset(self, queue: cl.CommandQueue) -> None:
        raise NotImplementedError

    def _grow(self, queue: cl.CommandQueue, capacity: int) -> None:
        """To a larger capacity within `_limit`. The caller does not hold ENQUEUE_LOCK."""
        raise NotImplementedError


class Undoable(Container):
    """One that `collect` can grow, once it has undone a launch that overflowed."""

    def _needed(self, queue: cl.CommandQueue) -> int:
        """Wait, raise any failure but an overflow, and return the capacity that it needs."""
        raise NotImplementedError


def overflow(holder: str, total: int, capacity: int, recovery: str) -> CapacityError:
    """For a List or a Ragged, which may have grown since."""
    cause = (
        f"of capacity {capacity}.{recovery} Then give it a capacity of {total} by reserve, or"
        " launch by clcoop.collect if a kernel pushed them and is safe to repeat."
        if total > capacity
        else f"before reserve made room for them, so some were lost.{recovery}"
    )
    return CapacityError(f"{total} items were pushed to a {holder} {cause}", total)


class HeldItems(NamedTuple):
    memory: Memory
    offset: int  # in bytes
    length: int
    counter: tuple[Memory, int]  # the place of the word that counts them
    counted: int  # its value


class ItemSequence(Container):
    """Its items lie side by side. A worklist's are those that wait for their round."""

    def get(self, *, queue: Queue = None, wait_for: Waits = None) -> npt.NDArray[Any]:
        """Wait, and copy the items to the host.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            A new NumPy array of the items. A `Worklist` gives those that wait for their round.

        Raises:
            Error: Any failure on the device, as `check` raises it.
            ValueError: `drain` has paused a `Worklist` halfway through a round.

        Example:
            >>> numbers = clcoop.List(queue, np.int32, capacity=4)
            >>> numbers.extend([3, 1])
            >>> numbers.get()
            array([3, 1], dtype=int32)
        """
        return self._host_items(self._prepare(queue, wait_for))

    def _host_items(self, queue: cl.CommandQueue) -> npt.NDArray[Any]:
        def download(held: HeldItems) -> tuple[npt.NDArray[Any], list[cl.Event]]:
            items = np.empty(held.length, self._dtype)
            if held.length:
                commands.begin_download(queue, self._events, held.memory, items, held.offset)
            return items, list(self._events)

        items, events = self._at_items(queue, download)
        for event in events:
            event.wait()
        return items

    def extend(
        self, items: npt.ArrayLike | cla.Array, *, queue: Queue = None, wait_for: Waits = None
    ) -> None:
        """Wait, and then add items at the end, in order. A `Worklist` has them in its next round.

        To add items to a `List` without waiting, use `clcoop.append`.

        Args:
            items: A 1D NumPy array or contiguous device array of the structure's dtype, or a
                sequence of Python numbers.
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Raises:
            CapacityError: The items do not fit. The structure then stays as it was.
            TypeError: The array has another dtype, or is masked.
            ValueError: `items` is not 1D, is a device array that is strided or in another context,
                or has numbers that the dtype cannot hold. Or `drain` has paused a `Worklist`
                halfway through a round.
            Error: An earlier failure of the structure or of `items`, as `check` raises it.

        Example:
            >>> numbers = clcoop.List(queue, np.int32, capacity=4)
            >>> numbers.extend([7])
            >>> numbers.extend(np.arange(3, dtype=np.int32))
            >>> numbers.get().tolist()
            [7, 0, 1, 2]
        """
        queue = self._prepare(queue, wait_for)
        source = _device_items(queue, self._dtype, items)

        def append(held: HeldItems) -> None:
            if (total := held.length + source.size) > self.capacity:
                cause = f"{source.size} more items need a capacity of {total}, not {self.capacity}"
                raise CapacityError(cause, total)
            if source.size:
                self._before_append(queue, held)
                end = held.memory, held.offset + held.length * self._dtype.itemsize
                start = source.base_data, source.offset
                commands.copy(queue, [self._events, source.events], end, start, source.nbytes)
                counted = (held.counted + source.size) % 2**64
                commands.set_count(queue, self._events, *held.counter, counted)

        self._at_items(queue, append)

    def _at_items(self, queue: cl.CommandQueue, enqueue: Callable[[HeldItems], Result]) -> Result:
        """Wait, raise any failure, and call `enqueue` while holding ENQUEUE_LOCK."""
        raise NotImplementedError

    def _before_append(self, queue: cl.CommandQueue, held: HeldItems) -> None:
        raise NotImplementedError


def _device_items(
    queue: cl.CommandQueue, dtype: dtypes.DType, items: npt.ArrayLike | cla.Array
) -> cla.Array:
    array = items if isinstance(items, np.ndarray | cla.Array) else host_items(items, dtype)
    dtypes.refuse_masked("items", array)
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


def host_items(items: Any, dtype: dtypes.DType, label: str = "items") -> npt.NDArray[Any]:
    """Python values as an array. They may be rounded to a floating-point type, and no more."""
    dtypes.refuse_masked(label, items)
    if dtype.names:
        raise TypeError(f"{label} must be an array of {dtypes.describe(dtype)}")
    try:
        array = np.array(items, dtype)
    except OverflowError as error:
        raise ValueError(f"{label} would not fit {dtype}: {error}") from None
    if dtype.kind in "biu" and not np.array_equal(array, np.array(items, object)):
        raise ValueError(f"{label} would change as {dtype}")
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


def checked_capacity(capacity: SupportsIndex, limit: int, dtype: dtypes.DType) -> int:
    return checked_count(
        "capacity", capacity, 0, limit, f" for {dtypes.describe(dtype)} on this device"
    )
