"""The host side of ``ragged.h``. Its own kernels are in ragged.cl."""

import math
import struct
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.scan.scan import scan
from clcoop.algorithms.select.select import select
from clcoop.containers.ragged import layout as ragged_layout
from clcoop.containers.ragged.layout import IS_OPEN, Layout, Status
from clcoop.dispatch import programs
from clcoop.dispatch.call import Call
from clcoop.errors import DeviceError
from clcoop.runtime import dtypes
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.target import Target
from clcoop.runtime.launch.events import ENQUEUE_LOCK, check_queue, keep_until
from clcoop.runtime.launch.prepared import BareKernel
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Allocator, Memory, allocate, check_allocator
from clcoop.structures.items import as_integer, checked_capacity, item_dtype
from clcoop.structures.storage import Storage
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import RAGGED_POLICIES, RaggedPolicy

_SHAPE = struct.Struct("=5I12x")
_LAST_TOKEN = 2**32 - 2
_NO_ROW = 2**32 - 1


@cached
def _kernels(target: Target, policy: RaggedPolicy, word_bytes: int) -> Mapping[str, BareKernel]:
    settings = {"TEAM": policy.team, "DEPTH": policy.depth, "SPAN": policy.span}
    macros = programs.as_macros({"WORD": dtypes.WORDS[word_bytes], **settings})
    return programs.compile_source(target, macros + programs.kernel_file("ragged.cl")).kernels


