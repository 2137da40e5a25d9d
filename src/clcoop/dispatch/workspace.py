"""What the algorithms keep for each queue."""

import functools

import numpy as np
import pyopencl as cl

from clcoop.dispatch.zeroed import ZeroedStates
from clcoop.runtime.device import forks
from clcoop.runtime.device.probes import portable_is_forced, target_of
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import check_queue
from clcoop.runtime.memory.pools import Memory, Pool, allocate, pool_of

_LAST_STAMP = 2**24 - 1  # what fits above STAMP_SHIFT in a tile's records


class KeptScratch:
    """Memory that starts as zeros, for launches that leave its header so. Those on an in-order
    queue take turns with one buffer, and so need no command to clear it."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.memory: Memory = None
        self.nbytes = self._stamp = 0

    def take(
        self, nbytes: int, event_lists: list[list[cl.Event]], held: list[Memory]
    ) -> tuple[Memory, int]:
        """The memory, and a stamp that no earlier user of it had. What the launch must wait for
        and hold is added to those lists. The caller holds ENQUEUE_LOCK."""
        if nbytes > self.nbytes or self._stamp == _LAST_STAMP:
            pool, nbytes = self._pool, max(nbytes, self.nbytes)
            fresh = allocate(pool.context, None, nbytes) if pool.in_order else pool.take(nbytes)
            zeroed = commands.enqueue(
                pool.queue, [], cl.enqueue_fill_buffer, fresh, np.uint8(0), 0, nbytes
            )
            if not pool.in_order:
                event_lists.append([zeroed])
                held.append(fresh)
                return fresh, 1
            self.memory, self.nbytes, self._stamp = fresh, nbytes, 0
        self._stamp += 1
        return self.memory, self._stamp


class Workspace:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self.pool = pool_of(queue)
        self.queue, self.context, self.in_order = self.pool.queue, queue.context, self.pool.in_order
        self.target = target_of(queue)
        self.largest_buffer = queue.device.max_mem_alloc_size
        self.zeroed = ZeroedStates(self.pool, self.target)
        # Stamped words are kept apart, since any other could pass for one.
        self.records, self.totals = KeptScratch(self.pool), KeptScratch(self.pool)


def workspace_of(queue: cl.CommandQueue) -> Workspace:
    if type(queue) is not cl.CommandQueue:
        check_queue(queue)
    if forks.is_forked:
        forks.check(queue)
    return _workspace(queue, portable_is_forced())


@functools.lru_cache(maxsize=16)
def _workspace(queue: cl.CommandQueue, is_portable: bool) -> Workspace:
    return Workspace(queue)
