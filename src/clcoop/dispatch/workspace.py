"""What the algorithms keep for each queue."""

import functools
from collections.abc import Hashable
from typing import Any

import numpy as np
import pyopencl as cl

from clcoop.runtime.device.target import target_of
from clcoop.runtime.memory import pools
from clcoop.runtime.memory.pools import Memory, Origin, Pool

_LAST_STAMP = 2**24 - 1  # what fits above STAMP_SHIFT in records.cl


class KeptScratch:
    """Memory that starts as zeros, for launches that leave its header so. Those on an in-order
    queue take turns with one buffer, and so need no command to clear it."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.memory: Memory = None
        self.nbytes = self._stamp = 0

    def take(self, nbytes: int) -> tuple[Memory, int, cl.Event | None]:
        """The memory, a stamp that no earlier user of it had, and what to wait for, if the queue
        does not. The caller holds ENQUEUE_LOCK."""
        if nbytes > self.nbytes or self._stamp == _LAST_STAMP:
            pool, nbytes = self._pool, max(nbytes, self.nbytes)
            fresh = (
                pools.allocate(pool.context, None, nbytes) if pool.in_order else pool.take(nbytes)
            )
            zeroed = cl.enqueue_fill_buffer(pool.queue, fresh, np.zeros(1, np.uint8), 0, nbytes)
            if not pool.in_order:
                return fresh, 1, zeroed
            self.memory, self.nbytes, self._stamp = fresh, nbytes, 0
        self._stamp += 1
        return self.memory, self._stamp, None


class Workspace:
    def __init__(self, queue: cl.CommandQueue) -> None:
        device = queue.device
        self.pool = Pool(queue)
        self.origin = Origin(self.pool)
        self.queue, self.context, self.in_order = queue, queue.context, self.pool.in_order
        self.target = target_of(queue)
        self.accepted_context = self.context  # the last equal object, which is quicker to compare
        self.largest_buffer = device.max_mem_alloc_size
        self.records, self.totals = KeptScratch(self.pool), KeptScratch(self.pool)
        self.shortcuts: dict[Hashable, Any] = {}  # see reduce_again.py

    @functools.cached_property
    def exact_origin(self) -> Origin:
        """For arrays that may fill the device, and come in few sizes. Its pool hardly rounds up."""
        return Origin(Pool(self.queue, size_bits=20))

    @property
    def held_bytes(self) -> int:
        pooled = self.pool.blocks.managed_bytes + self.exact_origin.pool.blocks.managed_bytes
        return int(pooled) + self.records.nbytes + self.totals.nbytes

    def check_context(self, label: str, context: cl.Context | None) -> None:
        if context != self.context:
            raise ValueError(f"{label} belongs to another OpenCL context than the queue")
        self.accepted_context = context


@functools.lru_cache(maxsize=16)
def workspace_of(queue: cl.CommandQueue, is_portable: bool) -> Workspace:
    return Workspace(queue)
