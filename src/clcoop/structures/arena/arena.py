"""The host side of ``arena.h``."""

import struct
from collections.abc import Iterable
from typing import SupportsIndex

import pyopencl as cl

from clcoop.errors import CapacityError
from clcoop.runtime.device.target import target_of
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Allocator, Memory, allocate
from clcoop.structures.blocks.storage import (
    BEYOND_ANY,
    GRAIN,
    MOST_BYTES,
    BlockStorage,
    checked_nbytes,
)
from clcoop.structures.finish import finish_kernel

# Places in a coop__arena_state, each of one word.
_WORD = struct.Struct("=Q")
_NEEDED, _HEAD, _HIGH_WATER = 256, 264, 272
_STATE_BYTES = 768
_MARKS_IN_A_BUFFER = 512


class ArenaMark:
    """What `Arena.mark` gives, for `Arena.rewind`."""

    def __init__(self, depth: int, memory: Memory) -> None:
        self._depth = depth  # its place among the arena's marks
        self._place = memory, depth % _MARKS_IN_A_BUFFER * _WORD.size


class Arena(BlockStorage):
    """Memory that kernels take blocks from, through a ``COOP_ARENA(name)`` parameter.

    Blocks follow one another, over launches too, and each takes a multiple of 16 bytes. The host
    gives them back together, by `rewind` or `reset`.
    """

    _kind = "ARENA"
    _failure_bytes = _HEAD

    def __init__(
        self, queue: cl.CommandQueue, nbytes: SupportsIndex, *, allocator: Allocator | None = None
    ) -> None:
        super().__init__(queue, allocator)
        grains = -(-checked_nbytes(queue, nbytes, 0, 1) // GRAIN)
        self._shape = struct.pack("=I", grains)
        self._marks: list[ArenaMark] = []  # those that still hold, oldest first
        self._mark_buffers: list[Memory] = []
        self._finisher = finish_kernel(target_of(queue), "arena")
        self._take_memory(_STATE_BYTES, grains * GRAIN)

    def __repr__(self) -> str:
        return f"<clcoop.Arena of {self._nbytes} bytes>"

    @property
    def used(self) -> int:
        """Wait, and return the bytes that blocks take, with the gaps that align them."""
        return self._bytes_at(self._queue, _HEAD)

    @property
    def high_water(self) -> int:
        """Wait, and return the most bytes that were in use since the last reset."""
        return self._bytes_at(self._queue, _HIGH_WATER)

    def mark(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> ArenaMark:
        """Remember how much is in use after the launches so far, without waiting."""
        queue = self._prepare(queue, wait_for)
        with ENQUEUE_LOCK:
            buffers, number = self._mark_buffers, len(self._marks) // _MARKS_IN_A_BUFFER
            if number == len(buffers):
                buffers.append(allocate(self._context, None, _MARKS_IN_A_BUFFER * _WORD.size))
            mark = ArenaMark(len(self._marks), buffers[number])
            commands.copy(queue, [self._events], mark._place, (self._memory, _HEAD), _WORD.size)
            self._marks.append(mark)
        return mark

    def rewind(
        self,
        mark: ArenaMark,
        *,
        queue: cl.CommandQueue | None = None,
        wait_for: Iterable[cl.Event] | None = None,
    ) -> None:
        """Give back all blocks since `mark`, without waiting. Later marks no longer hold."""
        if not isinstance(mark, ArenaMark):
            raise TypeError(f"mark must be what mark() returned, not {type(mark).__name__}")
        queue = self._prepare(queue, wait_for)
        with ENQUEUE_LOCK:
            if self._marks[mark._depth : mark._depth + 1] != [mark]:
                raise ValueError(
                    "this mark is another arena's, or the arena has since been reset or rewound to"
                    " an earlier mark"
                )
            commands.await_views(self._view_queues, self._events)
            commands.copy(queue, [self._events], (self._memory, _HEAD), mark._place, _WORD.size)
            del self._marks[mark._depth + 1 :]

    def _bytes_at(self, queue: cl.CommandQueue, place: int) -> int:
        return GRAIN * int(_WORD.unpack(self._read(queue, place, _WORD.size))[0])

    def _room_at(self, queue: cl.CommandQueue, offset: int) -> int | None:
        room = self._bytes_at(queue, _HEAD) - offset  # an arena does not know where a block ends
        return room if room >= 0 else None

    def _shortage(self, record: bytes) -> CapacityError | None:
        if not (needed := GRAIN * _WORD.unpack(record)[0]):
            return None
        cause = f"an arena of {self._nbytes} bytes ran out of room, and allocations gave COOP_NULL"
        cure = f". Those so far need {needed} bytes"
        return CapacityError(cause + (cure if needed <= MOST_BYTES else BEYOND_ANY), needed)

    def _reset(self, queue: cl.CommandQueue) -> None:
        with ENQUEUE_LOCK:
            super()._reset(queue)
            self._marks.clear()

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        return self._finisher.follow(
            launch, after, (1,), (1,), [self._memory, self._shape, launch.errors]
        )
