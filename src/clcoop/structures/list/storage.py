"""A list's part in users' launches. List adds the calls that users make."""

from typing import Any

import pyopencl as cl

from clcoop.errors import DeviceError, Error
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK, cover_unknown_commands
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.error_state import DeferredError
from clcoop.runtime.memory.pools import Memory, Pool
from clcoop.runtime.memory.strides import list_kind
from clcoop.structures.items import overflow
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
    "a kernel used an index outside this list: coop_list_get and coop_list_at need one below"
    " coop_list_size, and coop_list_set one below the count that was reserved"
)


class ListStorage(SizedBuffer):
    _stripes: Memory = None  # allocated when a kernel can push
    _striping: Striping | None = None

    def new_home(self, pool: Pool) -> Memory:
        self._drop_stripes()  # so the list stays within twice its capacity
        return super().new_home(pool)

    def read_status(self, queue: cl.CommandQueue) -> Any:
        """Its coop__length, with the faults of launches that only read it too."""
        status = LAYOUT.status()
        with ENQUEUE_LOCK:
            events, state = list(self.events), self.state_to_read()
        commands.read(queue, events, state, status)
        with ENQUEUE_LOCK:
            is_whole = events == self.events  # or another thread has used the list meanwhile
            if is_whole:
                del self.events[:-1]  # all have ended, and `wait_for` adds more at each read
            else:
                copy = commands.begin_download(queue, self.events, self.state_to_read(), status)
        if not is_whole:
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
            own = overflow("list", total, self.capacity, RECOVERY)
        elif faults & LAYOUT.LIST_BAD_INDEX:
            own = DeviceError(f"{_BAD_INDEX}.{RECOVERY}")
        deferred = DeferredError(faults, status.error.needed, status.culprit)
        return deferred.exception("list", RECOVERY, own)

    # ---- Launches

    def bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        striping = self._striping
        if striping is None or striping.ndrange != launch.ndrange:
            setup = striping.setup if striping else setup_for(self.queue, self.dtype)
            striping = self._striping = setup.striping(launch.ndrange, self.capacity)
        state = self.state_to_read()
        if not writable:
            return self.items, None, state, launch.errors or state, striping.shape
        commands.await_views(self.view_queues, self.events, launch)
        if self._stripes is None:
            striping.setup.prepare()
            # A list that has moved has a pool, and is likely to drop these again.
            is_pooled = self.pool is not None and launch.queue is self.pool.queue
            self._stripes = self.new_items(self.capacity, self.pool if is_pooled else None)
        self.spare = self.spare or self.new_state(launch.queue)
        self.blank = self.blank or self.new_state(launch.queue)
        launch.errors = launch.errors or state
        return self.items, self._stripes, state, launch.errors, striping.shape

    def finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        assert self._striping is not None
        _, setup, shape, (groups, stripes) = self._striping
        group = setup.finisher.group_size
        bound = self.items, self._stripes, self.state, launch.errors, shape
        arguments = [*bound, self.spare, self.blank]
        event = setup.finisher.follow(
            launch, after, (groups * group, stripes), (group, 1), arguments
        )
        self.state, self.spare = self.spare, self.state
        self.blank_is_ready = True
        self.changes += 1
        return event

    # ---- Undoing a launch, and growing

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
        """Only the device knows the length, so all the old room is copied. The state stays."""
        with ENQUEUE_LOCK:
            if capacity <= self.capacity:  # another thread was quicker
                return
            self.state_to_read()  # within `bind`, a kernel may yet write to the old memory
            self._drop_stripes()
            items, nbytes = self.new_items(capacity), (self.capacity or 1) * self.dtype.itemsize
            commands.await_views(self.view_queues, self.events)
            try:
                commands.copy(queue, [self.events], (items, 0), (self.items, 0), nbytes)
            except BaseException as error:
                cover_unknown_commands(queue, [self.events], items)
                if isinstance(error, cl.Error):
                    message = f"no room on the device for a list of {capacity} items: {error}"
                    raise DeviceError(message) from error
                raise
            kind = list_kind(self.dtype, capacity)
            self.items, self.capacity, self.kind, self._striping = items, capacity, kind, None

    def drop_items(self) -> None:
        """Keep only what tells whether it has failed."""
        self._drop_stripes()
        self.retire(self.items)
        self.items = None

    def _drop_stripes(self) -> None:
        self.retire(self._stripes)
        self._stripes = None
