"""One call of an algorithm: its queue, its memory, and the order of its launches."""

import math
from collections.abc import Iterable
from types import TracebackType
from typing import Any

import pyopencl as cl
import pyopencl.array as cla

from clcoop.dispatch.operands import Operand, queue_among
from clcoop.dispatch.workspace import KeptScratch, Workspace, workspace_of
from clcoop.errors import DeviceError
from clcoop.runtime.device.probes import portable_is_forced
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.events import (
    ENQUEUE_LOCK,
    attach,
    check_queue,
    event_list,
    keep_until,
    waits_for,
)
from clcoop.runtime.launch.prepared import BareKernel, PreparedLaunch
from clcoop.runtime.launch.structure import Structure
from clcoop.runtime.memory import pools
from clcoop.runtime.memory.pools import Allocator, Memory, Origin, ResultArray
from clcoop.structures.list.list import List


class Call:
    """Launch within ``with call:``. Each launch follows the last, and all earlier work on every
    operand. At the end, the operands' later work is made to follow them."""

    _awaited = 0  # how many of `_event_lists` the launches so far have followed
    _last: cl.Event | None = None
    _written: List | None = None

    def __init__(
        self,
        queue: cl.CommandQueue | None,
        allocator: Allocator | None,
        wait_for: Iterable[cl.Event] | None,
        x: object,
        *others: object,
    ) -> None:
        if queue is not None:
            check_queue(queue)
        elif not isinstance(x, cla.Array) or (queue := x.queue) is None:
            queue = queue_among((x, *others))
        if allocator is not None:
            pools.check_allocator(allocator)
        self.workspace = workspace = workspace_of(queue, portable_is_forced())
        self.target = workspace.target
        self._queue, self._in_order = workspace.queue, workspace.in_order
        self._allocator = allocator
        self._event_lists = [] if wait_for is None else [event_list(wait_for)]
        self._held: list[Memory] = []  # what a pool could hand out too early

    def __enter__(self) -> None:
        ENQUEUE_LOCK.acquire()

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        try:
            if error is not None and self._written is not None:
                self._written._abandon()
            if self._last is not None:
                attach(self._queue, self._last, self._event_lists[: self._awaited])
                if self._held:
                    keep_until([self._last], self._held)
        finally:
            ENQUEUE_LOCK.release()
        self.workspace.pool.trim()
        if isinstance(error, cl.Error):
            raise DeviceError(f"the driver refused a launch: {error}") from error

    # ---- Operands and results

    def operand(self, label: str, given: object) -> Operand:
        operand = Operand(label, given, self.workspace)
        if (array := operand.array) is not None:
            self.use(array)
        elif operand.items is not None:
            self._event_lists.append(operand.items._events)
        return operand

    def use(self, array: cla.Array) -> None:
        """Order the launches with the work on an array that the caller has checked."""
        self._event_lists.append(array.events)
        is_ahead_of_reuse = self._in_order and array.queue is self._queue
        if not is_ahead_of_reuse and type(array.base_data) is not cl.Buffer:
            self._held.append(array.base_data)

    def scratch(self, nbytes: int) -> Memory:
        block = self.workspace.pool.take(nbytes)
        if not self._in_order:
            self._held.append(block)
        return block

    def kept_scratch(self, scratch: KeptScratch, nbytes: int) -> tuple[Memory, int]:
        """The memory and its stamp."""
        block, stamp, zeroed = scratch.take(nbytes)
        if zeroed is not None:
            self._event_lists.append([zeroed])
            self._held.append(block)
        return block, stamp

    def result_memory(self, nbytes: int) -> Memory:
        if nbytes == 0:
            return None
        if self._allocator is None:
            return self.workspace.pool.take(nbytes)
        block = pools.allocate(self.workspace.context, self._allocator, nbytes)
        if not self._in_order:
            self._held.append(block)
        return block

    def result_array(
        self,
        data: Memory,
        shape: tuple[int, ...],
        dtype: DType,
        verdict: List | None,
        strides: tuple[int, ...] | None = None,
    ) -> cla.Array:
        """An array in memory that the launches have written. Several axes need `strides`."""
        workspace, allocator = self.workspace, self._allocator
        if verdict is not None:
            allocator = Origin(workspace.pool, allocator, verdict)
        events = [] if self._last is None else [self._last]
        allocator = workspace.origin if allocator is None else allocator
        return result_array(workspace, allocator, data, shape, dtype, events, strides)

    def result_list(self, dtype: DType, capacity: int) -> List:
        """A list that must be restarted before any other use."""
        return List._unstarted(self.workspace.pool, dtype, capacity, self._allocator)

    def move(self, items: List) -> None:
        """Give a list new memory ahead of a restart, and leave the old to its readers."""
        pool = self.workspace.pool
        earlier = items._move(pool)
        is_own = items._pool is pool if items._allocator is None else items._queue is self._queue
        if not (is_own and self._in_order):
            self._held.append(earlier)

    def restart(self, items: List) -> None:
        """Empty a list that the next launches will fill. Should one fail, so does the list."""
        self._written = items
        items._restart(self._queue)
        self.follow(items)

    # ---- Launches

    def launch(self, kernel: BareKernel, groups: int, group_size: int, *args: Any) -> None:
        unawaited = self._event_lists[self._awaited :] if self._awaited else self._event_lists
        waits = waits_for(self._queue, self._in_order, unawaited)
        if self._last is not None and not self._in_order:
            waits.append(self._last)
        sizes = (groups * group_size,), (group_size,)
        self._last = PreparedLaunch(kernel, args).enqueue(self._queue, *sizes, [], waits or None)
        self._awaited = len(self._event_lists)

    @property
    def last_event(self) -> cl.Event:
        assert self._last is not None
        return self._last

    def follow(self, structure: Structure) -> None:
        """Order the next launches with the work on a structure that is no operand."""
        self._event_lists.append(structure._events)


def result_array(
    workspace: Workspace,
    allocator: Allocator,
    data: Memory,
    shape: tuple[int, ...],
    dtype: DType,
    events: list[cl.Event],
    strides: tuple[int, ...] | None = None,
) -> cla.Array:
    return (ResultArray if type(allocator) is Origin else cla.Array)(
        None,
        shape,
        dtype,
        allocator=allocator,
        data=data,
        strides=strides or (dtype.itemsize,) * len(shape),
        events=events,
        _fast=True,  # PyOpenCL's checks of a shape take longer than a launch
        _size=math.prod(shape),
        _context=workspace.context,
        _queue=workspace.queue,
    )
