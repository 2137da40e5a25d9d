"""What Arena and Heap share on the host."""

import ctypes
import itertools
import math
from collections.abc import Iterable
from typing import Any, ClassVar, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.errors import CapacityError, DeviceError, Error
from clcoop.runtime.counts import as_integer, checked_count
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK, keep_until
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.error_state import DeferredError
from clcoop.structures.items import item_dtype
from clcoop.structures.storage import Queue, Storage, Waits

BEYOND_ANY = " for more bytes than any can have. Was a size negative?"
_TAGS = 2**23 - 1
_tag_numbers = itertools.count(1)

_MISUSES = {  # by their bits' numbers
    LAYOUT.FOREIGN_REF: "a kernel used {culprit:#x} as a reference, and it is not one of this"
    " {kind}'s: a coop_ref needs all its 64 bits",
    LAYOUT.NOT_LIVE: "coop_free was given {culprit:#x}, which is not a live block: it was freed"
    " twice, or it is not what coop_malloc gave. That call did nothing",
    LAYOUT.OVERRUN: "a kernel wrote outside the block {culprit:#x}. While it is live, leaks() shows"
    " its size and who took it",
    LAYOUT.USED_AFTER_FREE: "coop_deref was given {culprit:#x}, which is not a live block: it has"
    " been freed. That call led to memory that holds no block",
    LAYOUT.DAMAGED: "a kernel has overwritten the {kind}'s bookkeeping: look for the write with a"
    " Heap's debug=True",
    LAYOUT.BAD_ALIGN: "align must be a power of two, not {signed}",
    LAYOUT.MIXED_FORMS: "one launch called both coop_arena_alloc and coop_arena_alloc_uniform, so"
    " its blocks overlap: use two arenas, or two launches",
    LAYOUT.NOT_UNIFORM: "the blocks of coop_arena_alloc_uniform may overlap: each work-item must"
    " call coop_arena_begin once, pass that cursor on by address, and ask for the same sizes as all"
    " others",
}


def _misuse(bit: int, culprit: int, kind: str) -> str:
    text = _MISUSES[bit].format(culprit=culprit, signed=ctypes.c_int64(culprit).value, kind=kind)
    is_lasting = LAYOUT.LASTING_FAULTS >> bit & 1
    return f"{text}. reset() makes the {kind} usable again" if is_lasting else text


def buffer_bytes(state_bytes: int, nbytes: int) -> int:
    return int(state_bytes + -state_bytes % LAYOUT.BLOCKS_ALIGNMENT + nbytes + LAYOUT.TRAP_BYTES)


def checked_nbytes(queue: cl.CommandQueue, nbytes: SupportsIndex, fewest: int, share: float) -> int:
    """Blocks may take a `share` of the largest buffer."""
    most = min(LAYOUT.MOST_BLOCK_BYTES, int(queue.device.max_mem_alloc_size * share) - 2**20)
    return checked_count("nbytes", nbytes, fewest, most, " on this device")


