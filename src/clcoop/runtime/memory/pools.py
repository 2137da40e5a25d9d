"""Device memory for results and scratch, which is used again once its last user has let go.

A fresh allocation costs more than a scan of it, so each queue has a pool. A pool hands a block out
again at once, which is safe if all of its earlier work is ahead in the same in-order queue. In
every other case its user holds on to it until that work is done.
"""

import contextlib
import functools
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

import numpy.typing as npt
import pyopencl as cl
import pyopencl.tools

from clcoop.errors import DeviceError
from clcoop.runtime.device import workarounds
from clcoop.runtime.launch.events import ENQUEUE_LOCK, QUEUE_OF, is_in_order, keep_until

Memory = Any  # a buffer, pooled or not
Allocator = Callable[[int], Memory]

_IDLE_SHARE = 8  # pools are emptied when more than this part of a device's memory lies idle in them
_SIZE_BITS = 7  # sizes are rounded up by at most one part in 128, so that near ones share blocks
_MAP_COUNT = cl.mem_info.MAP_COUNT
_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()


def _all_pools() -> list["Pool"]:
    with ENQUEUE_LOCK:
        return list(_pools)


def free_held() -> None:
    """Release the idle device memory that clcoop's memory pools keep for later results.

    Results that you still hold are not affected. clcoop does this by itself when one of its calls
    finds the device full, so you need it only to make room for other code.

    Example:
        >>> totals = clcoop.scan(np.ones(1000, np.int32))
        >>> del totals  # its memory returns to the pool
        >>> clcoop.free_held()
    """
    for pool in _all_pools():
        pool.zeroed, pool.next_totals = {}, {}
        pool.take_back()
    keep_until([], None)  # lets go of blocks whose work has ended
    for pool in _all_pools():
        pool.blocks.free_held()


def check_allocator(allocator: object) -> None:
    if allocator is not None and not callable(allocator):
        raise TypeError("allocator must be callable, as a pyopencl.tools.MemoryPool is")


def allocate(context: cl.Context, allocator: Allocator | None, nbytes: int) -> Memory:
    """A buffer from `allocator`, or else a plain one."""
    try:
        memory = allocate_once(context, allocator, nbytes)
    except cl.Error:
        free_held()
        try:
            memory = allocate_once(context, allocator, nbytes)
        except cl.Error as error:
            raise DeviceError(f"no room on the device for {nbytes} bytes: {error}") from error
    if allocator and (not isinstance(memory, cl.MemoryObjectHolder) or memory.size < nbytes):
        raise TypeError(
            f"allocator must give a buffer of the size asked for, not {type(memory).__name__};"
            " shared virtual memory is not supported"
        )
    return memory


def allocate_once(context: cl.Context, allocator: Allocator | None, nbytes: int) -> Memory:
    """The same, with PyOpenCL's own exceptions."""
    if allocator is None:
        return cl.Buffer(context, workarounds.buffer_flags(context), nbytes)
    return allocator(nbytes)


def read_only(context: cl.Context, host: npt.NDArray[Any]) -> Memory:
    """A copy of a contiguous array, or None if that is empty."""
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    if not host.size:
        return None
    return allocate(context, lambda _: cl.Buffer(context, flags, hostbuf=host), host.nbytes)


class Pool:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self.queue, self.context, self.in_order = queue, queue.context, is_in_order(queue)
        # An ImmediateAllocator would report a full device sooner. But it enqueues a migration, on
        # which NVIDIA's driver can crash if the queue is waiting for a user event.
        with ENQUEUE_LOCK, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Memory pools expect non-deferred")
            allocator = pyopencl.tools.DeferredAllocator(
                self.context, workarounds.buffer_flags(self.context)
            )
            self.blocks = pyopencl.tools.MemoryPool(allocator, _SIZE_BITS)
        self.zeroed: dict[int, list[Memory]] = {}  # by size: ahead of their use as states
        self.next_totals: dict[int, Memory] = {}  # by size: taken ahead for the next 0D result
        self.set_aside: deque[tuple[Memory, object]] = deque()  # mapped blocks, with their holders
        self._most_idle = queue.device.global_mem_size // _IDLE_SHARE
        self._largest = queue.device.max_mem_alloc_size * 7 // 8  # the pool rounds sizes up
        self._device, self._managed = queue.device, 0
        with ENQUEUE_LOCK:
            _pools.add(self)

    def take(self, nbytes: int) -> Memory:
        """A dirty block, whose first use must be on this pool's queue."""
        if nbytes > self._largest:
            return allocate(self.context, None, nbytes)
        if self.set_aside:
            self.take_back()
        while True:
            try:
                block = self.blocks.allocate(nbytes)
            except cl.Error:
                block = allocate(self.context, self.blocks, nbytes)
            # A mapping keeps OpenCL's buffer alive, but not the pool's handle to it.
            if not block.get_info(_MAP_COUNT):
                return block
            self.set_aside.append((block, None))

    def take_back(self) -> None:
        """Let go of what was set aside and is no longer mapped."""
        with contextlib.suppress(IndexError):  # another thread was quicker
            for _ in range(len(self.set_aside)):
                if (entry := self.set_aside.popleft())[0].get_info(_MAP_COUNT):
                    self.set_aside.append(entry)

    def trim(self) -> None:
        """Empty this pool if it has too much idle. If it has grown, count the others' in too."""
        managed = self.blocks.managed_bytes
        if managed > self._managed:
            pools = [pool for pool in _all_pools() if pool._device == self._device]
            if sum(pool._idle_bytes for pool in pools) > self._most_idle:
                for pool in pools:
                    pool.blocks.free_held()
        elif managed > self._most_idle and self._idle_bytes > self._most_idle:
            self.blocks.free_held()
        self._managed = managed

    @property
    def _idle_bytes(self) -> int:
        return self.blocks.managed_bytes - self.blocks.active_bytes

    def give_up(self, memory: object, events: Iterable[cl.Event]) -> None:
        """Hold `memory` through those of `events` that the queue's order does not cover."""
        for event in events:
            if not self.in_order or (
                QUEUE_OF.get(event) is not self.queue and event.command_queue != self.queue
            ):
                keep_until([event], memory)


@functools.lru_cache(maxsize=16)
def pool_of(queue: cl.CommandQueue) -> Pool:
    return Pool(queue)
