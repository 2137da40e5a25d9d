"""The host side of ``ragged.h``. Its own kernels are in ragged.cl."""

import bisect
import ctypes
import functools
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.select.select import select
from clcoop.containers.ragged.csr import Rows, plan_arrays, plan_growth, plan_lists
from clcoop.containers.ragged.layout import LENGTHS_OFFSET, RaggedLayout
from clcoop.dispatch.call import Planner, call
from clcoop.dispatch.operands import dense_array
from clcoop.dispatch.workspace import workspace_of
from clcoop.errors import DeviceError
from clcoop.runtime import dtypes
from clcoop.runtime.counts import checked_count
from clcoop.runtime.launch import commands, kinds
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.error_state import DeferredError
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.items import Undoable, checked_capacity, item_dtype, overflow
from clcoop.structures.list.list import List
from clcoop.structures.sized_buffer import RECOVERY
from clcoop.structures.storage import Queue, Undo, Waits

_MOST_ROWS = 2**31 - 1
_LAST_TOKEN = 2**32 - 2
_LABELS = ("the lengths", "the items", "the new state", "the new items")
_WAS_FULL: int = 1 << LAYOUT.RAGGED_WAS_FULL
_MISUSES = {  # by their bits' numbers
    LAYOUT.RAGGED_BAD_ROW: "a kernel used row {row} of a Ragged with {rows} rows",
    LAYOUT.RAGGED_SHARED_ROW: "two work-items of one launch used row {row} of a Ragged, so it has"
    " no order: give each row to one work-item, or push pairs to a List",
    LAYOUT.RAGGED_OPEN_ROW: "row {row} of a Ragged was left open, and items were lost: each"
    " COOP_ROW_OPEN needs its coop_row_close, before any other use of that row",
    LAYOUT.RAGGED_CLOSED_ROW: "a kernel called coop_row_push after coop_row_close",
}


