"""A list's device memory, and its part in launches. List adds the calls that users make."""

from collections.abc import Callable
from typing import SupportsIndex, TypeVar

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.errors import DeviceError
from clcoop.runtime import dtypes
from clcoop.runtime.launch.events import ENQUEUE_LOCK, keep_until
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Allocator, Memory, Pool, allocate
from clcoop.structures.items import checked_capacity
from clcoop.structures.list import state as list_state
from clcoop.structures.list.state import Fault, Status
from clcoop.structures.list.stripes import Plan, setup_for
from clcoop.structures.storage import Storage

Result = TypeVar("Result")


class ListStorage(Storage):
    _kind = "LIST"
    _dtype: dtypes.DType

    def __init__(
        self,
        queue: cl.CommandQueue,
        dtype: dtypes.DType,
        capacity: SupportsIndex,
        allocator: Allocator | None,
        pool: Pool | None = None,
    ) -> None:
        """With the `pool` of `queue`, it takes its memory from there, and needs `_restart`."""
        self._queue, self._context = queue, queue.context
        self._dtype = dtype
        self._finisher, self._limit, self._state_bytes = setup_for(queue, dtype.itemsize)
        self._capacity = checked_capacity(capacity, self._limit, dtype)

        self._plan: Plan | None = None
        self._events = []
        self._view_queues = set()
        self._changes = 0  # lets a thread see that another has changed the list
        self._allocator, self._pool = allocator, pool
        self._items = self._allocate_items(self._capacity, pool)

        # A finish kernel reads `_state` and writes the two others: `_spare` takes over from it,
        # and `_blank` does so if the list is cleared.
        self._state, self._spare, self._blank = (
            pool.take(self._state_bytes)
            if pool
            else allocate(self._context, None, self._state_bytes)
            for _ in range(3)
        )
        self._blank_is_ready = False
        self._stripes: Memory = None  # allocated when a kernel can push
        if pool is None:
            self._clear(queue)

    def __del__(self) -> None:
        if hasattr(self, "_stripes"):
            self._retire((self._items, self._stripes, self._state, self._spare, self._blank))

    def _clear(self, queue: cl.CommandQueue) -> None:
        with ENQUEUE_LOCK:
            self._restart(queue)

    def _restart(self, queue: cl.CommandQueue) -> None:
        """Switch to an empty state. The old one stays whole, as `_spare`, for a launch that reads
        this list and refills it. The caller holds ENQUEUE_LOCK."""
        if self._view_queues:
            self._await_views(None)
            self._view_queues.clear()
        if not self._blank_is_ready:
            self._zero_from(queue, self._blank, 0)
        self._state, self._blank, self._spare = self._blank, self._spare, self._state
        self._blank_is_ready = self._abandoned = False
        self._changes += 1

    def _move(self, pool: Pool) -> Memory:
        """Take new memory for the items without copying them, and return the old. The next use
        must be on `pool`'s queue. The caller holds ENQUEUE_LOCK."""
        self._retire(self._stripes)
        self._stripes = None  # so the list stays within twice its capacity
        if self._pool is None and self._allocator is None:
            self._pool = pool
        earlier = self._items
        self._items = self._allocate_items(self._capacity, pool if pool is self._pool else None)
        return earlier

    def _state_to_read(self) -> Memory:
        if self._abandoned:
            raise Status(0, Fault.ABANDONED).error(self._capacity)
        return self._state

    def _whole_array(self) -> cla.Array:
        return cla.Array(
            None,
            (self._capacity,),
            self._dtype,
            data=self._items,
            strides=(self._dtype.itemsize,),
            _fast=True,
            _size=self._capacity,
            _context=self._context,
        )

    def _append(self, queue: cl.CommandQueue, source: cla.Array, length: int) -> None:
        """Copy `source` behind the `length` items there are. The caller holds ENQUEUE_LOCK."""
        self._await_views(None)
        self._copy_in(queue, source, self._items, length * self._dtype.itemsize)
        self._enqueue(
            queue, cl.enqueue_fill_buffer, self._state, np.uint64(length + source.size), 0, 8
        )
        self._changes += 1

    # ---- Launches

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        plan = self._plan
        if plan is None or plan.ndrange is not launch.ndrange:
            plan = self._plan = self._finisher.plan(launch.ndrange, self._capacity)
        state = self._state_to_read()
        if not writable:
            return self._items, None, state, launch.witness or state, plan.shape
        if self._view_queues:
            self._await_views(launch.queue if launch.in_order else None)
        if self._stripes is None:
            self._finisher.prepare()
            self._stripes = self._allocate_items(self._capacity)
        if launch.witness is None:
            launch.witness = self._state
        return self._items, self._stripes, self._state, launch.witness, plan.shape

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        plan, finisher = self._plan, self._finisher
        assert plan is not None
        parts = (self._items, self._stripes, self._state, launch.witness, plan.shape)
        sizes = (plan.finish_size, finisher.local_size)
        event = finisher.kernel.follow(
            launch, after, *sizes, *parts, self._spare, self._blank, *finisher.constants
        )
        self._state, self._spare = self._spare, self._state
        self._blank_is_ready = True
        self._changes += 1
        return event

    def _abandon(self) -> None:
        self._abandoned = True
        self._blank_is_ready = False

    # ---- Undoing a launch, for `collect`

    def _roll_back(self, queue: cl.CommandQueue, earlier_changes: int) -> None:
        """Undo the one launch since `_changes` had that value. Pushes and pops leave earlier items
        in place, and `_spare` still holds the state that the launch began with."""
        with ENQUEUE_LOCK:
            if self._changes != earlier_changes + 1:
                raise DeviceError("another thread used this list during collect: give each its own")
            self._state, self._spare = self._spare, self._state
            self._zero_from(queue, self._state, list_state.PUBLISHED_BYTES)
            self._changes += 1

    def _grow(self, queue: cl.CommandQueue, needed: int) -> None:
        """Make room for `needed` items, and at least double so that many collects copy little."""
        capacity = max(needed, min(2 * self._capacity, self._limit))
        kept_bytes = self._length(queue) * self._dtype.itemsize
        with ENQUEUE_LOCK:
            self._stripes = None
            items = self._allocate_items(capacity)
            if kept_bytes:
                self._enqueue(queue, cl.enqueue_copy, items, self._items, byte_count=kept_bytes)
            self._retire(self._items)
            self._items, self._capacity, self._plan = items, capacity, None

    # ---- Helpers

    def _allocate_items(self, count: int, pool: Pool | None = None) -> Memory:
        nbytes = max(count, 1) * self._dtype.itemsize  # a bad index reads item 0
        if pool is not None and self._allocator is None:
            return pool.take(nbytes)
        return allocate(self._context, self._allocator, nbytes)

    def _retire(self, memory: object) -> None:
        """Let go of memory. OpenCL keeps its own buffers for pending commands, but pools do not."""
        if self._allocator is not None:
            keep_until(self._events, memory)
        elif self._pool is not None:
            self._pool.give_up(memory, self._events)

    def _zero_from(self, queue: cl.CommandQueue, state: Memory, offset: int) -> None:
        self._zero(queue, state, offset, self._state_bytes - offset)

    def _read_status(self, queue: cl.CommandQueue) -> Status:
        record = np.empty(1, list_state.STATUS)
        with ENQUEUE_LOCK:
            if self._abandoned:
                return Status(0, Fault.ABANDONED)
            copy = self._enqueue(queue, cl.enqueue_copy, record, self._state, is_blocking=False)
        copy.wait()
        return Status.parse(record)

    def _length(self, queue: cl.CommandQueue) -> int:
        status = self._read_status(queue)
        if status.faults:
            raise status.error(self._capacity)
        return status.total

    def _at_length(self, queue: cl.CommandQueue, enqueue: Callable[[int], Result]) -> Result:
        """Check the list, and call `enqueue` with its length while that still holds."""
        changes = self._changes
        length = self._length(queue)
        with ENQUEUE_LOCK:
            return enqueue(length if changes == self._changes else self._length(queue))
