"""A buffer whose length is on the device. Algorithms read and fill lists through this alone."""

import pyopencl as cl

from clcoop.errors import DeviceError
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import keep_until
from clcoop.runtime.memory.allocation import Allocation
from clcoop.runtime.memory.pools import Allocator, Memory, Pool, allocate
from clcoop.runtime.memory.strides import Kind

RECOVERY = " clear() makes it usable again."


class SizedBuffer:
    """Its state begins with a ``coop__length``, and is all zeros when it is empty.

    It has up to three states, which take turns. A kernel may read `state` and write the two
    others: `spare` to take over from it, and `blank`, with zeros, to do so after a restart.
    Whoever uses any of them holds ENQUEUE_LOCK.
    """

    spare: Memory = None
    blank: Memory = None
    blank_is_ready = False
    is_abandoned = False  # its items and its state may not agree
    changes = 0  # lets a thread see that another has changed it

    def __init__(
        self,
        queue: cl.CommandQueue,
        kind: Kind,
        state_bytes: int,
        allocator: Allocator | None,
        pool: Pool | None,
    ) -> None:
        """It needs a `restart`. With the `pool` of `queue`, it takes its memory from there."""
        self.queue, self.kind, self.dtype, self.capacity = queue, kind, kind.dtype, kind.size
        self.state_bytes, self.allocator, self.pool = state_bytes, allocator, pool
        self.events: list[cl.Event] = []
        self.view_queues: set[cl.CommandQueue] = set()  # where views of its items may be in use
        self.state: Memory = None
        self.items = self.new_items(kind.size, pool)

    def __del__(self) -> None:
        if hasattr(self, "items"):
            self.retire(vars(self))

    def state_to_read(self) -> Memory:
        if self.is_abandoned:
            raise DeviceError(
                "this list is still within clcoop.bind, or else a launch was interrupted before it"
                f" was brought up to date. In that case,{RECOVERY}"
            )
        return self.state

    def restart(self, queue: cl.CommandQueue, *, is_abandoned: bool = False) -> None:
        """Switch to an empty state. The old one stays whole, as `spare`, for a launch that reads
        these items and refills them. Until that is enqueued, it `is_abandoned`."""
        if self.view_queues:
            commands.await_views(self.view_queues, self.events)
            self.view_queues.clear()
        was_ready, self.blank_is_ready = self.blank_is_ready, False
        if not was_ready:
            self.blank = self.blank or self.new_state(queue)
            commands.zero(queue, self.events, self.blank, 0, self.state_bytes)
        self.state, self.blank, self.spare = self.blank, self.spare, self.state
        self.is_abandoned = is_abandoned
        self.changes += 1

    def new_home(self, pool: Pool) -> Memory:
        """Memory to take the place of `items`. Its first use is on `pool`'s queue."""
        if self.pool is None and self.allocator is None:
            self.pool = pool
        return self.new_items(self.capacity, pool if pool is self.pool else None)

    def new_items(self, count: int, pool: Pool | None = None) -> Memory:
        nbytes = (count or 1) * self.dtype.itemsize  # a bad index reads item 0
        if pool is None or self.allocator is not None:
            return allocate(self.queue.context, self.allocator, nbytes)
        memory = pool.take(nbytes)
        memory.clcoop_allocation = Allocation(memory.int_ptr, 0, nbytes, pool)
        return memory

    def new_state(self, queue: cl.CommandQueue) -> Memory:
        """A dirty one, whose first use is on `queue`."""
        if self.pool is not None and queue is self.pool.queue:
            return self.pool.take(self.state_bytes)
        return allocate(self.queue.context, None, self.state_bytes)

    def retire(self, memory: object) -> None:
        """Let go of memory. OpenCL keeps its own buffers for pending commands, but pools do not."""
        if self.allocator is not None:
            keep_until(self.events, memory)
        elif self.pool is not None:
            self.pool.give_up(memory, self.events)
