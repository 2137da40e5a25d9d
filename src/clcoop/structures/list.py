"""The host side of ``list.h``."""

import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.errors import DeviceError
from clcoop.runtime import dtypes, probes
from clcoop.runtime.events import (
    ENQUEUE_LOCK,
    attach,
    check_queue,
    event_list,
    is_in_order,
    keep_until,
    waits_for,
)
from clcoop.runtime.launch import Launch, Structure
from clcoop.structures import list_state
from clcoop.structures.list_finish import Finisher, Plan
from clcoop.structures.list_state import Fault, Status
from clcoop.tuning.policies import LIST_POLICIES, look_up

Memory = Any  # a buffer, pooled or not


class Checkpoint(NamedTuple):
    """A list as it stood before one launch."""

    state: Memory
    launches: int


class List(Structure):
    """A list on the device that kernels append to, through a ``COOP_LIST(T, name)`` parameter.

    Pushes add up over launches, in no fixed order. If they exceed `capacity`, or a kernel misuses
    the list, every read raises until `clear`. It takes up to twice `capacity` items of memory,
    from `allocator` if one is given.
    """

    __module__ = "clcoop"
    _kind = "LIST"

    def __init__(
        self,
        queue: cl.CommandQueue,
        dtype: npt.DTypeLike,
        capacity: SupportsIndex,
        *,
        allocator: Callable[[int], Memory] | None = None,
    ) -> None:
        check_queue(queue)
        self._queue, self._context = queue, queue.context
        self._dtype = _item_dtype(dtype)
        path = probes.path_of(queue.device)
        self._limit = queue.device.max_mem_alloc_size // self._dtype.itemsize
        if not path.has_atomic64:
            self._limit = min(self._limit, 2**32 - 1)
        self._capacity = self._checked_capacity(capacity)
        if allocator is not None and not callable(allocator):
            raise TypeError("allocator must be callable, as a pyopencl.tools.MemoryPool is")

        policy = look_up(LIST_POLICIES, queue.device)
        self._finisher = Finisher(queue, path, policy, self._dtype.itemsize)
        self._plan: Plan | None = None
        self._events = []
        self._launches = 0
        self._allocator = allocator
        self._items = self._allocate_items(self._capacity)
        self._stripes: Memory = None  # allocated when a kernel can push

        # A finish kernel reads `_state` and writes the two others: `_spare` takes over from it,
        # and `_blank` does so if the list is cleared.
        self._state_bytes = list_state.FIXED_BYTES + policy.stripes * list_state.STRIPE_BYTES
        self._state, self._spare, self._blank = (
            cl.Buffer(self._context, cl.mem_flags.READ_WRITE, self._state_bytes) for _ in range(3)
        )
        self._blank_is_ready = False
        self.clear()

    def __del__(self) -> None:
        if hasattr(self, "_stripes"):
            self._retire((self._items, self._stripes))

    def __repr__(self) -> str:
        return f"<clcoop.List of {dtypes.describe(self._dtype)}, capacity {self._capacity}>"

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a List cannot be copied or pickled: use its get() or array().copy()")

    @property
    def queue(self) -> cl.CommandQueue:
        """Where reads and clears are enqueued unless they are given another queue."""
        return self._queue

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def capacity(self) -> int:
        """How many items fit. `collect` may raise it."""
        return self._capacity

    def __len__(self) -> int:
        """Wait for the list, raise any failure, and return the number of items."""
        return self._length(self._queue)

    def check(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Wait for the list, and raise CapacityError or DeviceError if it has failed."""
        self._length(self._prepare(queue, wait_for))

    def get(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> npt.NDArray[Any]:
        """Check the list, and copy its items to a NumPy array."""
        queue = self._prepare(queue, wait_for)
        items = np.empty(self._length(queue), self._dtype)
        if items.size:
            with ENQUEUE_LOCK:
                copy = self._enqueue(queue, cl.enqueue_copy, items, self._items, is_blocking=False)
            copy.wait()
        return items

    def array(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> cla.Array:
        """Check the list, and return its items on the device.

        The array is a view: copy it if it must outlast a `clear` or a pop.
        """
        queue = self._prepare(queue, wait_for)
        length = self._length(queue)
        return cla.Array(
            queue,
            (length,),
            self._dtype,
            allocator=self._allocator,
            data=self._items,
            events=self._events,
        )

    def clear(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Empty the list and forget any failure, without waiting."""
        queue = self._prepare(queue, wait_for)
        with ENQUEUE_LOCK:
            if self._blank_is_ready:
                self._state, self._blank = self._blank, self._state
                self._blank_is_ready = False
            else:
                self._zero_state(queue, 0)
            self._abandoned = False
            self._launches += 1

    # ---- Launches

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        plan = self._plan
        if plan is None or plan.ndrange is not launch.ndrange:
            plan = self._plan = self._finisher.plan(launch.ndrange, self._capacity)
        if self._abandoned:
            raise Status(0, Fault.ABANDONED).error(self._capacity)
        if not writable:
            return self._items, None, self._state, launch.witness or self._state, plan.shape
        if self._stripes is None:
            self._stripes = self._allocate_items(self._capacity)
        if launch.witness is None:
            launch.witness = self._state
        return self._items, self._stripes, self._state, launch.witness, plan.shape

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        plan, finisher = self._plan, self._finisher
        assert plan is not None
        event = finisher.kernel(
            launch.queue,
            plan.finish_size,
            finisher.local_size,
            *(self._items, self._stripes, self._state, launch.witness, plan.shape),
            *(self._spare, self._blank, *finisher.constants),
            wait_for=None if launch.in_order else [after],
        )
        self._state, self._spare = self._spare, self._state
        self._blank_is_ready = True
        self._launches += 1
        return event

    def _abandon(self) -> None:
        self._abandoned = True
        self._blank_is_ready = False

    # ---- Undoing a launch, for `collect`

    def _checkpoint(self) -> Checkpoint:
        return Checkpoint(self._state, self._launches)

    def _roll_back(self, queue: cl.CommandQueue, checkpoint: Checkpoint) -> None:
        """Undo the one launch since `checkpoint`. Pushes and pops leave earlier items in place."""
        with ENQUEUE_LOCK:
            if self._launches != checkpoint.launches + 1:
                raise DeviceError("another thread used this list during collect: give each its own")
            self._state, self._spare = self._spare, self._state
            self._zero_state(queue, list_state.PUBLISHED_BYTES)

    def _grow(self, queue: cl.CommandQueue, needed: int) -> None:
        """Make room for `needed` items, and at least double so that many collects copy little."""
        capacity = max(needed, min(2 * self._capacity, self._limit))
        kept_bytes = self._length(queue) * self._dtype.itemsize
        with ENQUEUE_LOCK:
            self._stripes = None
            items = self._allocate_items(capacity)
            if kept_bytes:
                self._enqueue(queue, cl.enqueue_copy, items, self._items, byte_count=kept_bytes)
                self._retire(self._items)
            self._items, self._capacity, self._plan = items, capacity, None

    # ---- Helpers

    def _checked_capacity(self, capacity: SupportsIndex) -> int:
        try:
            count = operator.index(capacity)
        except TypeError:
            raise TypeError(f"capacity must be an integer, not {type(capacity).__name__}") from None
        if not 0 <= count <= self._limit:
            raise ValueError(
                f"capacity must be from 0 to {self._limit} for {dtypes.describe(self._dtype)} on"
                f" this device, not {count}"
            )
        return count

    def _allocate_items(self, count: int) -> Memory:
        nbytes = max(count, 1) * self._dtype.itemsize  # a bad index reads item 0
        try:
            if self._allocator is None:
                return cl.Buffer(self._context, cl.mem_flags.READ_WRITE, nbytes)
            memory = self._allocator(nbytes)
        except cl.Error as error:
            raise DeviceError(
                f"no room on the device for a list of {nbytes} bytes: {error}"
            ) from error
        if not isinstance(memory, cl.MemoryObjectHolder) or memory.size < nbytes:
            raise TypeError(
                f"allocator must give a buffer of the size asked for, not {type(memory).__name__};"
                " shared virtual memory is not supported"
            )
        return memory

    def _retire(self, memory: object) -> None:
        """Let go of memory. OpenCL keeps its own buffers for pending commands, but pools do not."""
        if self._allocator is not None:
            keep_until(self._events, memory)

    def _prepare(
        self, queue: cl.CommandQueue | None, wait_for: Iterable[cl.Event] | None
    ) -> cl.CommandQueue:
        """The queue to use. From now on the list waits for `wait_for` too."""
        if queue is not None:
            check_queue(queue, self._context, "the list")
        if wait_for is not None:
            with ENQUEUE_LOCK:
                self._events += event_list(wait_for)
        return self._queue if queue is None else queue

    def _enqueue(
        self,
        queue: cl.CommandQueue,
        command: Callable[..., cl.Event],
        *args: object,
        **options: object,
    ) -> cl.Event:
        """Enqueue a command in this list's order. The caller holds ENQUEUE_LOCK."""
        waits = waits_for(queue, is_in_order(queue), [self._events])
        event = command(queue, *args, wait_for=waits, **options)
        attach(queue, event, [self._events])
        return event

    def _zero_state(self, queue: cl.CommandQueue, offset: int) -> None:
        size = self._state_bytes - offset
        self._enqueue(queue, cl.enqueue_fill_buffer, self._state, np.uint32(0), offset, size)

    def _read_status(self, queue: cl.CommandQueue) -> Status:
        record = np.empty(1, list_state.STATUS)
        with ENQUEUE_LOCK:
            if self._abandoned:
                return Status(0, Fault.ABANDONED)
            copy = self._enqueue(queue, cl.enqueue_copy, record, self._state, is_blocking=False)
        copy.wait()
        return Status.parse(record)

    def _length(self, queue: cl.CommandQueue) -> int:
        status = self._read_status(queue)
        if status.faults:
            raise status.error(self._capacity)
        return status.total


def _item_dtype(dtype: npt.DTypeLike) -> np.dtype[Any]:
    item = np.dtype(dtype)
    is_struct = item.names and item.itemsize and not item.hasobject
    if dtype is None or not (is_struct or dtypes.c_name(item)):
        raise TypeError(
            f"a List cannot hold {dtype}: use a number type, a vector from pyopencl.cltypes or a"
            " structured dtype"
        )
    return item
