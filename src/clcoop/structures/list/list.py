"""The host side of ``list.h``."""

import functools
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime.launch import commands, kinds
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory import transfers
from clcoop.runtime.memory.pools import Allocator
from clcoop.runtime.memory.results import result_array
from clcoop.runtime.memory.strides import dense_strides, list_kind
from clcoop.runtime.pyopencl_compat import array_attributes
from clcoop.structures.items import (
    HeldItems,
    ItemSequence,
    Result,
    Undoable,
    checked_capacity,
    item_dtype,
)
from clcoop.structures.list.storage import ListStorage
from clcoop.structures.list.stripes import setup_for
from clcoop.structures.storage import Queue, Undo, Waits


class List(ItemSequence, Undoable):
    """A list on the device that kernels append to: an output whose length is not known in advance.

    A kernel takes it as the parameter `COOP_LIST(T, name)`, from `<clcoop/list.h>`. Pushes add up
    over launches, and those of one launch have no fixed order. The length stays on the device, so
    later kernels and clcoop's array calls can use the list without a wait. If the pushes exceed
    `capacity`, or a kernel misuses the list, every read raises until `clear()`.

    `np.asarray(list)` does what `get()` does. A list cannot be copied or pickled. Threads may
    share one, except during a `collect` or a `reserve`.

    Args:
        queue: The queue that its methods use by default.
        dtype: The items' dtype: a number type, a vector from `pyopencl.cltypes` or a struct.
        capacity: How many items fit. They must fit the device's largest buffer, and be fewer than
            2^32 on a path without 64-bit atomics. Once a kernel can write the list, it takes
            memory for twice its capacity, and about 26 KiB besides.
        allocator: Supplies its memory. It must give buffers, not shared virtual memory.

    Raises:
        TypeError: A list cannot hold `dtype`, or `capacity` is not an integer.
        ValueError: `capacity` is negative, or beyond the limit of the device.
        DeviceError: The device has no room for it.

    Example:
        >>> program = clcoop.build(queue, '''
        ...     #include <clcoop/list.h>
        ...     kernel void odd(COOP_LIST(int, out)) {
        ...         if (get_global_id(0) % 2) coop_push(out, get_global_id(0));
        ...     }''')
        >>> out = clcoop.List(queue, np.int32, capacity=10)
        >>> event = program.odd(queue, 8, None, out)
        >>> sorted(out.get().tolist())
        [1, 3, 5, 7]
    """

    _kind = kinds.LIST
    _storage: ListStorage

    def __init__(
        self,
        queue: cl.CommandQueue,
        dtype: npt.DTypeLike,
        capacity: SupportsIndex,
        *,
        allocator: Allocator | None = None,
    ) -> None:
        super().__init__(queue, allocator)
        item = item_dtype("List", dtype)
        setup = setup_for(queue, item)
        kind = list_kind(item, checked_capacity(capacity, setup.limit, item))
        self._storage = storage = ListStorage(queue, kind, setup.state_bytes, allocator, None)
        self._dtype, self._events = item, storage.events
        storage.restart(queue)

    def __del__(self) -> None:
        if self._unread:  # so it may be kept for a while
            self._storage.drop_items()
            super().__del__()

    def __eq__(self, other: object) -> bool:
        # Beside a number, Python's own False would pass for a mask.
        if isinstance(other, (int, float, complex, np.number, np.bool_)):
            raise TypeError(
                "a List has no operators: compare its items in a fused function, or use its array()"
            )
        return NotImplemented

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a List cannot be copied or pickled: use its get() or array().copy()")

    @property
    def capacity(self) -> int:
        """How many items fit. `reserve` and `collect` increase it."""
        return self._storage.capacity

    @functools.cached_property
    def _limit(self) -> int:  # type: ignore[override]
        return setup_for(self._queue, self._dtype).limit

    def __len__(self) -> int:
        """Wait for the list, and count its items.

        Returns:
            The number of items.

        Raises:
            Error: Any failure on the device, as `check` raises it.

        Example:
            >>> numbers = clcoop.List(queue, np.int32, capacity=10)
            >>> numbers.extend([4, 5, 6])
            >>> len(numbers)
            3
        """
        return self._check(self._queue)

    def __array__(
        self, dtype: npt.DTypeLike | None = None, copy: bool | None = None
    ) -> npt.NDArray[Any]:
        if copy is False:
            raise ValueError("a List lives on the device, so NumPy can only get a copy")
        return np.asarray(self.get(), dtype)

    def array(self, *, queue: Queue = None, wait_for: Waits = None) -> cla.Array:
        """Wait for the list, and return its items as a device array, without a copy.

        The array is a view. Copy it if it must outlast a `clear`, a pop or a change in place. It
        does not follow the list's growth.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            A `pyopencl.array.Array` that is as long as the list. If each item is a row of an
            array, as when `take` has gathered rows by a list of indices, it has further axes.

        Raises:
            Error: Any failure on the device, as `check` raises it.

        Example:
            >>> numbers = clcoop.List(queue, np.int32, capacity=10)
            >>> numbers.extend([4, 5, 6])
            >>> numbers.array()[1:].get().tolist()
            [5, 6]
        """
        queue, storage = self._prepare(queue, wait_for), self._storage
        shape, dtype = (self._check(queue), *storage.dtype.shape), storage.dtype.base
        steps = dense_strides(shape, dtype.itemsize)
        attributes = array_attributes(self._context, shape, dtype, steps)
        with ENQUEUE_LOCK:
            storage.view_queues.add(queue)
        return result_array(attributes, queue, storage.allocator, storage.items, self._events)

    def _check(self, queue: cl.CommandQueue) -> int:
        self._unread = None
        return self._storage.length(queue)

    def _host_items(self, queue: cl.CommandQueue) -> npt.NDArray[Any]:
        """The first try takes no lock, so it counts only if no other thread changed the list."""
        own = self._storage
        changes, length, memory = own.changes, self._check(queue), own.items
        items = np.empty(length, self._dtype)
        is_whole = transfers.try_to_read(queue, own.events, memory, 0, items)
        if is_whole and changes == own.changes:
            return items
        return super()._host_items(queue)

    def _reset(self, queue: cl.CommandQueue) -> None:
        self._storage.restart(queue)

    def _grow(self, queue: cl.CommandQueue, capacity: int) -> None:
        self._storage.grow(queue, capacity)

    def _needed(self, queue: cl.CommandQueue) -> int:
        self._unread = None
        status = self._storage.read_status(queue)
        if status.error.faults & ~LAYOUT.ERROR_FULL:
            raise self._storage.failure(status)
        return int(status.total)

    def _checkpoint(self, queue: cl.CommandQueue, may_change_items: bool) -> Undo:
        own, changes, restore_items = self._storage, self._storage.changes, None
        if may_change_items and (length := own.length(queue)):
            with ENQUEUE_LOCK:
                commands.await_views(own.view_queues, self._events)
                restore_items = self._back_up(queue, (own.items, length * self._dtype.itemsize))

        def undo() -> None:
            own.roll_back(queue, changes)
            if restore_items:
                restore_items()

        return undo

    def _at_items(self, queue: cl.CommandQueue, enqueue: Callable[[HeldItems], Result]) -> Result:
        own, changes = self._storage, self._storage.changes
        length = self._check(queue)
        with ENQUEUE_LOCK:
            length = length if changes == own.changes else own.length(queue)
            return enqueue(HeldItems(own.items, 0, length, (own.state, 0), length))

    def _before_append(self, queue: cl.CommandQueue, held: HeldItems) -> None:
        commands.await_views(self._storage.view_queues, self._events)
        self._storage.changes += 1

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        return self._storage.bind(launch, writable)

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        return self._storage.finish(launch, after)

    @property
    def _is_abandoned(self) -> bool:
        return self._storage.is_abandoned

    @_is_abandoned.setter
    def _is_abandoned(self, is_so: bool) -> None:
        self._storage.is_abandoned = is_so
        self._storage.blank_is_ready &= not is_so


storage_of: Callable[[List], ListStorage] = operator.attrgetter("_storage")


def list_of(storage: ListStorage, context: cl.Context) -> List:
    """For an algorithm's result."""
    items = object.__new__(List)
    items._storage, items._queue, items._context = storage, storage.queue, context
    items._dtype, items._events = storage.dtype, storage.events
    return items
