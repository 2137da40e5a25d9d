"""Large copies between NumPy's memory and that of a GPU.

A driver moves pageable memory through pinned memory of its own, on one thread, at a fraction of the
speed of the bus. Here several threads take chunks in turn, each through its own pinned buffer.
"""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clcoop.runtime.device.paths import Target
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK, side_queue
from clcoop.runtime.memory.pools import Memory, allocate, read_only

Bytes = npt.NDArray[np.uint8]

CHUNK_BYTES = 2**22
_THREADS = min(8, os.cpu_count() or 1)
_FEWEST_CHUNKS = 2


def is_staged(queue: cl.CommandQueue, nbytes: int) -> bool:
    """Whether a copy is quicker in chunks. Under ENQUEUE_LOCK it is not safe, since a finalizer on
    a helper's thread may wait for that."""
    is_quicker = nbytes >= _FEWEST_CHUNKS * CHUNK_BYTES and _has_own_memory(queue.device)
    return is_quicker and not ENQUEUE_LOCK._is_owned()  # type: ignore[attr-defined]


def bytes_of(host: npt.NDArray[Any]) -> Bytes:
    """A view of a contiguous array, in the order of its memory."""
    return host.view(np.ndarray).reshape(-1, order="A").view(np.uint8)


def uploaded(target: Target, host: npt.NDArray[Any]) -> Memory:
    """A new buffer for kernels to read, or None for no items. It waits for no queue of a user's."""
    queue = side_queue(target.context, target.device)
    if not is_staged(queue, host.nbytes):
        return read_only(target.context, host)

    def filled(nbytes: int) -> Memory:
        memory = cl.Buffer(target.context, cl.mem_flags.READ_ONLY, nbytes)
        write(queue, memory, bytes_of(host))
        return memory

    return allocate(target.context, filled, host.nbytes)


def write(queue: cl.CommandQueue, memory: Memory, host: Bytes) -> None:
    """Copy to the start of `memory`, and wait for that."""

    def write_chunk(pinned: Bytes, start: int) -> None:
        pinned[:] = host[start : start + len(pinned)]
        cl.enqueue_copy(queue, memory, pinned, dst_offset=start, is_blocking=False).wait()

    if is_staged(queue, len(host)):
        _in_chunks(queue, len(host), write_chunk)
    else:
        cl.enqueue_copy(queue, memory, host)


def try_to_read(
    queue: cl.CommandQueue,
    events: list[cl.Event],
    memory: Memory,
    offset: int,
    host: npt.NDArray[Any],
) -> bool:
    """Fill the contiguous `host`, after the memory's `events`. False if another thread has used
    the memory meanwhile, since its parts may then be from before and after a write."""

    def read_chunk(pinned: Bytes, start: int) -> None:
        cl.enqueue_copy(queue, pinned, memory, src_offset=offset + start, is_blocking=False).wait()
        bytes_of(host)[start : start + len(pinned)] = pinned

    earlier = list(events)
    if is_staged(queue, host.nbytes):
        for event in earlier:
            event.wait()
        _in_chunks(queue, host.nbytes, read_chunk)
    elif host.size:
        commands.read(queue, earlier, memory, host, offset)
    with ENQUEUE_LOCK:
        return events == earlier


def _in_chunks(queue: cl.CommandQueue, nbytes: int, move: Callable[[Bytes, int], None]) -> None:
    """It uses only locks and queues that are written in C. Ctrl-C can leave those of
    concurrent.futures locked for good."""
    starts, idle = deque(range(0, nbytes, CHUNK_BYTES)), _idle_buffers(queue.context)
    moves = [move]
    failures: list[Exception] = []

    def take_chunks() -> None:
        """After an exception, its buffer may still be in use, and so is not handed back."""
        pinned = _pop(idle)
        while (start := _pop(starts)) is not None:
            pinned = _pinned_buffer(queue) if pinned is None else pinned
            moves[0](pinned[: nbytes - start], start)
        idle.extend([] if pinned is None else [pinned])

    def help_out(is_busy: threading.Lock) -> None:
        with is_busy:
            try:
                take_chunks()
            except Exception as error:
                failures.append(error)

    locks = [threading.Lock() for _ in range(min(_THREADS, len(starts)) - 1)]
    try:
        for lock in locks:
            _helpers().put(functools.partial(help_out, lock))
        take_chunks()
    finally:
        starts.clear()  # so a helper that has not begun finds nothing to do
        for lock in locks:
            with lock:
                pass
    moves.clear()  # or such a helper would keep the memory from its pool
    if failures:
        raise failures[0]


@functools.cache
def _helpers() -> SimpleQueue[Callable[[], None]]:
    """Where they wait for work."""
    jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            jobs.get()()

    with contextlib.suppress(RuntimeError):  # no thread can start while Python is exiting
        for _ in range(_THREADS - 1):
            threading.Thread(target=serve, name="clcoop", daemon=True).start()
    return jobs


def _pop(items: deque[Any]) -> Any:
    try:
        return items.popleft()
    except IndexError:
        return None


@functools.cache
def _has_own_memory(device: cl.Device) -> bool:
    return not device.host_unified_memory


@functools.lru_cache(maxsize=4)
def _idle_buffers(context: cl.Context) -> deque[Bytes]:
    return deque()


def _pinned_buffer(queue: cl.CommandQueue) -> Any:
    """OpenCL does not promise that such a buffer is pinned, but the vendors' manuals do."""
    buffer = cl.Buffer(queue.context, cl.mem_flags.ALLOC_HOST_PTR, CHUNK_BYTES)
    own_queue = side_queue(queue.context, queue.device)
    flags: Any = cl.map_flags.READ | cl.map_flags.WRITE
    return cl.enqueue_map_buffer(own_queue, buffer, flags, 0, (CHUNK_BYTES,), np.dtype("u1"))[0]