class Ragged(Storage):
    """A growing list for each of `rows` rows, through a ``COOP_RAGGED(T, name)`` parameter.

    Pushes add up over launches, in order. The rows may have any lengths that together stay within
    `capacity`. If they do not, or a kernel misuses them, every read raises until `clear`.
    """

    _kind = "RAGGED"
    _dtype: dtypes.DType

    def __init__(
        self,
        queue: cl.CommandQueue,
        dtype: npt.DTypeLike,
        rows: SupportsIndex,
        capacity: SupportsIndex,
        *,
        allocator: Allocator | None = None,
    ) -> None:
        check_queue(queue)
        check_allocator(allocator)
        self._queue, self._context, self._allocator = queue, queue.context, allocator
        self._dtype = item = item_dtype("Ragged", dtype)
        largest = queue.device.max_mem_alloc_size
        limit = min(ragged_layout.MOST_ITEMS, largest // item.itemsize)
        self._capacity = checked_capacity(capacity, limit, item)
        if not 0 <= (count := as_integer("rows", rows)) <= ragged_layout.MOST_ROWS:
            raise ValueError(f"rows must be from 0 to {ragged_layout.MOST_ROWS}, not {count}")
        self._layout = layout = Layout.of(count, self._capacity, item.itemsize)
        sizes = (layout.state_bytes, (layout.chunks << layout.chunk_shift) * item.itemsize)
        if max(sizes) > largest or layout.chunks >= _NO_ROW:
            raise ValueError(
                f"{count} rows with a capacity of {self._capacity} need a buffer of {max(sizes)}"
                f" bytes, and this device's largest has {largest}: use fewer of either"
            )
        self._word_bytes = math.gcd(item.itemsize, max(dtypes.WORDS))
        self._policy = look_up(RAGGED_POLICIES, queue.device)
        self._kernels = _kernels(self._call(queue).target, self._policy, self._word_bytes)
        self._events = []
        self._state, self._items = (allocate(self._context, allocator, size) for size in sizes)
        self.clear()

    def __del__(self) -> None:
        if hasattr(self, "_items") and self._allocator is not None:
            keep_until(self._events, (self._state, self._items))

    def __repr__(self) -> str:
        kind = dtypes.describe(self._dtype)
        return f"<clcoop.Ragged of {kind}, {self.rows} rows, capacity {self._capacity}>"

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def rows(self) -> int:
        return self._layout.rows

    @property
    def capacity(self) -> int:
        """How many items fit in all rows together."""
        return self._capacity

    def check(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Wait for the rows, and raise CapacityError or DeviceError if they have failed."""
        self._read(self._prepare(queue, wait_for), 0)

    def arrays(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> tuple[cla.Array, cla.Array]:
        """Check the rows, and return them as two new device arrays, `offsets` and `values`.

        Row `r` is ``values[offsets[r]:offsets[r + 1]]``, as in a CSR matrix. Offsets are int64.
        `values` holds memory for the whole capacity.
        """
        return self._read(self._prepare(queue, wait_for), self._capacity)

    def get(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> tuple[npt.NDArray[np.int64], npt.NDArray[Any]]:
        """The same as `arrays`, in NumPy."""
        offsets, values = self.arrays(queue=queue, wait_for=wait_for)
        return offsets.get(), values.get()

    def clear(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Empty every row and forget any failure, without waiting."""
        queue = self._prepare(queue, wait_for)
        with ENQUEUE_LOCK:
            self._zero(queue, self._state, 0, self._layout.owners_offset + 4 * self.rows)
            self._next_token = 1
            self._abandoned = False

    # ---- Launches

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        work_items = launch.ndrange.work_items
        if work_items > _LAST_TOKEN:
            raise ValueError(f"a launch on a Ragged may have {_LAST_TOKEN} work-items at most")
        if self not in launch.written:  # it may be given twice
            if self._next_token + work_items - 1 > _LAST_TOKEN:
                self._zero(launch.queue, self._state, self._layout.owners_offset, 4 * self.rows)
                self._next_token = 1
            self._shape = _SHAPE.pack(*self._layout, self._next_token, _NO_ROW)
            self._next_token += work_items
        if launch.witness is None:
            launch.witness = self._state
        return self._items, self._state, self._shape

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        """Learn from the launch's witness, if that was another, whether its input had failed."""
        if launch.witness is self._state:
            return after
        inherit = self._kernels["coop__ragged_finish"].kernel
        return inherit(launch.queue, (1,), (1,), self._state, launch.witness, wait_for=[after])

    def _abandon(self) -> None:
        self._abandoned = True

    # ---- Reading

    def _call(self, queue: cl.CommandQueue) -> Call:
        return Call(queue, self._allocator, None, None)

    def _read(self, queue: cl.CommandQueue, room: int) -> tuple[cla.Array, cla.Array]:
        """The offsets, and the values if they fit in `room`. It waits once, at the end."""
        if self._abandoned:
            raise DeviceError(f"a launch on this Ragged was interrupted. {ragged_layout.RECOVERY}")
        place: dict[str, Any] = {"data": self._state, "offset": ragged_layout.LENGTHS_OFFSET}
        lengths = cla.Array(queue, self.rows + 1, np.uint32, events=self._events, **place)
        call, record = self._call(queue), np.empty(len(Status._fields), np.uint64)
        values, copy = call.result_memory(room * self._dtype.itemsize), call.scratch(record.nbytes)
        with ENQUEUE_LOCK:
            offsets = scan(lengths, exclusive=True, dtype=np.int64, allocator=self._allocator)
            self._gather(call, room, offsets, values, copy)
        # A blocking read is 0.15 ms quicker on NVIDIA. It needs no lock, since the copy is private.
        cl.enqueue_copy(queue, record, copy, wait_for=offsets.events)
        status = Status(*record.tolist())
        if status.total >= IS_OPEN and not status.faults:  # a row may have been left open
            open_rows = select(
                lengths, "x == open", args={"open": np.uint32(IS_OPEN)}, indices=True
            )
            status = status.with_open_rows(open_rows.get())
        if error := status.error(self.rows, self._capacity):
            raise error
        return offsets, call.result_array(values, (min(status.total, room),), self._dtype, None)

    def _gather(
        self, call: Call, room: int, offsets: cla.Array, values: Memory, status: Memory
    ) -> None:
        policy, layout = self._policy, self._layout
        chunks = layout.chunks if room else 1
        groups = -(-chunks * policy.team // (policy.span * policy.group_size))
        shape = _SHAPE.pack(*layout, 0, _NO_ROW)
        counts = (chunks, self._dtype.itemsize // self._word_bytes, room)
        args = (self._items, self._state, shape, *counts, offsets.base_data, values, status)
        call.follow(self)
        call.operand("offsets", offsets)
        with call:
            call.launch(self._kernels["gather"], groups, policy.group_size, *args)
