"""The host side of ``list.h``."""

import operator
from collections.abc import Callable, Iterable
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime import dtypes
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Allocator
from clcoop.runtime.memory.results import result_array
from clcoop.runtime.pyopencl_compat import array_attributes
from clcoop.structures.items import check_room, checked_capacity, device_items, item_dtype
from clcoop.structures.list.storage import ListStorage
from clcoop.structures.list.stripes import setup_for
from clcoop.structures.storage import Storage


class List(Storage):
    """A list on the device that kernels append to, through a ``COOP_LIST(T, name)`` parameter.

    Pushes add up over launches, in no fixed order. If they exceed `capacity`, or a kernel misuses
    the list, every read raises until `clear`. It takes up to twice `capacity` items of memory,
    from `allocator` if one is given.
    """

    _kind = "LIST"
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
        _, limit, state_bytes = setup_for(queue, item)
        count = checked_capacity(capacity, limit, item)
        self._storage = storage = ListStorage(queue, item, count, state_bytes, allocator, None)
        self._dtype, self._events = item, storage.events
        storage.restart(queue)

    def __repr__(self) -> str:
        return f"<clcoop.List of {dtypes.describe(self.dtype)}, capacity {self.capacity}>"

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a List cannot be copied or pickled: use its get() or array().copy()")

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._storage.dtype

    @property
    def capacity(self) -> int:
        """How many items fit. `collect` may raise it."""
        return self._storage.capacity

    def __len__(self) -> int:
        """Wait for the list, raise any failure, and return the number of items."""
        return self._storage.length(self._queue)

    def check(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Wait for the list, and raise CapacityError or DeviceError if it has failed."""
        self._storage.length(self._prepare(queue, wait_for))

    def get(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> npt.NDArray[Any]:
        """Check the list, and copy its items to a NumPy array."""
        queue = self._prepare(queue, wait_for)

        def download(length: int) -> tuple[npt.NDArray[Any], list[cl.Event]]:
            items = np.empty(length, self._storage.dtype)
            if length:
                commands.begin_download(queue, self._events, self._storage.items, items)
            return items, list(self._events)

        items, events = self._storage.at_length(queue, download)
        for event in events:
            event.wait()
        return items

    def __array__(
        self, dtype: npt.DTypeLike | None = None, copy: bool | None = None
    ) -> npt.NDArray[Any]:
        if copy is False:
            raise ValueError("a List lives on the device, so NumPy can only get a copy")
        return np.asarray(self.get(), dtype)

    def array(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> cla.Array:
        """Check the list, and return its items on the device.

        The array is a view: copy it if it must outlast a `clear` or a pop.
        """
        queue, storage = self._prepare(queue, wait_for), self._storage
        dtype = storage.dtype
        attributes = array_attributes(
            self._context, (storage.length(queue),), dtype, (dtype.itemsize,)
        )
        with ENQUEUE_LOCK:
            storage.view_queues.add(queue)
        return result_array(attributes, queue, storage.allocator, storage.items, self._events)

    def extend(
        self,
        items: npt.ArrayLike | cla.Array,
        *,
        queue: cl.CommandQueue | None = None,
        wait_for: Iterable[cl.Event] | None = None,
    ) -> None:
        """Check the list, and append `items` in order: a 1D array of its dtype, or Python numbers.

        If they do not fit, raises CapacityError and leaves the list as it was.
        """
        queue = self._prepare(queue, wait_for)
        source = device_items(queue, self._storage.dtype, items)

        def append(length: int) -> None:
            check_room(length, source.size, self._storage.capacity)
            if source.size:
                self._storage.append(queue, source, length)

        self._storage.at_length(queue, append)

    def clear(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Empty the list and forget any failure, without waiting."""
        queue = self._prepare(queue, wait_for)
        with ENQUEUE_LOCK:
            self._storage.restart(queue)

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        return self._storage.bind(launch, writable)

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        return self._storage.finish(launch, after)

    def _abandon(self) -> None:
        self._storage.abandon()


storage_of: Callable[[List], ListStorage] = operator.attrgetter("_storage")


def list_of(storage: ListStorage, context: cl.Context) -> List:
    """For an algorithm's result."""
    items = object.__new__(List)
    items._storage, items._queue, items._context = storage, storage.queue, context
    items._dtype, items._events = storage.dtype, storage.events
    return items
