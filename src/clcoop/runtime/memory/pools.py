"""Device memory for results and scratch, which is used again once its last user has let go.

A fresh allocation costs more than a scan of it, so each queue has a pool. A pool hands a block out
again at once, which is safe if all of its earlier work is ahead in the same in-order queue. In
every other case its user holds on to it until that work is done.
"""

import contextlib
import warnings
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import pyopencl as cl
import pyopencl.array as cla
import pyopencl.tools

from clcoop.errors import DeviceError
from clcoop.runtime.launch.events import ENQUEUE_LOCK, is_in_order, keep_until, not_implied

Memory = Any  # a buffer, pooled or not
Allocator = Callable[[int], Memory]

_IDLE_SHARE = 8  # pools are emptied when more than this part of a device's memory lies idle in them
_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()


def _all_pools() -> list["Pool"]:
    with ENQUEUE_LOCK:
        return list(_pools)


def free_held() -> None:
    """Give the device back the memory that clcoop keeps idle for later results."""
    keep_until([], None)  # lets go of blocks whose work has ended
    for pool in _all_pools():
        pool.blocks.free_held()


def check_allocator(allocator: object) -> None:
    if allocator is not None and not callable(allocator):
        raise TypeError("allocator must be callable, as a pyopencl.tools.MemoryPool is")


def allocate(context: cl.Context, allocator: Allocator | None, nbytes: int) -> Memory:
    """A buffer from `allocator`, or else a plain one."""
    try:
        memory = _allocate(context, allocator, nbytes)
    except cl.Error:
        free_held()
        try:
            memory = _allocate(context, allocator, nbytes)
        except cl.Error as error:
            raise DeviceError(f"no room on the device for {nbytes} bytes: {error}") from error
    if allocator and (not isinstance(memory, cl.MemoryObjectHolder) or memory.size < nbytes):
        raise TypeError(
            f"allocator must give a buffer of the size asked for, not {type(memory).__name__};"
            " shared virtual memory is not supported"
        )
    return memory


def _allocate(context: cl.Context, allocator: Allocator | None, nbytes: int) -> Memory:
    if allocator is None:
        return cl.Buffer(context, cl.mem_flags.READ_WRITE, nbytes)
    return allocator(nbytes)


class Pool:
    def __init__(self, queue: cl.CommandQueue, size_bits: int = 4) -> None:
        """It rounds a size up by at most one part in 2 to the power `size_bits`."""
        self.queue, self.context, self.in_order = queue, queue.context, is_in_order(queue)
        # An ImmediateAllocator would report a full device sooner. But it enqueues a migration, on
        # which NVIDIA's driver can crash if the queue is waiting for a user event.
        with ENQUEUE_LOCK, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Memory pools expect non-deferred")
            allocator = pyopencl.tools.DeferredAllocator(self.context)
            self.blocks = pyopencl.tools.MemoryPool(allocator, size_bits)
        self._most_idle = queue.device.global_mem_size // _IDLE_SHARE
        self._largest = queue.device.max_mem_alloc_size * 7 // 8  # the pool rounds sizes up
        self._device, self._managed = queue.device, 0
        with ENQUEUE_LOCK:
            _pools.add(self)

    def take(self, nbytes: int) -> Memory:
        """A dirty block, whose first use must be on this pool's queue."""
        if nbytes > self._largest:
            return allocate(self.context, None, nbytes)
        try:
            return self.blocks.allocate(nbytes)
        except cl.Error:
            return allocate(self.context, self.blocks, nbytes)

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
        if pending := not_implied(self.queue, events) if self.in_order else events:
            keep_until(pending, memory)


class Origin:
    """What a ResultArray knows of its making. It poses as the array's allocator, since PyOpenCL
    passes that on to each view, and to each array that is computed from it."""

    __slots__ = ("allocator", "pool", "verdict")

    def __init__(self, pool: Pool, allocator: Allocator | None = None, verdict: Any = None) -> None:
        self.pool = pool
        self.allocator = allocator
        self.verdict = verdict  # a list that fails if the array was made from one that had

    def __call__(self, nbytes: int) -> Memory:
        return _allocate(self.pool.context, self.allocator, nbytes)  # it may be for any queue


def verdict_of(array: cla.Array) -> Any:
    return array.allocator.verdict if type(array.allocator) is Origin else None


class ResultArray(cla.Array):
    """An Array that may lie in a pool's block, and may have been made from a list."""

    def __del__(self) -> None:
        origin = getattr(self, "allocator", None)
        if type(origin) is not Origin or type(self.base_data) is cl.Buffer:
            return
        pool = origin.pool
        if self.queue is None or (self.queue is pool.queue and pool.in_order):
            pool.give_up(self.base_data, self.events)
            return
        # PyOpenCL leaves no event on an array that it only reads, so wait for the whole queue.
        with contextlib.suppress(cl.Error):
            keep_until([cl.enqueue_marker(self.queue), *self.events], self.base_data)
            self.queue.flush()

    def _check(self) -> None:
        if (verdict := verdict_of(self)) is not None:
            verdict.check()

    def _lend(self, queue: object) -> None:
        """Keep a view on `queue` for as long as this array lives, for the sake of its __del__."""
        if isinstance(queue, cl.CommandQueue) and queue is not self.queue:
            vars(self).setdefault("_lent", {})[queue] = self.with_queue(queue)

    def copy(self, *args: Any, **options: Any) -> Any:
        self._lend(args[0] if args else options.get("queue"))
        return super().copy(*args, **options)

    def astype(self, dtype: Any, queue: cl.CommandQueue | None = None) -> Any:
        self._lend(queue)
        return super().astype(dtype, queue)

    def get(self, *args: Any, **options: Any) -> Any:
        self._check()
        return super().get(*args, **options)

    def get_async(self, *args: Any, **options: Any) -> Any:
        self._check()
        return super().get_async(*args, **options)

    def map_to_host(self, *args: Any, **options: Any) -> Any:
        self._check()
        return super().map_to_host(*args, **options)
