"""The host side of ``worklist.h``."""

from collections.abc import Callable
from ctypes import sizeof
from typing import SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clcoop.runtime.device import probes
from clcoop.runtime.launch import commands, kinds
from clcoop.runtime.launch.events import ENQUEUE_LOCK, check_queue
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.grid.probe import profile_of
from clcoop.structures.grid.storage import GridStorage, waiting_items
from clcoop.structures.items import HeldItems, ItemSequence, Result, checked_capacity, item_dtype


class Worklist(GridStorage, ItemSequence):
    """Items that push the next round's items, through a ``COOP_WORKLIST(T, name)`` parameter.

    It is its kernel's grid too: see `Grid` for `timeout` and `max_groups`. Seed it with `extend`,
    launch with ``global_size=None``, and `check` it before you use the results. If one round
    pushes more than `capacity` items, or a sync fails, every read raises until `clear`.
    """

    _kind = kinds.WORKLIST
    _recovery = "clear() makes the worklist usable again."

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
        self._dtype = item = item_dtype("Worklist", dtype)
        limit = queue.device.max_mem_alloc_size // (2 * item.itemsize)
        if not probes.path_of(queue.device).has_atomic64:
            limit = min(limit, 2**32 - 1)
        self._capacity = checked_capacity(capacity, limit, item)
        super().__init__(queue, profile_of(queue.device), timeout, max_groups, allocator)

        self._frontiers = self._allocate(2 * max(self._capacity, 1) * item.itemsize)
        first_item = self._frontiers, np.uint8(0), 0, item.itemsize  # which a bad index reads
        commands.enqueue(queue, [self._events], cl.enqueue_fill_buffer, *first_item)
        stage_bytes = min(self._policy.stage_bytes, queue.device.local_mem_size // 4)
        self._shape.stage_slots = stage_bytes // item.itemsize
        self._stage = cl.LocalMemory(max(stage_bytes, 16))

    @property
    def rounds(self) -> int:
        """Wait, raise any failure, and return how many rounds the latest run has begun."""
        return int(self._check(self._queue).progress.last_rounds)

    def __len__(self) -> int:
        """Wait, raise any failure, and return how many items wait for their round."""
        return waiting_items(self._check(self._queue))

    def _at_items(self, queue: cl.CommandQueue, enqueue: Callable[[HeldItems], Result]) -> Result:
        state = self._check(queue)
        frontier = state.progress.frontier
        items = self._frontiers, frontier * self._capacity * self._dtype.itemsize
        counter = self._state, LAYOUT.grid_state.pushed.offset + frontier * sizeof(LAYOUT.counter)
        with ENQUEUE_LOCK:
            return enqueue(HeldItems(*items, waiting_items(state), counter, state.pushed[frontier]))

    def _before_append(self, queue: cl.CommandQueue, held: HeldItems) -> None:
        if held.length == 0:  # a new run begins
            rounds = LAYOUT.grid_state.progress.offset + LAYOUT.progress.rounds.offset
            commands.set_count(queue, self._events, self._state, rounds, 0)

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        return self._frontiers, self._stage, *super()._bind(launch, writable)
