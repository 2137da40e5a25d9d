"""The host side of ``worklist.h``."""

from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime import dtypes
from clcoop.runtime.device import probes
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK, check_queue
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.grid import state as grid_state
from clcoop.structures.grid.probe import profile_of
from clcoop.structures.grid.state import Status
from clcoop.structures.grid.storage import GridStorage
from clcoop.structures.items import check_room, checked_capacity, device_items, item_dtype


class Worklist(GridStorage):
    """Items that push the next round's items, through a ``COOP_WORKLIST(T, name)`` parameter.

    It is its kernel's grid too: see `Grid` for `timeout` and `max_groups`. Seed it with `extend`,
    launch with ``global_size=None``, and `check` it before you use the results. If one round
    pushes more than `capacity` items, or a sync fails, every read raises until `clear`.
    """

    _kind = "WORKLIST"

    def __init__(
        self,
        queue: cl.CommandQueue,
        dtype: npt.DTypeLike,
        capacity: SupportsIndex,
        *,
        timeout: float = 10.0,
        max_groups: SupportsIndex | None = None,
        allocator: Allocator | None = None,
    ) -> None:
        check_queue(queue)
        self._dtype = self._item = item = item_dtype("Worklist", dtype)
        limit = queue.device.max_mem_alloc_size // (2 * item.itemsize)
        if not probes.path_of(queue.device).has_atomic64:
            limit = min(limit, 2**32 - 1)
        self._capacity = checked_capacity(capacity, limit, item)
        super().__init__(queue, profile_of(queue.device), timeout, max_groups, allocator)

        pile_bytes = max(self._capacity, 1) * item.itemsize
        self._piles = self._allocate(2 * pile_bytes)
        # A bad index reads the first item.
        commands.enqueue(
            queue,
            [self._events],
            cl.enqueue_fill_buffer,
            self._piles,
            np.uint8(0),
            0,
            item.itemsize,
        )
        stage_bytes = min(self._policy.stage_bytes, queue.device.local_mem_size // 4)
        self._stage_slots = stage_bytes // item.itemsize
        self._stage = cl.LocalMemory(max(stage_bytes, 16))

    def __repr__(self) -> str:
        return f"<clcoop.Worklist of {dtypes.describe(self._item)}, capacity {self._capacity}>"

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._item

    @property
    def capacity(self) -> int:
        """How many items one round can have."""
        return self._capacity

    @property
    def rounds(self) -> int:
        """Wait, raise any failure, and return how many rounds the latest run has begun."""
        return self._checked_status(self._queue).rounds

    def __len__(self) -> int:
        """Wait, raise any failure, and return how many items wait for their round."""
        return self._checked_status(self._queue).waiting

    def check(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Wait, and raise CapacityError, SyncTimeout or DeviceError if a launch has failed."""
        self._checked_status(self._prepare(queue, wait_for))

    def get(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> npt.NDArray[Any]:
        """Check the worklist, and copy the items that wait for their round to a NumPy array."""
        queue = self._prepare(queue, wait_for)
        status = self._checked_status(queue)
        items = np.empty(status.waiting, self._item)
        if items.size:
            commands.download(queue, self._events, self._piles, items, self._offset(status, 0))
        return items

    def extend(
        self,
        items: npt.ArrayLike | cla.Array,
        *,
        queue: cl.CommandQueue | None = None,
        wait_for: Iterable[cl.Event] | None = None,
    ) -> None:
        """Check the worklist, and add `items` to the next round, as `List.extend` takes them.

        If they do not fit, raises CapacityError and leaves the worklist as it was.
        """
        queue = self._prepare(queue, wait_for)
        source = device_items(queue, self._item, items)
        status = self._checked_status(queue)
        check_room(status.waiting, source.size, self._capacity)
        if source.size:
            tally = grid_state.PUSHED_OFFSET + 8 * status.pile
            with ENQUEUE_LOCK:
                ends = (
                    (self._piles, self._offset(status, status.waiting)),
                    (source.base_data, source.offset),
                )
                commands.copy(queue, [self._events, source.events], *ends, source.nbytes)
                commands.set_count(
                    queue, self._events, self._state, tally, (status.pushed + source.size) % 2**64
                )
                if status.waiting == 0:
                    commands.set_count(
                        queue, self._events, self._state, grid_state.ROUNDS_OFFSET, 0
                    )

    def clear(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Empty the worklist and forget any failure, without waiting."""
        self._reset(self._prepare(queue, wait_for))

    def _offset(self, status: Status, index: int) -> int:
        """In bytes, of a place in the pile that holds the waiting items."""
        return (status.pile * self._capacity + index) * self._item.itemsize

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        return self._piles, self._stage, *super()._bind(launch, writable)

    def _checked_status(self, queue: cl.CommandQueue) -> Status:
        status = self._read_status(queue)
        recovery = "clear() makes the worklist usable again."
        if error := status.error(self._timeout, self._capacity, recovery):
            raise error
        return status