class Ragged(Undoable):
    """A ragged array, or list of lists, that a kernel fills in one pass. It is read as CSR.

    A kernel takes it as the parameter `COOP_RAGGED(T, name)`, from `<clcoop/ragged.h>`. Within a
    launch, only one work-item may push to each row. Pushes add up over launches, and each row
    keeps their order. If they exceed `capacity`, or a kernel misuses the rows, every read raises
    until `clear()`.

    Args:
        queue: The queue that its methods use by default.
        dtype: The items' dtype, as for a `List`.
        rows: The number of rows, below 2^31. It cannot change later.
        capacity: How many items fit in all rows together, however they are spread. It is below
            2^32 - 4,096. The items take one buffer, with memory for up to three times as many.
        allocator: Supplies its memory, and that of the arrays and lists that it gives.

    Raises:
        TypeError: It cannot hold `dtype`, or `rows` or `capacity` is not an integer.
        ValueError: `rows` or `capacity` is out of range, or they need too large a buffer.
        DeviceError: The device has no room for it.

    Example:
        >>> program = clcoop.build(queue, '''#include <clcoop/ragged.h>
        ...     kernel void count(COOP_RAGGED(int, out)) {
        ...         for (int r = get_global_id(0), k = 0; k < r; k++) coop_ragged_push(out, r, k);
        ...     }''')
        >>> rows = clcoop.Ragged(queue, np.int32, rows=4, capacity=10)
        >>> event = program.count(queue, 4, None, rows)
        >>> offsets, values = rows.get()
        >>> offsets.tolist(), values.tolist()
        ([0, 0, 1, 3, 6], [0, 0, 1, 0, 1, 2])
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
        self._largest_buffer = queue.device.max_mem_alloc_size
        self._most_items = min(LAYOUT.LONGEST_ROW - 1, self._largest_buffer // item.itemsize)
        self._capacity = checked_capacity(capacity, self._most_items, item)
        count = checked_count("rows", rows, 0, _MOST_ROWS)
        self._layout = self._checked_layout(count, self._capacity)
        self._shape = self._layout.shape()
        self._state, self._items = map(self._allocate, self._layout.sizes(item.itemsize))
        self.clear()

    def __repr__(self) -> str:
        kind = dtypes.describe(self._dtype)
        return f"<clcoop.Ragged of {kind}, {self.rows} rows, capacity {self._capacity}>"

    @property
    def rows(self) -> int:
        """The number of rows."""
        return self._layout.rows

    def arrays(self, *, queue: Queue = None, wait_for: Waits = None) -> tuple[cla.Array, cla.Array]:
        """Wait, and return the rows in CSR form, as two new device arrays.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            `offsets, values`, where row `r` is `values[offsets[r]:offsets[r + 1]]`. There are
            `rows + 1` offsets, of int64. Both arrays come from clcoop's pool unless the `Ragged`
            has an allocator, and `values` holds memory for the whole capacity.

        Raises:
            Error: Any failure on the device, as `check` raises it.

        Example:
            >>> program = clcoop.build(queue, '''#include <clcoop/ragged.h>
            ...     kernel void fill(COOP_RAGGED(int, out)) { coop_ragged_push(out, 1, 7); }''')
            >>> rows = clcoop.Ragged(queue, np.int32, rows=3, capacity=10)
            >>> event = program.fill(queue, 1, None, rows)
            >>> offsets, values = rows.arrays()
            >>> offsets.get().tolist(), values.get().tolist()
            ([0, 0, 1, 1], [7])
        """
        queue = self._prepare(queue, wait_for)
        offsets, values, status = self._read(queue, self._capacity)
        shape, workspace = (self._checked_total(status),), workspace_of(queue)
        return offsets, dense_array(
            workspace, shape, self._dtype, values.base_data, self._allocator
        )

    def lists(self, *, queue: Queue = None, wait_for: Waits = None) -> tuple[List, List]:
        """Return the rows in CSR form as two new `List`s, without waiting.

        If the rows have failed, so have both lists, and all that clcoop computes from them. A
        kernel that reads such lists finds every offset 0.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            `offsets, values`, with the items that `arrays` would give.

        Raises:
            DeviceError: Memory has run out.
            Error: Any failure of the rows. This is deferred until a list or a result is read.

        Example:
            >>> program = clcoop.build(queue, '''#include <clcoop/ragged.h>
            ...     kernel void fill(COOP_RAGGED(int, out)) {
            ...         for (int k = 0; k < 5; k++) coop_ragged_push(out, k % 2, k);
            ...     }''')
            >>> rows = clcoop.Ragged(queue, np.int32, rows=2, capacity=10)
            >>> event = program.fill(queue, 1, None, rows)
            >>> offsets, values = rows.lists()
            >>> clcoop.reduce(values, segments=offsets).get().tolist()  # 0 + 2 + 4, and 1 + 3
            [6, 4]
        """
        offsets, values = self._call(plan_lists, self._prepare(queue, wait_for), ())
        return offsets, values

    def get(
        self, *, queue: Queue = None, wait_for: Waits = None
    ) -> tuple[npt.NDArray[np.int64], npt.NDArray[Any]]:
        """Wait, and copy the rows to the host in CSR form.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            `offsets, values` as NumPy arrays, with the items that `arrays` would give.

        Raises:
            Error: Any failure on the device, as `check` raises it.

        Example:
            >>> program = clcoop.build(queue, '''#include <clcoop/ragged.h>
            ...     kernel void fill(COOP_RAGGED(int, out)) { coop_ragged_push(out, 1, 7); }''')
            >>> rows = clcoop.Ragged(queue, np.int32, rows=3, capacity=10)
            >>> event = program.fill(queue, 1, None, rows)
            >>> rows.get()
            (array([0, 0, 1, 1]), array([7], dtype=int32))
        """
        offsets, values = self.arrays(queue=queue, wait_for=wait_for)
        return offsets.get(), values.get()

    def _check(self, queue: cl.CommandQueue) -> None:
        self._checked_total(self._read(queue, 0)[-1])

    def _reset(self, queue: cl.CommandQueue) -> None:
        commands.zero(queue, self._events, self._state, 0, self._layout.zeroed_bytes)
        self._next_token, self._is_abandoned = 1, False

    # ---- Launches

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        self._refuse_if_abandoned()
        work_items = launch.ndrange.work_items
        if work_items > _LAST_TOKEN:
            raise ValueError(f"a launch on a Ragged may have {_LAST_TOKEN} work-items at most")
        if self not in launch.written:  # it may be given twice
            if self._next_token + work_items - 1 > _LAST_TOKEN:
                self._forget_owners(launch.queue)
            self._shape.first_token = self._next_token
            self._next_token += work_items
        launch.errors = launch.errors or self._state
        return self._items, self._state, bytes(self._shape)

    def _forget_owners(self, queue: cl.CommandQueue) -> None:
        commands.zero(queue, self._events, self._state, self._layout.owners_offset, 4 * self.rows)
        self._next_token = 1

    def _refuse_if_abandoned(self) -> None:
        if self._is_abandoned:
            cause = "a launch on this Ragged was interrupted, or it is still within clcoop.bind"
            raise DeviceError(f"{cause}.{RECOVERY}")

    # ---- Growing

    def _fits(self, layout: RaggedLayout) -> bool:
        sizes = layout.sizes(self._dtype.itemsize)
        return bool(max(sizes) <= self._largest_buffer and layout.chunks < LAYOUT.NO_CHUNK)

    def _checked_layout(self, rows: int, capacity: int) -> RaggedLayout:
        layout = RaggedLayout.of(rows, capacity, self._dtype.itemsize)
        if not self._fits(layout):
            raise ValueError(
                f"{rows} rows with a capacity of {capacity} need a buffer of"
                f" {max(layout.sizes(self._dtype.itemsize))} bytes, and this device's largest has"
                f" {self._largest_buffer}: use fewer of either"
            )
        return layout

    @functools.cached_property
    def _limit(self) -> int:  # type: ignore[override]
        def is_too_large(capacity: int) -> bool:
            return not self._fits(RaggedLayout.of(self.rows, capacity, self._dtype.itemsize))

        capacities = range(self._most_items + 1)
        return bisect.bisect(capacities, False, self._capacity, key=is_too_large) - 1

    def _grow(self, queue: cl.CommandQueue, capacity: int) -> None:
        """The rows go by way of CSR into new memory, with chunks that suit the new capacity."""
        layout = self._checked_layout(self.rows, capacity)
        with ENQUEUE_LOCK:
            if capacity <= self._capacity:  # another thread was quicker
                return
            try:
                state, items = map(self._allocate, layout.sizes(self._dtype.itemsize))
                commands.zero(queue, self._events, state, 0, layout.zeroed_bytes)
                self._call(plan_growth, queue, (layout,), state, items)
                grown = state, items, layout, layout.shape(), capacity
                self._state, self._items, self._layout, self._shape, self._capacity = grown
            except cl.Error as error:  # a buffer may take its memory only at its first use
                message = f"no room on the device for a Ragged of {capacity} items: {error}"
                raise DeviceError(message) from error
            finally:
                self._keep_only(self._state, self._items)

    def _needed(self, queue: cl.CommandQueue) -> int:
        return self._total(self._read(queue, 0)[-1])

    def _checkpoint(self, queue: cl.CommandQueue, may_change_items: bool) -> Undo:
        """Pushes leave earlier items in place, so the state is all that there is to restore."""
        restore_state = self._back_up(queue, (self._state, self._layout.state_bytes))

        def undo() -> None:
            restore_state()
            self._forget_owners(queue)  # since the launch may have started the tokens over

        return undo

    # ---- Reading

    def _lengths(self, queue: cl.CommandQueue) -> cla.Array:
        """A view of the state, through which a call follows the launches on the rows."""
        place: dict[str, Any] = {"data": self._state, "offset": LENGTHS_OFFSET}
        return cla.Array(queue, self.rows + 1, np.uint32, events=self._events, **place)

    def _call(
        self, planner: Planner, queue: cl.CommandQueue, options: tuple[Any, ...], *more: object
    ) -> Any:
        """For a planner of csr.py."""
        with ENQUEUE_LOCK:
            self._refuse_if_abandoned()
            options = Rows(self._layout, self._dtype, self._capacity), *options
            args = self._lengths(queue), self._items, *more
            return call(planner, options, _LABELS[: len(args)], args, queue, self._allocator, None)

    def _read(self, queue: cl.CommandQueue, room: int) -> tuple[cla.Array, cla.Array, Any]:
        """The offsets, the values if they fit in `room`, and the coop__status. It waits once."""
        self._unread = None
        offsets, values, copy = self._call(plan_arrays, queue, (room,))
        # A blocking read is 0.15 ms quicker on NVIDIA. It needs no lock, since the copy is private.
        status = LAYOUT.status()
        cl.enqueue_copy(queue, status, copy.base_data, wait_for=copy.events)
        if status.length.total >= LAYOUT.IS_OPEN and not status.faults & ~_WAS_FULL:
            lengths, named = self._lengths(queue), {"open": np.uint32(LAYOUT.IS_OPEN)}
            if (open_rows := select(lengths, "x == open", args=named, indices=True).get()).size:
                status.faults = 1 << LAYOUT.RAGGED_OPEN_ROW
                status.culprits[LAYOUT.RAGGED_OPEN_ROW] = open_rows[0]
        return offsets, values, status

    def _total(self, status: Any) -> int:
        """Of the pushes. It raises the likeliest first cause of any failure but an overflow."""
        for bit, text in _MISUSES.items():
            if status.faults >> bit & 1:
                row = ctypes.c_int64(status.culprits[bit]).value
                raise DeviceError(f"{text.format(row=row, rows=self.rows)}.{RECOVERY}")
        if status.inherited.faults:
            cause = DeferredError(status.inherited.faults, status.inherited.needed)
            raise cause.exception("Ragged", RECOVERY)
        return int(status.length.total)

    def _checked_total(self, status: Any) -> int:
        total = self._total(status)
        if total > self._capacity or status.faults & _WAS_FULL:
            raise overflow("Ragged", total, self._capacity, RECOVERY)
        return total
