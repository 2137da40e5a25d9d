"""What all structures share on the host: a queue, and the order of their commands."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime.launch.events import (
    ENQUEUE_LOCK,
    attach,
    check_queue,
    event_list,
    is_in_order,
    keep_until,
    waits_for,
)
from clcoop.runtime.launch.structure import Structure
from clcoop.runtime.memory.pools import Memory

_LONGEST_FILL = 2**30  # NVIDIA's hangs on 2^31 bytes


class Storage(Structure):
    _queue: cl.CommandQueue
    _view_queues: set[cl.CommandQueue]  # where views of its memory may be in use

    @property
    def queue(self) -> cl.CommandQueue:
        """Where reads and clears are enqueued unless they are given another queue."""
        return self._queue

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"this {self._kind.title()} cannot be copied or pickled")

    def _prepare(
        self, queue: cl.CommandQueue | None, wait_for: Iterable[cl.Event] | None
    ) -> cl.CommandQueue:
        """The queue to use. From now on the structure waits for `wait_for` too."""
        if queue is not None:
            check_queue(queue, self._context, f"the {self._kind.lower()}")
        if wait_for is not None:
            with ENQUEUE_LOCK:
                self._events += event_list(wait_for)
        return self._queue if queue is None else queue

    def _enqueue(
        self,
        queue: cl.CommandQueue,
        command: Callable[..., cl.Event],
        *args: object,
        **options: object,
    ) -> cl.Event:
        """Enqueue a command in this structure's order. The caller holds ENQUEUE_LOCK."""
        waits = waits_for(queue, is_in_order(queue), [self._events])
        event = command(queue, *args, wait_for=waits, **options)
        attach(queue, event, [self._events])
        return event

    def _copy_in(
        self, queue: cl.CommandQueue, source: cla.Array, target: Memory, offset: int
    ) -> None:
        """Copy a contiguous array to a byte offset. The caller holds ENQUEUE_LOCK."""
        self._events += source.events
        places = {"src_offset": source.offset, "dst_offset": offset, "byte_count": source.nbytes}
        copy = self._enqueue(queue, cl.enqueue_copy, target, source.base_data, **places)
        attach(queue, copy, [source.events])
        keep_until([copy], source.base_data)

    def _zero(self, queue: cl.CommandQueue, memory: Memory, offset: int, size: int) -> None:
        """The caller holds ENQUEUE_LOCK."""
        for start in range(offset, offset + size, _LONGEST_FILL):
            length = min(_LONGEST_FILL, offset + size - start)
            self._enqueue(queue, cl.enqueue_fill_buffer, memory, np.uint32(0), start, length)

    def _download(self, queue: cl.CommandQueue, memory: Memory, offset: int, size: int) -> bytes:
        """Wait for this structure, and read a part of its memory."""
        record = np.empty(size, np.uint8)
        with ENQUEUE_LOCK:
            copy = self._enqueue(
                queue, cl.enqueue_copy, record, memory, src_offset=offset, is_blocking=False
            )
        copy.wait()
        return record.tobytes()

    def _await_views(self, implied: cl.CommandQueue | None) -> None:
        """Make later writes wait for all that is enqueued where views were handed out. PyOpenCL
        leaves no event on an array that it only reads."""
        for queue in self._view_queues:
            if queue is not implied:
                self._events.append(cl.enqueue_marker(queue))
                queue.flush()
