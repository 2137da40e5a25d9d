"""What Arena and Heap share on the host."""

import itertools
import math
import struct
from collections.abc import Iterable
from typing import Any, ClassVar, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.errors import CapacityError, DeviceError, Error
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK, keep_until
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.error_state import DeferredError
from clcoop.structures.blocks import state as block_faults
from clcoop.structures.items import as_integer, item_dtype
from clcoop.structures.storage import Storage

GRAIN = 16
MOST_BYTES = 2**35 - GRAIN  # so that 31 bits count the grains
BEYOND_ANY = " for more bytes than any can have. Was a size negative?"
_ALIGNMENT = 4096  # of the first block within the buffer
_TRAP_BYTES = 4096
_TAG_SHIFT, _TAGS = 40, 2**23 - 1
_tag_numbers = itertools.count(1)


def buffer_bytes(state_bytes: int, nbytes: int) -> int:
    return -(-state_bytes // _ALIGNMENT) * _ALIGNMENT + nbytes + _TRAP_BYTES


def checked_nbytes(queue: cl.CommandQueue, nbytes: SupportsIndex, fewest: int, share: float) -> int:
    """Blocks may take a `share` of the largest buffer."""
    size = as_integer("nbytes", nbytes)
    most = min(MOST_BYTES, int(queue.device.max_mem_alloc_size * share) - 2**20)
    if not fewest <= size <= most:
        raise ValueError(f"nbytes must be from {fewest} to {most} on this device, not {size}")
    return size


class BlockStorage(Storage):
    _dtype = None
    _failure_bytes: ClassVar[int]  # the start of the state, which is zero until something fails
    _shape: object  # the kernel's first argument

    def _take_memory(self, state_bytes: int, nbytes: int) -> None:
        self._nbytes, self._state_bytes = nbytes, state_bytes
        self._view_queues: set[cl.CommandQueue] = set()  # where views of it may be in use
        self._unseen: list[tuple[cl.Event, npt.NDArray[np.uint8]]] = []  # records of failures

        whole = buffer_bytes(state_bytes, nbytes)
        self._first_offset = whole - _TRAP_BYTES - nbytes
        tag = 1 + next(_tag_numbers) * 0x4F1BBD % _TAGS  # neighbours differ in many bits
        self._first_ref = (tag << _TAG_SHIFT) + self._first_offset
        self._range = struct.pack("=4Q", self._first_ref, self._first_offset, nbytes, 0)
        self._memory = self._allocate(whole)
        try:
            self._reset(self._queue)
        except cl.Error as error:
            raise DeviceError(f"no room on the device for {whole} bytes: {error}") from error

    @property
    def nbytes(self) -> int:
        """How many bytes the blocks can take together."""
        return self._nbytes

    def check(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Wait, and raise what has gone wrong since the last check: CapacityError if an allocation
        gave COOP_NULL for lack of room, and DeviceError for misuse. Live blocks stay as they are.
        """
        self._check(self._prepare(queue, wait_for))

    def view(
        self,
        ref: SupportsIndex,
        shape: SupportsIndex | Iterable[SupportsIndex],
        dtype: npt.DTypeLike,
        *,
        queue: cl.CommandQueue | None = None,
        wait_for: Iterable[cl.Event] | None = None,
    ) -> cla.Array:
        """Check for failures, and return the start of a block as an Array, without a copy.

        The array must not be used once the block has been given back.
        """
        queue, item = self._prepare(queue, wait_for), item_dtype("view", dtype)
        axes = shape if isinstance(shape, Iterable) else [shape]
        lengths = tuple(as_integer("shape", length) for length in axes)
        if min(lengths, default=0) < 0:
            raise ValueError(f"shape must not be negative: {lengths}")
        handle = as_integer("ref", ref)
        self._check(queue)
        offset = handle - self._first_ref
        room = self._room_at(queue, offset) if 0 <= offset <= self._nbytes else None
        if room is None or offset % GRAIN:
            name = f"{handle:#x}" if handle else "COOP_NULL"
            raise ValueError(f"{name} is not a live block of this {self._kind.lower()}")
        if (wanted := math.prod(lengths) * item.itemsize) > room:
            raise ValueError(
                f"a view of {wanted} bytes reaches past the block, which has {room} in use"
            )
        with ENQUEUE_LOCK:
            self._view_queues.add(queue)
        place: dict[str, Any] = {"data": self._memory, "offset": self._first_offset + offset}
        return cla.Array(
            queue, lengths, item, allocator=self._allocator, events=self._events, **place
        )

    def reset(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> None:
        """Give back every block and forget any failure, without waiting."""
        self._reset(self._prepare(queue, wait_for))

    # ---- For each kind to supply

    def _room_at(self, queue: cl.CommandQueue, offset: int) -> int | None:
        """The most bytes that a live block at `offset` can have, if there is one."""
        raise NotImplementedError

    def _shortage(self, record: bytes) -> CapacityError | None:
        """`record` is the state, from the end of the status up to `_failure_bytes`."""
        raise NotImplementedError

    # ---- Launches

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        self._refuse_if_abandoned()
        if self._view_queues:
            implied = launch.queue if launch.in_order else None
            commands.await_views(self._view_queues, self._events, implied)
        if launch.errors is None:
            launch.errors = self._memory
        return self._shape, self._memory, self._range

    def _abandon(self) -> None:
        self._abandoned = True

    def _refuse_if_abandoned(self) -> None:
        if self._abandoned:
            raise DeviceError(
                f"a launch was interrupted before this {self._kind.lower()} was brought up to date:"
                " reset() makes it usable again"
            )

    # ---- Reading and resetting

    def _reset(self, queue: cl.CommandQueue) -> None:
        with ENQUEUE_LOCK:
            for copy, _ in self._unseen:
                keep_until([copy], None)  # dropping it would block until it ends
            commands.await_views(self._view_queues, self._events)
            self._view_queues.clear()
            commands.zero(queue, self._events, self._memory, 0, self._state_bytes)
            self._abandoned, self._lasting_faults = False, 0
            self._unseen = []

    def _read(self, queue: cl.CommandQueue, offset: int, size: int) -> bytes:
        self._refuse_if_abandoned()
        return commands.download(
            queue, self._events, self._memory, np.empty(size, np.uint8), offset
        ).tobytes()

    def _take_failures(self, queue: cl.CommandQueue) -> bytes:
        """Read the oldest record of failures that nobody has seen. No launch comes between a read
        and the clearing, and a read that is interrupted waits for the next call."""
        self._refuse_if_abandoned()
        record = np.empty(self._failure_bytes, np.uint8)
        with ENQUEUE_LOCK:
            copy = commands.begin_download(queue, self._events, self._memory, record)
            self._unseen.append((copy, record))
            commands.zero(queue, self._events, self._memory, 0, self._failure_bytes)
        copy.wait()
        with ENQUEUE_LOCK:
            while any(event is copy for event, _ in self._unseen):
                if (oldest := self._unseen.pop(0)[1]).any():
                    return oldest.tobytes()
        return bytes(self._failure_bytes)

    def _check(self, queue: cl.CommandQueue) -> None:
        record = self._take_failures(queue)
        faults, *culprits, inherited, needed = block_faults.STATUS.unpack_from(record)
        faults |= self._lasting_faults
        self._lasting_faults = faults & block_faults.LASTING
        shortage: Error | None = self._shortage(record[block_faults.STATUS.size :])
        if inherited:  # the likelier cause of any shortage
            shortage = DeferredError(inherited, needed).exception(self._kind.lower())
        if causes := block_faults.describe(faults, culprits, self._kind.lower()):
            raise DeviceError(". Also, ".join(map(str, filter(None, [*causes, shortage]))))
        if shortage:
            raise shortage
