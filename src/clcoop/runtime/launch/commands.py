"""Copies and fills, in the order that lists of events give."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pyopencl as cl

from clcoop.runtime.launch.events import ENQUEUE_LOCK, attach, is_in_order, keep_until, waits_for
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Memory, free_held

Events = list[cl.Event]
Host = TypeVar("Host")  # a NumPy array, or a ctypes value

_LONGEST_FILL = 2**30  # NVIDIA's hangs on 2^31 bytes


def enqueue(
    queue: cl.CommandQueue,
    event_lists: Sequence[Events],
    command: Callable[..., cl.Event],
    *args: Any,
    **options: Any,
) -> cl.Event:
    """Enqueue a command after all these events, and put its own in their place."""
    with ENQUEUE_LOCK:
        waits = waits_for(queue, is_in_order(queue), event_lists)
        try:
            event = command(queue, *args, wait_for=waits, **options)
        except cl.MemoryError:  # a buffer may take its memory only now
            free_held()
            event = command(queue, *args, wait_for=waits, **options)
        attach(queue, event, event_lists)
    return event


def zero(queue: cl.CommandQueue, events: Events, memory: Memory, offset: int, size: int) -> None:
    """Both numbers are multiples of 4."""
    fill(queue, events, memory, offset, size, np.uint32(0))


def fill(
    queue: cl.CommandQueue, events: Events, memory: Memory, offset: int, size: int, pattern: Any
) -> None:
    """Both numbers are multiples of the pattern's size, which is a power of two."""
    for start in range(offset, offset + size, _LONGEST_FILL):
        length = min(_LONGEST_FILL, offset + size - start)
        enqueue(queue, [events], cl.enqueue_fill_buffer, memory, pattern, start, length)


def set_count(
    queue: cl.CommandQueue, events: Events, memory: Memory, offset: int, count: int
) -> None:
    enqueue(queue, [events], cl.enqueue_fill_buffer, memory, np.uint64(count), offset, 8)


def copy(
    queue: cl.CommandQueue,
    event_lists: Sequence[Events],
    target: tuple[Memory, int],
    source: tuple[Memory, int],
    nbytes: int,
) -> cl.Event:
    """Each end is a buffer and an offset."""
    buffers, places = (target[0], source[0]), {"dst_offset": target[1], "src_offset": source[1]}
    event = enqueue(queue, event_lists, cl.enqueue_copy, *buffers, byte_count=nbytes, **places)
    keep_until([event], buffers)
    return event


def begin_download(
    queue: cl.CommandQueue, events: Events, memory: Memory, host: object, offset: int = 0
) -> cl.Event:
    return enqueue(
        queue, [events], cl.enqueue_copy, host, memory, src_offset=offset, is_blocking=False
    )


def download(
    queue: cl.CommandQueue, events: Events, memory: Memory, host: Host, offset: int = 0
) -> Host:
    """Fill `host`. Other threads can enqueue while this waits."""
    begin_download(queue, events, memory, host, offset).wait()
    return host


def read(
    queue: cl.CommandQueue, events: Events, memory: Memory, host: Host, offset: int = 0
) -> Host:
    """The same, but it leaves `events` as they are. So the memory must not change meanwhile, or
    the caller must find that out. It is a blocking read, which NVIDIA does in half the time."""
    if not is_in_order(queue):  # on Intel's CPU runtime, one has hung there beside other threads
        return download(queue, list(events), memory, host, offset)
    with ENQUEUE_LOCK:
        waits = waits_for(queue, True, [events])
    cl.enqueue_copy(queue, host, memory, src_offset=offset, wait_for=waits)  # type: ignore[call-overload]
    return host


def await_views(queues: set[cl.CommandQueue], events: Events, launch: Launch | None = None) -> None:
    """Add to `events` the work on the queues where views were handed out, unless `launch` follows
    it in order anyway. PyOpenCL leaves no event on an array that it only reads."""
    for queue in queues:
        if not (launch and launch.in_order and queue is launch.queue):
            events.append(cl.enqueue_marker(queue))
            queue.flush()
