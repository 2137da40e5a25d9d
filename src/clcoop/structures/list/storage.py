"""A list's part in users' launches. List adds the calls that users make."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.errors import DeviceError
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Memory, Pool
from clcoop.structures.list import state as list_state
from clcoop.structures.list.state import ListStatus
from clcoop.structures.list.stripes import Striping, setup_for
from clcoop.structures.sized_buffer import SizedBuffer


class ListStorage(SizedBuffer):
    _stripes: Memory = None  # allocated when a kernel can push
    _striping: Striping | None = None

    def move(self, pool: Pool) -> Memory:
        self._drop_stripes()  # so the list stays within twice its capacity
        return super().move(pool)

    def read_status(self, queue: cl.CommandQueue) -> ListStatus:
        record = np.empty((), list_state.STATUS)
        with ENQUEUE_LOCK:
            copy = commands.begin_download(queue, self.events, self.state_to_read(), record)
        copy.wait()
        return ListStatus.parse(record)

    def length(self, queue: cl.CommandQueue) -> int:
        status = self.read_status(queue)
        if status.faults:
            raise status.error(self.capacity)
        return status.total

    def append(self, queue: cl.CommandQueue, source: cla.Array, length: int) -> None:
        """Copy `source` behind the `length` items there are. The caller holds ENQUEUE_LOCK."""
        commands.await_views(self.view_queues, self.events)
        ends = (self.items, length * self.dtype.itemsize), (source.base_data, source.offset)
        commands.copy(queue, [self.events, source.events], *ends, source.nbytes)
        commands.set_count(queue, self.events, self.state, 0, length + source.size)
        self.changes += 1

    # ---- Launches

    def bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        striping = self._striping
        if striping is None or striping.ndrange is not launch.ndrange:
            finisher = striping.finisher if striping else setup_for(self.queue, self.dtype).finisher
            striping = self._striping = finisher.striping(launch.ndrange, self.capacity)
        state = self.state_to_read()
        if not writable:
            return self.items, None, state, launch.errors or state, striping.shape
        if self.view_queues:
            implied = launch.queue if launch.in_order else None
            commands.await_views(self.view_queues, self.events, implied)
        if self._stripes is None:
            striping.finisher.prepare()
            self._stripes = self.new_items(self.capacity)
        self.spare = self.spare or self.new_state(launch.queue)
        self.blank = self.blank or self.new_state(launch.queue)
        launch.errors = launch.errors or state
        return self.items, self._stripes, state, launch.errors, striping.shape

    def finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        assert self._striping is not None
        _, finisher, shape, size = self._striping
        parts = [
            self.items,
            self._stripes,
            self.state,
            launch.errors,
            shape,
            self.spare,
            self.blank,
        ]
        event = finisher.kernel.follow(launch, after, size, finisher.local_size, parts)
        self.state, self.spare = self.spare, self.state
        self.blank_is_ready = True
        self.changes += 1
        return event

    def abandon(self) -> None:
        self.is_abandoned, self.blank_is_ready = True, False

    # ---- Undoing a launch, for `collect`

    def roll_back(self, queue: cl.CommandQueue, earlier_changes: int) -> None:
        """Undo the one launch since `changes` had that value. Pushes and pops leave earlier items
        in place, and `spare` still holds the state that the launch began with."""
        with ENQUEUE_LOCK:
            if self.changes != earlier_changes + 1:
                raise DeviceError("another thread used this list during collect: give each its own")
            published = list_state.PUBLISHED_BYTES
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
