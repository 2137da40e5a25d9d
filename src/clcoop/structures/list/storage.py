"""A list's part in users' launches. List adds the calls that users make."""

from typing import Any

import pyopencl as cl

from clcoop.errors import CapacityError, DeviceError, Error
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.error_state import DeferredError
from clcoop.runtime.memory.pools import Memory, Pool
from clcoop.structures.list.stripes import Striping, setup_for
from clcoop.structures.sized_buffer import RECOVERY, SizedBuffer

_MISUSES = {
    LAYOUT.LIST_BAD_COUNT: "a kernel called coop_reserve with a negative count, or one of 2^32 or"
    " more",
    LAYOUT.LIST_WRAPPED: "a counter of this list ran out of bits: push or pop less in one launch",
    LAYOUT.LIST_PUSH_AND_POP: "one launch both popped from this list and pushed to it: use two"
    " lists",
    LAYOUT.LIST_NOT_FLUSHED: "staged pushes were lost: the whole group must reach coop_stage_flush",
}
_BAD_INDEX = (
    "a kernel used an index outside this list: coop_list_get needs one below coop_list_size, and"
    " coop_list_set one below the count that was reserved"
)


class ListStorage(SizedBuffer):
    _stripes: Memory = None  # allocated when a kernel can push
    _striping: Striping | None = None

    def move(self, pool: Pool) -> None:
        self._drop_stripes()  # so the list stays within twice its capacity
        super().move(pool)

    def read_status(self, queue: cl.CommandQueue) -> Any:
        """Its coop__length, with the faults of launches that only read it too."""
        status = LAYOUT.status()
        with ENQUEUE_LOCK:
            copy = commands.begin_download(queue, self.events, self.state_to_read(), status)
        copy.wait()
        length = status.length
        length.error.faults |= status.faults
        return length

    def length(self, queue: cl.CommandQueue) -> int:
        """Wait, raise any failure, and return the number of items."""
        status = self.read_status(queue)
        if status.error.faults:
            raise self.failure(status)
        return int(status.total)

    def failure(self, status: Any) -> Error:
        """The exception for a status with faults, naming the likeliest first cause."""
        faults, total = status.error.faults, status.total
        for fault, text in _MISUSES.items():
            if faults & fault:
                misuse = DeviceError(f"{text}.{RECOVERY}")
                return DeferredError(faults, 0, status.culprit).exception("list", RECOVERY, misuse)
        own: Error | None = None
        if faults & LAYOUT.ERROR_FULL:
            own = CapacityError(
                f"{total} items were pushed to a list of capacity {self.capacity}. Give it a"
                f" capacity of {total}, or use clcoop.collect if the kernel is safe to"
                f" repeat.{RECOVERY}",
                total,
            )
        elif faults & LAYOUT.LIST_BAD_INDEX:
            own = DeviceError(f"{_BAD_INDEX}.{RECOVERY}")
        deferred = DeferredError(faults, status.error.needed, status.culprit)
        return deferred.exception("list", RECOVERY, own)

    # ---- Launches

    def bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        striping = self._striping
        if striping is None or striping.ndrange is not launch.ndrange:
            setup = striping.setup if striping else setup_for(self.queue, self.dtype)
            striping = self._striping = setup.striping(launch.ndrange, self.capacity)
        state = self.state_to_read()
        if not writable:
            return self.items, None, state, launch.errors or state, striping.shape
        commands.await_views(self.view_queues, self.events, launch)
        if self._stripes is None:
            striping.setup.prepare()
            self._stripes = self.new_items(self.capacity)
        self.spare = self.spare or self.new_state(launch.queue)
        self.blank = self.blank or self.new_state(launch.queue)
        launch.errors = launch.errors or state
        return self.items, self._stripes, state, launch.errors, striping.shape

    def finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        assert self._striping is not None
        _, setup, shape, size = self._striping
        bound = self.items, self._stripes, self.state, launch.errors, shape
        arguments = [*bound, self.spare, self.blank]
        event = setup.finisher.follow(launch, after, size, setup.local_size, arguments)
        self.state, self.spare = self.spare, self.state
        self.blank_is_ready = True
        self.changes += 1
        return event

    # ---- Undoing a launch, for `collect`

    def roll_back(self, queue: cl.CommandQueue, earlier_changes: int) -> None:
        """Undo the one launch since `changes` had that value. Pushes and pops leave earlier items
        in place, and `spare` still holds the state that the launch began with."""
        with ENQUEUE_LOCK:
            if self.changes != earlier_changes + 1:
                raise DeviceError("another thread used this list during collect: give each its own")
            published = LAYOUT.status.inherited.offset
            commands.zero(queue, self.events, self.spare, published, self.state_bytes - published)
            self.state, self.spare = self.spare, self.state
            self.changes += 1

    def grow(self, queue: cl.CommandQueue, capacity: int) -> None:
        kept_bytes = self.length(queue) * self.dtype.itemsize
        with ENQUEUE_LOCK:
            self._drop_stripes()
            items = self.new_items(capacity)
            if kept_bytes:
                commands.copy(queue, [self.events], (items, 0), (self.items, 0), kept_bytes)
            self.retire(self.items)
            self.items, self.capacity, self._striping = items, capacity, None

    def _drop_stripes(self) -> None:
        self.retire(self._stripes)
        self._stripes = None
