"""The host side of ``ragged.h``. Its own kernels are in ragged.cl."""

import ctypes
import math
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.scan.scan import scan
from clcoop.algorithms.select.select import select
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import Operand, Value, dense_array
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.programs import build_entry
from clcoop.dispatch.workspace import workspace_of
from clcoop.errors import CapacityError, DeviceError
from clcoop.runtime import dtypes
from clcoop.runtime.counts import checked_count
from clcoop.runtime.launch import commands, kinds
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.error_state import DeferredError
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.items import Container, checked_capacity, item_dtype
from clcoop.structures.storage import Queue, Waits
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import RAGGED_POLICIES

_LENGTHS_OFFSET = ctypes.sizeof(LAYOUT.ragged_state)
_STRIPES: int = LAYOUT.RAGGED_STRIPES
_SHORTEST_CHUNK_BYTES, _LONGEST_CHUNK_BYTES = 16, 1024
_MOST_ROWS = 2**31 - 1
_LAST_TOKEN = 2**32 - 2
_LABELS = ("the lengths", "the offsets", "the items")
_RECOVERY = "clear() makes it usable again."
_MISUSES = {  # by their bits' numbers
    LAYOUT.RAGGED_BAD_ROW: "a kernel used row {row} of a Ragged with {rows} rows",
    LAYOUT.RAGGED_SHARED_ROW: "two work-items of one launch used row {row} of a Ragged, so it has"
    " no order: give each row to one work-item, or push pairs to a List",
    LAYOUT.RAGGED_OPEN_ROW: "row {row} of a Ragged was left open, and items were lost: each"
    " COOP_ROW_OPEN needs its coop_row_close, before any other use of that row",
    LAYOUT.RAGGED_CLOSED_ROW: "a kernel called coop_row_push after coop_row_close",
}


