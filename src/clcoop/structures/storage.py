"""What all structures share on the host: a queue, and the order of their commands."""

from collections.abc import Iterable
from typing import Any

import pyopencl as cl

from clcoop.runtime.device import forks
from clcoop.runtime.launch.events import ENQUEUE_LOCK, check_queue, event_list, keep_until
from clcoop.runtime.launch.structure import Structure
from clcoop.runtime.memory.pools import Allocator, Memory, allocate, check_allocator


class Storage(Structure):
    _queue: cl.CommandQueue
    _pooled: list[Memory] | None = None  # from the user's allocator

    def __init__(self, queue: cl.CommandQueue, allocator: Allocator | None) -> None:
        check_queue(queue)
        check_allocator(allocator)
        forks.check(queue.device)
        self._queue, self._context, self._events = queue, queue.context, []
        self._allocator = allocator

    def __del__(self) -> None:
        if self._pooled:
            keep_until(self._events, self._pooled)

    @property
    def queue(self) -> cl.CommandQueue:
        """Where reads and clears are enqueued unless they are given another queue."""
        return self._queue

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"this {self._kind.title()} cannot be copied or pickled")

    def _allocate(self, nbytes: int) -> Memory:
        """Memory for as long as the structure or its commands last."""
        memory = allocate(self._context, self._allocator, nbytes)
        if self._allocator is not None:
            self._pooled = [*(self._pooled or ()), memory]
        return memory

    def _prepare(
        self, queue: cl.CommandQueue | None, wait_for: Iterable[cl.Event] | None
    ) -> cl.CommandQueue:
        """The queue to use. From now on the structure waits for `wait_for` too."""
        if queue is None:
            queue = self._queue
        else:
            check_queue(queue, self._context, f"the {self._kind.lower()}")
        if forks.is_forked:
            forks.check(queue.device)
        if wait_for is not None:
            with ENQUEUE_LOCK:
                self._events += event_list(wait_for)
        return queue
