"""The host side of ``worklist.h``."""

import enum
from collections.abc import Callable
from ctypes import sizeof
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clcoop.errors import DeviceError
from clcoop.runtime.device import probes
from clcoop.runtime.launch import commands, kinds
from clcoop.runtime.launch.events import ENQUEUE_LOCK, check_queue
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Allocator, Memory
from clcoop.structures.grid.probe import profile_of
from clcoop.structures.grid.storage import DEFAULT_TIMEOUT, GridStorage, waiting_items
from clcoop.structures.items import HeldItems, ItemSequence, Result, checked_capacity, item_dtype

GO_ON = "go on with clcoop.drain(..., resume=True), or clear() the worklist"


class Stage(enum.Enum):
    """Of the latest call of `drain`, unless the worklist has been used otherwise since."""

    NONE = enum.auto()
    PAUSED = enum.auto()
    FINISHED = enum.auto()  # but an exception kept the call from saying so


class Worklist(GridStorage, ItemSequence):
    """A work queue on the device, whose items can add more items, as in a breadth-first search.

    A kernel takes it as the parameter `COOP_WORKLIST(T, name)`, from `<clcoop/worklist.h>`, and
    runs the items in rounds. The worklist is also that kernel's `Grid`. Seed it with `extend`,
    launch with `global_size=None`, and call `check()` before you use the results.

    If one round pushes more than `capacity` items, or a sync fails, every read raises until
    `clear()`. `clcoop.drain` runs a kernel so that the worklist grows instead. Use a worklist from
    one thread at a time.

    Args:
        queue: The queue that its methods use by default. The worklist is for that queue's device.
        dtype: The items' dtype, as for a `List`.
        capacity: How many items one round can have. Its one buffer has room for twice as many.
        timeout: The seconds that one sync waits before it gives up, as for a `Grid`.
        max_groups: The most work-groups that may take part, as for a `Grid`.
        allocator: Supplies its memory.

    Raises:
        TypeError: A worklist cannot hold `dtype`, or another argument has the wrong type.
        ValueError: `capacity`, `timeout` or `max_groups` is out of range.
        DeviceError: The device has no room for it.

    Example:
        >>> program = clcoop.build(queue, '''#include <clcoop/worklist.h>
        ...     kernel void halve(COOP_WORKLIST(int, work)) {
        ...         if (!coop_grid_join(work)) return;
        ...         COOP_DRAIN(work, int n) { if (n > 1) coop_worklist_push(work, n / 2); }
        ...     }''')
        >>> work = clcoop.Worklist(queue, np.int32, capacity=10)
        >>> work.extend([8, 3])
        >>> event = program.halve(queue, None, None, work)
        >>> work.rounds  # for 8, 4, 2 and 1
        4
    """

    _kind = kinds.WORKLIST
    _recovery = "clear() makes the worklist usable again."
    _stage_of_drain: Stage
    _is_slicing = False  # `drain` is enqueueing a launch, which takes `_pending` too

    def __init__(
        self,
        queue: cl.CommandQueue,
        dtype: npt.DTypeLike,
        capacity: SupportsIndex,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        max_groups: SupportsIndex | None = None,
        allocator: Allocator | None = None,
    ) -> None:
        check_queue(queue)
        self._dtype = item = item_dtype("Worklist", dtype)
        limit = queue.device.max_mem_alloc_size // (2 * item.itemsize)
        if not probes.path_of(queue.device).has_atomic64:
            limit = min(limit, 2**32 - 1)
        self._limit, self._capacity = limit, checked_capacity(capacity, limit, item)
        super().__init__(queue, profile_of(queue.device), timeout, max_groups, allocator)

        self._frontiers = self._new_frontiers(queue, self._capacity)
        stage_bytes = min(self._policy.stage_bytes, queue.device.local_mem_size // 4)
        self._shape.stage_slots = stage_bytes // item.itemsize
        self._stage = cl.LocalMemory(max(stage_bytes, 16))

    @property
    def rounds(self) -> int:
        """How many rounds have begun since it was last seeded from empty.

        It waits, and raises any failure.
        """
        return int(self._check(self._queue).progress.last_rounds)

    def __len__(self) -> int:
        """Wait for the worklist, and count the items that wait for their round.

        Returns:
            The number of those items.

        Raises:
            Error: Any failure on the device, as `check` raises it.
            ValueError: `drain` has paused halfway through a round.

        Example:
            >>> work = clcoop.Worklist(queue, np.int32, capacity=10)
            >>> work.extend([8, 3])
            >>> len(work)
            2
        """
        return waiting_items(self._between_rounds(self._queue))

    def _between_rounds(self, queue: cl.CommandQueue) -> Any:
        state = self._check(queue)
        if _is_within_round(state):
            raise ValueError(f"a drain has paused halfway through a round: {GO_ON}")
        return state

    def _at_items(self, queue: cl.CommandQueue, enqueue: Callable[[HeldItems], Result]) -> Result:
        state = self._between_rounds(queue)
        frontier = state.progress.frontier
        items = self._frontiers, frontier * self._capacity * self._dtype.itemsize
        counter = self._state, LAYOUT.grid_state.pushed.offset + frontier * sizeof(LAYOUT.counter)
        with ENQUEUE_LOCK:
            return enqueue(HeldItems(*items, waiting_items(state), counter, state.pushed[frontier]))

    def _before_append(self, queue: cl.CommandQueue, held: HeldItems) -> None:
        if self._stage_of_drain is Stage.PAUSED:
            return
        self._stage_of_drain = Stage.NONE
        if held.length == 0:  # a new run begins
            rounds = LAYOUT.grid_state.progress.offset + LAYOUT.progress.rounds.offset
            commands.set_count(queue, self._events, self._state, rounds, 0)

    def _reset(self, queue: cl.CommandQueue) -> None:
        with ENQUEUE_LOCK:
            super()._reset(queue)
            self._stage_of_drain = Stage.NONE
            self._pending: Memory = None  # a flag for each item of a window

    # ---- Growing

    def _lasting_parts(self) -> list[tuple[Memory, int]]:
        nbytes = 2 * max(self._capacity, 1) * self._dtype.itemsize
        return [*super()._lasting_parts(), (self._frontiers, nbytes)]

    def _new_frontiers(self, queue: cl.CommandQueue, capacity: int) -> Memory:
        frontiers = self._allocate(2 * max(capacity, 1) * self._dtype.itemsize)
        first_item = frontiers, np.uint8(0), 0, self._dtype.itemsize  # which a bad index reads
        commands.enqueue(queue, [self._events], cl.enqueue_fill_buffer, *first_item)
        return frontiers

    def _grow(self, queue: cl.CommandQueue, capacity: int) -> None:
        if self._is_abandoned:
            cause = "this worklist is still within clcoop.bind, or a launch on it was interrupted"
            raise DeviceError(f"{cause}. {self._recovery}")
        self._move(queue, capacity, self._check(queue))

    def _move(self, queue: cl.CommandQueue, capacity: int, state: Any) -> None:
        """To new frontiers. `state` is the latest."""
        next_round, item_bytes = state.progress.frontier, self._dtype.itemsize
        running = state.pause.place.round_size if _is_within_round(state) else 0
        try:
            new = self._new_frontiers(queue, capacity)
            for frontier, count in ((next_round, waiting_items(state)), (1 - next_round, running)):
                if count:
                    start = frontier * item_bytes
                    ends = (new, start * capacity), (self._frontiers, start * self._capacity)
                    commands.copy(queue, [self._events], *ends, count * item_bytes)
            with ENQUEUE_LOCK:
                self._frontiers, self._capacity, self._shape.capacity = new, capacity, capacity
        except cl.Error as error:
            raise DeviceError(f"no room on the device for {capacity} items: {error}") from error
        finally:
            self._keep_only(self._state, self._frontiers)

    # ---- Launches

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        if self._is_slicing:
            return self._frontiers, self._stage, self._pending, *super()._bind(launch, writable)
        if self._stage_of_drain is Stage.PAUSED:
            raise ValueError(f"a drain has paused on this worklist: {GO_ON}")
        self._stage_of_drain = Stage.NONE
        return self._frontiers, self._stage, *super()._bind(launch, writable)


def _is_within_round(state: Any) -> bool:
    place = state.pause.place
    return bool(place.end < place.round_size or place.ranges or place.has_pending)