class RaggedLayout(NamedTuple):
    """A Ragged's chunks. Its state is in ``private/ragged/layout.h``."""

    rows: int
    chunk_shift: int
    stripe_chunks: int

    @classmethod
    def of(cls, rows: int, capacity: int, item_bytes: int) -> "RaggedLayout":
        """The rows' own chunks hold under twice the capacity, unless they would be tiny."""
        shortest = max(_SHORTEST_CHUNK_BYTES // item_bytes, 2)
        items = max(
            shortest, min(2 * (capacity // max(rows, 1)) - 1, _LONGEST_CHUNK_BYTES // item_bytes)
        )
        shift = items.bit_length() - 1
        return cls(rows, shift, (capacity >> shift) // _STRIPES + 1)

    @property
    def chunks(self) -> int:
        return self.rows + _STRIPES * self.stripe_chunks

    @property
    def owners_offset(self) -> int:
        return _LENGTHS_OFFSET + 4 * (self.rows + 1)

    @property
    def state_bytes(self) -> int:
        return self.owners_offset + 8 * self.chunks  # two words for a row, and for an extra chunk


class Ragged(Container):
    """A growing list for each of `rows` rows, through a ``COOP_RAGGED(T, name)`` parameter.

    Pushes add up over launches, in order. The rows may have any lengths that together stay within
    `capacity`. If they do not, or a kernel misuses them, every read raises until `clear`.
    """

    _kind = kinds.RAGGED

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
        limit = min(LAYOUT.LONGEST_ROW - 1, largest // item.itemsize)
        self._capacity = checked_capacity(capacity, limit, item)
        count = checked_count("rows", rows, 0, _MOST_ROWS)
        self._layout = layout = RaggedLayout.of(count, self._capacity, item.itemsize)
        sizes = (layout.state_bytes, (layout.chunks << layout.chunk_shift) * item.itemsize)
        if max(sizes) > largest or layout.chunks >= LAYOUT.NO_CHUNK:
            raise ValueError(
                f"{count} rows with a capacity of {self._capacity} need a buffer of {max(sizes)}"
                f" bytes, and this device's largest has {largest}: use fewer of either"
            )
        self._shape = LAYOUT.ragged_shape(**layout._asdict(), own_row=LAYOUT.NO_CHUNK)
        self._state, self._items = map(self._allocate, sizes)
        self.clear()

    def __repr__(self) -> str:
        kind = dtypes.describe(self._dtype)
        return f"<clcoop.Ragged of {kind}, {self.rows} rows, capacity {self._capacity}>"

    @property
    def rows(self) -> int:
        return self._layout.rows

    def arrays(self, *, queue: Queue = None, wait_for: Waits = None) -> tuple[cla.Array, cla.Array]:
        """Check the rows, and return them as two new device arrays, `offsets` and `values`.

        Row `r` is ``values[offsets[r]:offsets[r + 1]]``, as in a CSR matrix. Offsets are int64.
        `values` holds memory for the whole capacity.
        """
        return self._read(self._prepare(queue, wait_for), self._capacity)

    def get(
        self, *, queue: Queue = None, wait_for: Waits = None
    ) -> tuple[npt.NDArray[np.int64], npt.NDArray[Any]]:
        """The same as `arrays`, in NumPy."""
        offsets, values = self.arrays(queue=queue, wait_for=wait_for)
        return offsets.get(), values.get()

    def _check(self, queue: cl.CommandQueue) -> None:
        self._read(queue, 0)

    def _reset(self, queue: cl.CommandQueue) -> None:
        nbytes = self._layout.owners_offset + 4 * self.rows
        commands.zero(queue, self._events, self._state, 0, nbytes)
        self._next_token, self._is_abandoned = 1, False

    # ---- Launches

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        self._refuse_if_abandoned()
        work_items = launch.ndrange.work_items
        if work_items > _LAST_TOKEN:
            raise ValueError(f"a launch on a Ragged may have {_LAST_TOKEN} work-items at most")
        if self not in launch.written:  # it may be given twice
            if self._next_token + work_items - 1 > _LAST_TOKEN:
                owners = self._layout.owners_offset, 4 * self.rows
                commands.zero(launch.queue, self._events, self._state, *owners)
                self._next_token = 1
            self._shape.first_token = self._next_token
            self._next_token += work_items
        launch.errors = launch.errors or self._state
        return self._items, self._state, bytes(self._shape)

    def _refuse_if_abandoned(self) -> None:
        if self._is_abandoned:
            cause = "a launch on this Ragged was interrupted, or it is still within clcoop.bind"
            raise DeviceError(f"{cause}. {_RECOVERY}")

    # ---- Reading

    def _read(self, queue: cl.CommandQueue, room: int) -> tuple[cla.Array, cla.Array]:
        """The offsets, and the values if they fit in `room`. It waits once, at the end."""
        self._refuse_if_abandoned()
        place: dict[str, Any] = {"data": self._state, "offset": _LENGTHS_OFFSET}
        lengths = cla.Array(queue, self.rows + 1, np.uint32, events=self._events, **place)
        with ENQUEUE_LOCK:
            offsets = scan(lengths, exclusive=True, dtype=np.int64, allocator=self._allocator)
            options, args = (self._layout, self._dtype, room), (lengths, offsets, self._items)
            values, copy = call(_plan_gather, options, _LABELS, args, queue, self._allocator, None)
        # A blocking read is 0.15 ms quicker on NVIDIA. It needs no lock, since the copy is private.
        status = LAYOUT.status()
        cl.enqueue_copy(queue, status, copy.base_data, wait_for=copy.events)
        total = status.length.total
        if total >= LAYOUT.IS_OPEN and not status.faults:  # a row may have been left open
            named = {"open": np.uint32(LAYOUT.IS_OPEN)}
            if (open_rows := select(lengths, "x == open", args=named, indices=True).get()).size:
                status.faults = 1 << LAYOUT.RAGGED_OPEN_ROW
                status.culprits[LAYOUT.RAGGED_OPEN_ROW] = open_rows[0]
        self._raise_any_failure(status)
        memory, workspace = values.base_data, workspace_of(queue)
        shape = (min(total, room),)
        return offsets, dense_array(workspace, shape, self._dtype, memory, self._allocator)

    def _raise_any_failure(self, status: Any) -> None:
        """For the likeliest first cause."""
        for bit, text in _MISUSES.items():
            if status.faults >> bit & 1:
                row = ctypes.c_int64(status.culprits[bit]).value
                raise DeviceError(f"{text.format(row=row, rows=self.rows)}. {_RECOVERY}")
        if status.inherited.faults:
            cause = DeferredError(status.inherited.faults, status.inherited.needed)
            raise cause.exception("Ragged", f" {_RECOVERY}")
        if (total := status.length.total) > self._capacity:
            raise CapacityError(
                f"{total} items were pushed to a Ragged of capacity {self._capacity}. Give it a"
                f" capacity of {total}. {_RECOVERY}",
                total,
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
    settings = {"CLUSTER": policy.team, "DEPTH": policy.depth, "SPAN": policy.span}
    entry = Path(__file__).with_suffix(".cl")
    kernels = build_entry(plan.target, entry, {"WORD": dtypes.WORDS[word_bytes], **settings})

    values = plan.new_array((room,), dtype)
    status = plan.new_array((ctypes.sizeof(LAYOUT.status),), np.dtype(np.uint8))
    chunks = layout.chunks if room else 1
    groups = -(-chunks * policy.team // (policy.span * policy.group_size))
    shape = bytes(LAYOUT.ragged_shape(**layout._asdict()))
    counts = (chunks, dtype.itemsize // word_bytes, room)
    args = (items, lengths.memory, shape, *counts, offsets.memory, values.memory, status.memory)
    plan.launch(kernels["gather"], groups, policy.group_size, *args)
    return values, status
