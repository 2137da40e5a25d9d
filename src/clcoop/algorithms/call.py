"""One call of an algorithm: its queue, its memory, and the order of its launches."""

import functools
from collections.abc import Iterable
from types import TracebackType

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms import programs
from clcoop.algorithms.operands import MOST_ITEMS, Operand, queue_among
from clcoop.algorithms.programs import HEADER_BYTES, Tiled
from clcoop.algorithms.workspace import KeptScratch, Target, workspace_of
from clcoop.errors import DeviceError
from clcoop.runtime import memory
from clcoop.runtime.dtypes import DType
from clcoop.runtime.events import (
    ENQUEUE_LOCK,
    attach,
    check_queue,
    event_list,
    keep_until,
    waits_for,
)
from clcoop.runtime.memory import Allocator, Memory, Origin, ResultArray
from clcoop.runtime.probes import portable_is_forced
from clcoop.structures.list import List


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
        *operands: object,
    ) -> None:
        if queue is None:
            queue = queue_among(operands)
        else:
            check_queue(queue)
        if allocator is not None:
            memory.check_allocator(allocator)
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
        array = operand.array
        if array is None:
            self._event_lists.append(given._events)
            return operand
        self._event_lists.append(array.events)
        is_ahead_of_reuse = self._in_order and array.queue is self._queue
        if not is_ahead_of_reuse and type(array.base_data) is not cl.Buffer:
            self._held.append(array.base_data)
        return operand

    def scratch(self, nbytes: int) -> Memory:
        block = self.workspace.pool.take(nbytes)
        if not self._in_order:
            self._held.append(block)
        return block

    def result_memory(self, nbytes: int) -> Memory:
        if nbytes == 0:
            return None
        if self._allocator is None:
            return self.workspace.pool.take(nbytes)
        block = memory.allocate(self.workspace.context, self._allocator, nbytes)
        if not self._in_order:
            self._held.append(block)
        return block

    def result_array(
        self, data: Memory, shape: tuple[int, ...], dtype: DType, verdict: List | None
    ) -> cla.Array:
        """An array of at most one axis, in memory that the launches have written."""
        workspace, allocator = self.workspace, self._allocator
        if verdict is not None:
            allocator = Origin(workspace.pool, allocator, verdict)
        kind = cla.Array if allocator is not None and verdict is None else ResultArray
        return kind(
            None,
            shape,
            dtype,
            allocator=workspace.origin if allocator is None else allocator,
            data=data,
            strides=(dtype.itemsize,) * len(shape),
            events=[] if self._last is None else [self._last],
            _fast=True,  # PyOpenCL's checks of a shape take longer than a launch
            _size=shape[0] if shape else 1,
            _context=workspace.context,
            _queue=self._queue,
        )

    def result_list(self, dtype: DType, capacity: int) -> List:
        """A list that must be restarted before any other use."""
        return List._unstarted(self.workspace.pool, dtype, capacity, self._allocator)

    def judged(self, out: cla.Array, verdict: List | None) -> cla.Array:
        """`out`, or a view of it whose reads raise what `verdict` does. An earlier one is void."""
        if verdict is None and memory.verdict_of(out) is None:
            return out
        origin = out.allocator if type(out.allocator) is Origin else None
        allocator = out.allocator if origin is None else origin.allocator
        judge = Origin(self.workspace.pool if origin is None else origin.pool, allocator, verdict)
        if isinstance(out, ResultArray):
            out.allocator = judge
            return out
        parts = {"data": out.base_data, "offset": out.offset, "strides": out.strides}
        return ResultArray(
            out.queue or self._queue,
            out.shape,
            out.dtype,
            allocator=judge,
            events=out.events,
            **parts,
        )

    def move(self, items: List) -> None:
        """Give a list that is about to be restarted new memory, and leave the old to its readers."""
        earlier = items._move(self.workspace.pool)
        if not self._in_order or items._queue is not self._queue:
            self._held.append(earlier)

    def restart(self, items: List) -> None:
        """Empty a list that the next launches will fill. Should one fail, so does the list."""
        self._written = items
        items._restart(self._queue)
        self._event_lists.append(items._events)

    # ---- Launches

    def launch(self, kernel: cl.Kernel, groups: int, group_size: int, *args: object) -> None:
        waits = waits_for(self._queue, self._in_order, self._event_lists[self._awaited :])
        if self._last is not None and not self._in_order:
            waits.append(self._last)
        kernel.set_args(*args)
        self._last = cl.enqueue_nd_range_kernel(
            self._queue, kernel, (groups * group_size,), (group_size,), None, waits or None
        )
        self._awaited = len(self._event_lists)

    def _kept(self, scratch: KeptScratch, nbytes: int) -> tuple[Memory, int]:
        block, stamp, zeroed = scratch.take(nbytes)
        if zeroed is not None:
            self._event_lists.append([zeroed])
            self._held.append(block)
        return block, stamp

    def reducing_passes(self, tiled: Tiled, size: int, job: tuple[object, ...]) -> None:
        """Combine all tiles' totals, in the way that the program has."""
        spans, group_size = tiled.spans(size), tiled.group_size
        if kernel := tiled.kernels.get("reduce_spans"):
            totals, _ = self._kept(self.workspace.totals, HEADER_BYTES + spans * tiled.value_bytes)
            self.launch(kernel, spans, group_size, *job, totals)
        else:
            totals = self.scratch(spans * tiled.value_bytes)
            self.launch(tiled.kernels["total_spans"], spans, group_size, *job, totals)
            self.launch(tiled.kernels["finish_reduce"], 1, group_size, *job, totals)

    def ordered_passes(self, tiled: Tiled, size: int, job: tuple[object, ...]) -> None:
        """Bring each tile the total of those before it, in the way that the program has."""
        if kernel := tiled.kernels.get("one_pass"):
            tiles = tiled.tiles(size)
            records = self._kept(self.workspace.records, tiled.record_bytes(tiles))
            self.launch(kernel, tiles, tiled.group_size, *job, *records)
            return
        spans, totals = tiled.spans(size), None
        if spans > 1:
            totals = self.scratch(spans * tiled.value_bytes)
            self.launch(tiled.kernels["total_spans"], spans, tiled.group_size, *job, totals)
        self.launch(tiled.kernels["write_spans"], spans, tiled.group_size, *job, totals)

    def pass_on(
        self,
        source: List,
        state: Memory,
        target: List,
        *,
        fewest: int = 0,
        most: int = MOST_ITEMS,
        copies_length: bool = False,
    ) -> None:
        """Make `target` fail if `source`, whose state was `state`, had failed or had a length out of
        bounds. See outcome.cl."""
        self._event_lists.append(source._events)
        capacity = target._capacity if copies_length else -1
        kernel = _pass_on_kernel(self.target)[1]
        self.launch(kernel, 1, 1, state, target._state, fewest, most, capacity)

    def verdict(self, source: Operand, *, fewest: int = 0, most: int = MOST_ITEMS) -> List | None:
        """A list without items that fails if an array computed from `source` cannot be trusted."""
        if source.verdict is None:
            return None
        verdict = List._unstarted(self.workspace.pool, np.dtype(np.uint8), 0, None)
        self.restart(verdict)
        bounds = {"fewest": fewest, "most": most} if source.items is not None else {}
        self.pass_on(source.verdict, source.verdict._state_to_read(), verdict, **bounds)
        return verdict


@functools.lru_cache(maxsize=16)
def _pass_on_kernel(target: Target) -> tuple[cl.Program, cl.Kernel]:
    program, _ = programs.compile_source(target, programs.kernel_file("outcome.cl"))
    kernel = cl.Kernel(program, "pass_on")
    kernel.set_arg_types([None, None, np.uint64, np.uint64, np.int64])
    return program, kernel
