"""The host side of ``list.h``."""

from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime import dtypes
from clcoop.runtime.launch.events import ENQUEUE_LOCK, check_queue
from clcoop.runtime.memory.pools import Allocator, Origin, Pool, ResultArray, check_allocator
from clcoop.structures.items import check_room, device_items, item_dtype
from clcoop.structures.list.storage import ListStorage


class List(ListStorage):
    """A list on the device that kernels append to, through a ``COOP_LIST(T, name)`` parameter.

    Pushes add up over launches, in no fixed order. If they exceed `capacity`, or a kernel misuses
    the list, every read raises until `clear`. It takes up to twice `capacity` items of memory,
    from `allocator` if one is given.
    """

    def __init__(
        self,
        queue: cl.CommandQueue,
        dtype: npt.DTypeLike,
        capacity: SupportsIndex,
        *,
        allocator: Allocator | None = None,
    ) -> None:
        check_queue(queue)
        check_allocator(allocator)
        super().__init__(queue, item_dtype("List", dtype), capacity, allocator)

    @classmethod
    def _unstarted(
        cls, pool: Pool, dtype: dtypes.DType, capacity: int, allocator: Allocator | None
    ) -> "List":
        """For an algorithm's result: in a pool's memory, and not yet emptied."""
        items = cls.__new__(cls)
        ListStorage.__init__(items, pool.queue, dtype, capacity, allocator, pool)
        return items

    def __repr__(self) -> str:
        return f"<clcoop.List of {dtypes.describe(self._dtype)}, capacity {self._capacity}>"

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a List cannot be copied or pickled: use its get() or array().copy()")

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def capacity(self) -> int:
        """How many items fit. `collect` may raise it."""
        return self._capacity

    def __len__(self) -> int:
        """Wait for the list, raise any failure, and return the number of items."""
        return self._length(self._queue)

    def check(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Wait for the list, and raise CapacityError or DeviceError if it has failed."""
        self._length(self._prepare(queue, wait_for))

    def get(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> npt.NDArray[Any]:
        """Check the list, and copy its items to a NumPy array."""
        queue = self._prepare(queue, wait_for)

        def download(length: int) -> tuple[npt.NDArray[Any], list[cl.Event]]:
            items = np.empty(length, self._dtype)
            if length:
                self._enqueue(queue, cl.enqueue_copy, items, self._items, is_blocking=False)
            return items, list(self._events)

        items, events = self._at_length(queue, download)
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
        queue = self._prepare(queue, wait_for)
        length = self._length(queue)
        with ENQUEUE_LOCK:
            self._view_queues.add(queue)
        is_pooled = self._pool is not None and self._allocator is None
        return (ResultArray if is_pooled else cla.Array)(
            queue,
            (length,),
            self._dtype,
            allocator=Origin(self._pool) if self._pool and is_pooled else self._allocator,
            data=self._items,
            events=self._events,
        )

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
        source = device_items(queue, self._dtype, items)

        def append(length: int) -> None:
            check_room(length, source.size, self._capacity)
            if source.size:
                self._append(queue, source, length)

        self._at_length(queue, append)

    def clear(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Empty the list and forget any failure, without waiting."""
        self._clear(self._prepare(queue, wait_for))