class BlockStorage(Storage):
    _failure_bytes: ClassVar[int]  # the start of the state, which is zero until something fails
    _nbytes: int
    _shape: bytes  # the kernel's first argument
    _finish_sizes: tuple[tuple[int], tuple[int]] = (1,), (1,)

    def _take_memory(self, state_bytes: int, nbytes: int, debug_pages: int = 0) -> None:
        """`nbytes` is the memory for blocks, which may be more than they can take."""
        self._state_bytes = state_bytes
        self._view_queues: set[cl.CommandQueue] = set()  # where views of it may be in use
        self._unseen: list[tuple[cl.Event, npt.NDArray[np.uint8]]] = []  # records of failures

        whole = buffer_bytes(state_bytes, nbytes)
        self._first_offset = whole - LAYOUT.TRAP_BYTES - nbytes
        tag = 1 + next(_tag_numbers) * 0x4F1BBD % _TAGS  # neighbours differ in many bits
        self._first_ref = (tag << LAYOUT.TAG_SHIFT) + self._first_offset
        first = {"first_ref": self._first_ref, "first_offset": self._first_offset}
        self._range = bytes(
            LAYOUT.block_range(**first, block_bytes=nbytes, debug_pages=debug_pages)
        )
        self._state = self._allocate(whole)
        try:
            self._reset(self._queue)
        except cl.Error as error:
            raise DeviceError(f"no room on the device for {whole} bytes: {error}") from error

    @property
    def nbytes(self) -> int:
        """The bytes for blocks: rounded down to whole pages in a heap, and up to 16 in an arena."""
        return self._nbytes

    def view(
        self,
        ref: SupportsIndex,
        shape: SupportsIndex | Iterable[SupportsIndex],
        dtype: npt.DTypeLike,
        *,
        queue: Queue = None,
        wait_for: Waits = None,
    ) -> cla.Array:
        """Wait, raise any failure, and return a block as a device array, without a copy.

        The view begins at the block's start. In a `Heap` it may cover the block's rounded size,
        or in debug mode the size that was asked for. An `Arena` does not know where a block ends,
        so there the view may run on into the next block, but must end within the used part.
        Do not use a view once its block has been freed, rewound or reset.

        Args:
            ref: The block's `coop_ref`, as an integer.
            shape: The array's shape, or its length.
            dtype: The array's dtype.
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            A `pyopencl.array.Array` that shares the block's memory.

        Raises:
            TypeError: `ref` or a length is not an integer, or OpenCL C has no such `dtype`.
            ValueError: `ref` is not a live block, a length is negative, or the view is too long.
            Error: Any failure on the device, as `check` raises it.

        Example:
            >>> program = clcoop.build(queue, '''
            ...     #include <clcoop/heap.h>
            ...     kernel void make(COOP_HEAP(heap), global coop_ref *ref) {
            ...         global int2 *pair = coop_deref(heap, *ref = coop_malloc(heap, 8));
            ...         if (pair) *pair = (int2)(3, 4);
            ...     }''')
            >>> heap, ref = clcoop.Heap(queue, 2**20), cla.empty(queue, 1, np.uint64)
            >>> event = program.make(queue, 1, None, heap, ref)
            >>> heap.view(ref.get()[0], 2, np.int32).get().tolist()
            [3, 4]
        """
        queue, item = self._prepare(queue, wait_for), item_dtype("view", dtype)
        axes = shape if isinstance(shape, Iterable) else [shape]
        lengths = tuple(as_integer("shape", length) for length in axes)
        if min(lengths, default=0) < 0:
            raise ValueError(f"shape must not be negative: {lengths}")
        handle = as_integer("ref", ref)
        self._check(queue)
        offset = handle - self._first_ref
        room = self._room_at(queue, offset) if offset >= 0 else None
        if room is None or offset % LAYOUT.GRAIN:
            name = f"{handle:#x}" if handle else "COOP_NULL"
            raise ValueError(f"{name} is not a live block of this {self._kind.name.lower()}")
        if (wanted := math.prod(lengths) * item.itemsize) > room:
            raise ValueError(
                f"a view of {wanted} bytes reaches past the block, which has {room} in use"
            )
        with ENQUEUE_LOCK:
            self._view_queues.add(queue)
        place: dict[str, Any] = {"data": self._state, "offset": self._first_offset + offset}
        return cla.Array(
            queue, lengths, item, allocator=self._allocator, events=self._events, **place
        )

    def reset(self, *, queue: Queue = None, wait_for: Waits = None) -> None:
        """Free every block and forget any failure, without waiting. An arena forgets its marks.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Example:
            >>> program = clcoop.build(queue, '''
            ...     #include <clcoop/arena.h>
            ...     kernel void take(COOP_ARENA(arena)) { coop_arena_alloc(arena, 32, 16); }''')
            >>> arena = clcoop.Arena(queue, 1024)
            >>> event = program.take(queue, 10, None, arena)
            >>> arena.reset()
            >>> arena.used
            0
        """
        self._reset(self._prepare(queue, wait_for))

    # ---- For each kind to supply

    def _room_at(self, queue: cl.CommandQueue, offset: int) -> int | None:
        """The most bytes that a live block at `offset` can have, if there is one."""
        raise NotImplementedError

    def _shortage(self, record: bytes) -> CapacityError | None:
        """`record` is the state, up to `_failure_bytes`."""
        raise NotImplementedError

    # ---- Launches

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        self._refuse_if_abandoned()
        commands.await_views(self._view_queues, self._events, launch)
        launch.errors = launch.errors or self._state
        return self._shape, self._state, self._range

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        arguments = [self._state, self._shape, launch.errors]
        return self._finisher.follow(launch, after, *self._finish_sizes, arguments)

    def _refuse_if_abandoned(self) -> None:
        if self._is_abandoned:
            raise DeviceError(
                f"a launch was interrupted before this {self._kind.name.lower()} was brought up to"
                " date, or it is still within clcoop.bind: reset() makes it usable again"
            )

    # ---- Reading and resetting

    def _reset(self, queue: cl.CommandQueue) -> None:
        with ENQUEUE_LOCK:
            for copy, _ in self._unseen:
                keep_until([copy], None)  # dropping it would block until it ends
            commands.await_views(self._view_queues, self._events)
            self._view_queues.clear()
            commands.zero(queue, self._events, self._state, 0, self._state_bytes)
            self._is_abandoned, self._lasting_faults = False, 0
            self._unseen, self._unread = [], None

    def _read(self, queue: cl.CommandQueue, c_type: Any, offset: int) -> Any:
        self._refuse_if_abandoned()
        return commands.download(queue, self._events, self._state, c_type(), offset)

    def _number_at(self, queue: cl.CommandQueue, c_type: Any, offset: int) -> int:
        return int(self._read(queue, c_type, offset).value)

    def _take_failures(self, queue: cl.CommandQueue) -> bytes:
        """Read the oldest record of failures that nobody has seen. No launch comes between a read
        and the clearing, and a read that is interrupted waits for the next call."""
        self._refuse_if_abandoned()
        record = np.empty(self._failure_bytes, np.uint8)
        with ENQUEUE_LOCK:
            copy = commands.begin_download(queue, self._events, self._state, record)
            self._unseen.append((copy, record))
            commands.zero(queue, self._events, self._state, 0, self._failure_bytes)
        copy.wait()
        with ENQUEUE_LOCK:
            while any(event is copy for event, _ in self._unseen):
                if (oldest := self._unseen.pop(0)[1]).any():
                    return oldest.tobytes()
        return bytes(self._failure_bytes)

    def _check(self, queue: cl.CommandQueue) -> None:
        self._unread = None
        record = self._take_failures(queue)
        status, kind = LAYOUT.status.from_buffer_copy(record), self._kind.name.lower()
        faults = status.faults | self._lasting_faults
        self._lasting_faults = faults & LAYOUT.LASTING_FAULTS
        shortage: Error | None = self._shortage(record)
        if (inherited := status.inherited).faults:  # the likelier cause of any shortage
            shortage = DeferredError(inherited.faults, inherited.needed).exception(kind)
        causes = [_misuse(bit, status.culprits[bit], kind) for bit in _MISUSES if faults >> bit & 1]
        if causes:
            raise DeviceError(". Also, ".join(map(str, filter(None, [*causes, shortage]))))
        if shortage:
            raise shortage
