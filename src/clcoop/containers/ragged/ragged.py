"""The host side of ``ragged.h``. Its own kernels are in ragged.cl."""

import math
import struct
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.scan.scan import scan
from clcoop.algorithms.select.select import select
from clcoop.containers.ragged import layout as ragged_layout
from clcoop.containers.ragged.layout import IS_OPEN, RaggedLayout, Status
from clcoop.dispatch import programs
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import Operand, Value, dense_array
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.workspace import workspace_of
from clcoop.errors import DeviceError
from clcoop.runtime import dtypes
from clcoop.runtime.device.target import target_of
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.finish import finish_kernel
from clcoop.structures.items import as_integer, checked_capacity, item_dtype
from clcoop.structures.storage import Storage
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import RAGGED_POLICIES

_SHAPE = struct.Struct("=5I12x")
_LAST_TOKEN = 2**32 - 2
_NO_ROW = 2**32 - 1
_LABELS = ("the lengths", "the offsets", "the items")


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
        super().__init__(queue, allocator)
        self._dtype = item = item_dtype("Ragged", dtype)
        largest = queue.device.max_mem_alloc_size
        limit = min(ragged_layout.MOST_ITEMS, largest // item.itemsize)
        self._capacity = checked_capacity(capacity, limit, item)
        if not 0 <= (count := as_integer("rows", rows)) <= ragged_layout.MOST_ROWS:
            raise ValueError(f"rows must be from 0 to {ragged_layout.MOST_ROWS}, not {count}")
        self._layout = layout = RaggedLayout.of(count, self._capacity, item.itemsize)
        sizes = (layout.state_bytes, (layout.chunks << layout.chunk_shift) * item.itemsize)
        if max(sizes) > largest or layout.chunks >= _NO_ROW:
            raise ValueError(
                f"{count} rows with a capacity of {self._capacity} need a buffer of {max(sizes)}"
                f" bytes, and this device's largest has {largest}: use fewer of either"
            )
        self._finisher = finish_kernel(target_of(queue), "ragged")
        self._state, self._items = map(self._allocate, sizes)
        self.clear()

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
            commands.zero(
                queue, self._events, self._state, 0, self._layout.owners_offset + 4 * self.rows
            )
            self._next_token = 1
            self._abandoned = False

    # ---- Launches

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        work_items = launch.ndrange.work_items
        if work_items > _LAST_TOKEN:
            raise ValueError(f"a launch on a Ragged may have {_LAST_TOKEN} work-items at most")
        if self not in launch.written:  # it may be given twice
            if self._next_token + work_items - 1 > _LAST_TOKEN:
                commands.zero(
                    launch.queue,
                    self._events,
                    self._state,
                    self._layout.owners_offset,
                    4 * self.rows,
                )
                self._next_token = 1
            self._shape = _SHAPE.pack(*self._layout, self._next_token, _NO_ROW)
            self._next_token += work_items
        if launch.errors is None:
            launch.errors = self._state
        return self._items, self._state, self._shape

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        """Take over the launch's errors, if another structure has kept them."""
        if launch.errors is self._state:
            return after
        return self._finisher.follow(launch, after, (1,), (1,), [self._state, launch.errors])

    def _abandon(self) -> None:
        self._abandoned = True

    # ---- Reading

    def _read(self, queue: cl.CommandQueue, room: int) -> tuple[cla.Array, cla.Array]:
        """The offsets, and the values if they fit in `room`. It waits once, at the end."""
        if self._abandoned:
            raise DeviceError(f"a launch on this Ragged was interrupted. {ragged_layout.RECOVERY}")
        place: dict[str, Any] = {"data": self._state, "offset": ragged_layout.LENGTHS_OFFSET}
        lengths = cla.Array(queue, self.rows + 1, np.uint32, events=self._events, **place)
        with ENQUEUE_LOCK:
            offsets = scan(lengths, exclusive=True, dtype=np.int64, allocator=self._allocator)
            options, args = (self._layout, self._dtype, room), (lengths, offsets, self._items)
            values, copy = call(_plan_gather, options, _LABELS, args, queue, self._allocator, None)
        # A blocking read is 0.15 ms quicker on NVIDIA. It needs no lock, since the copy is private.
        record = np.empty(copy.shape, copy.dtype)
        cl.enqueue_copy(queue, record, copy.base_data, wait_for=copy.events)
        status = Status(*record.tolist())
        if status.total >= IS_OPEN and not status.faults:  # a row may have been left open
            open_rows = select(
                lengths, "x == open", args={"open": np.uint32(IS_OPEN)}, indices=True
            )
            status = status.with_open_rows(open_rows.get())
        if error := status.error(self.rows, self._capacity):
            raise error
        shape, memory = (min(status.total, room),), values.base_data
        return offsets, dense_array(
            workspace_of(queue), shape, self._dtype, memory, self._allocator
        )


def _plan_gather(
    plan: Plan,
    layout: RaggedLayout,
    dtype: dtypes.DType,
    room: int,
    lengths: Operand,
    offsets: Operand,
    items: Value,
) -> tuple[Operand, Operand]:
    """The values, and a copy of the status. The `lengths` lie in the state."""
    policy = look_up(RAGGED_POLICIES, plan.target.device)
    word_bytes = math.gcd(dtype.itemsize, max(dtypes.WORDS))
    settings = {"TEAM": policy.team, "DEPTH": policy.depth, "SPAN": policy.span}
    macros = programs.as_macros({"WORD": dtypes.WORDS[word_bytes], **settings})
    kernels = programs.compile_source(
        plan.target, macros + programs.kernel_file("ragged.cl")
    ).kernels

    values = plan.new_array((room,), dtype)
    status = plan.new_array((len(Status._fields),), np.dtype(np.uint64))
    chunks = layout.chunks if room else 1
    groups = -(-chunks * policy.team // (policy.span * policy.group_size))
    shape, counts = _SHAPE.pack(*layout, 0, _NO_ROW), (chunks, dtype.itemsize // word_bytes, room)
    args = (items, lengths.memory, shape, *counts, offsets.memory, values.memory, status.memory)
    plan.launch(kernels["gather"], groups, policy.group_size, *args)
    return values, status
