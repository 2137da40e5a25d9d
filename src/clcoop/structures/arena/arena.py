"""The host side of ``arena.h``."""

import ctypes
from typing import SupportsIndex

import pyopencl as cl

from clcoop.errors import CapacityError
from clcoop.runtime.device import paths
from clcoop.runtime.device.probes import target_of
from clcoop.runtime.launch import commands, kinds
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.memory.pools import Allocator, Memory, allocate
from clcoop.structures.blocks.storage import BEYOND_ANY, BlockStorage, buffer_bytes, checked_nbytes
from clcoop.structures.storage import Queue, Waits, finish_kernel

_GRAIN: int = LAYOUT.GRAIN
_STATE = LAYOUT.arena_state
_HEAD = _STATE.head
_MARKS_IN_A_BUFFER = 512


def _with_reserve(device: cl.Device, grains: int) -> int:
    """With room for the gaps between the chunks of a CPU's threads, if the device has it."""
    whole: int = grains + grains // LAYOUT.CHUNK_RESERVE
    fits = buffer_bytes(ctypes.sizeof(_STATE), whole * _GRAIN) <= device.max_mem_alloc_size
    is_wanted = paths.is_cpu(device) and grains >= LAYOUT.FEWEST_CHUNKED_GRAINS
    return whole if is_wanted and fits else grains


class ArenaMark:
    """How much of an `Arena` was in use at one time. `Arena.mark` gives it, for `Arena.rewind`.

    It holds until the arena is reset, or is rewound to an earlier mark.

    Example:
        >>> arena = clcoop.Arena(queue, 1024)
        >>> mark = arena.mark()
        >>> for step in range(3):
        ...     arena.rewind(mark)  # frees the blocks of the step before
    """

    def __init__(self, depth: int, memory: Memory) -> None:
        self._depth = depth  # its place among the arena's marks
        self._place = memory, depth % _MARKS_IN_A_BUFFER * _HEAD.size


class Arena(BlockStorage):
    """A bump allocator for kernels: it hands out blocks in turn, and the host frees them together.

    A kernel takes it as the parameter `COOP_ARENA(name)`, from `<clcoop/arena.h>`. Blocks follow
    one another over any number of launches, until `rewind` or `reset` frees them. If there is no
    room, an allocation gives `COOP_NULL`, which the kernel must test for. `check()` raises such a
    failure once, and earlier blocks stay as they are.

    Args:
        queue: The queue that its methods use by default.
        nbytes: The bytes for blocks, which are rounded up to a multiple of 16, as each block is.
            They must be below 32 GiB and the device's `max_mem_alloc_size`.
        allocator: Supplies its memory, as one buffer.

    Raises:
        TypeError: `nbytes` is not an integer.
        ValueError: `nbytes` is out of range.
        DeviceError: The device has no room for it.

    Example:
        >>> program = clcoop.build(queue, '''
        ...     #include <clcoop/arena.h>
        ...     kernel void take(COOP_ARENA(arena)) { coop_arena_alloc(arena, 32, 16); }''')
        >>> arena = clcoop.Arena(queue, 1024)
        >>> event = program.take(queue, 10, None, arena)
        >>> arena.check()
        >>> arena.used
        320
    """

    _kind = kinds.ARENA
    _failure_bytes = _HEAD.offset

    def __init__(
        self, queue: cl.CommandQueue, nbytes: SupportsIndex, *, allocator: Allocator | None = None
    ) -> None:
        super().__init__(queue, allocator)
        grains = -(-checked_nbytes(queue, nbytes, 0, 1) // _GRAIN)
        self._shape = bytes(LAYOUT.uint(grains))
        self._marks: list[ArenaMark] = []  # those that still hold, oldest first
        self._mark_buffers: list[Memory] = []
        self._finisher = finish_kernel(target_of(queue), "arena")
        self._nbytes = grains * _GRAIN
        self._take_memory(ctypes.sizeof(_STATE), _with_reserve(queue.device, grains) * _GRAIN)
        self._head = self._state, _HEAD.offset

    def __repr__(self) -> str:
        return f"<clcoop.Arena of {self._nbytes} bytes>"

    @property
    def used(self) -> int:
        """The bytes that blocks take, with the gaps that align them.

        It waits, but raises no kernel's failure.
        """
        return int(self._read(self._queue, LAYOUT.arena_head, _HEAD.offset).used * _GRAIN)

    @property
    def high_water(self) -> int:
        """The most bytes in use since the last reset. It waits, but raises no kernel's failure."""
        return int(self._number_at(self._queue, LAYOUT.ulong, _STATE.high_water.offset) * _GRAIN)

    def mark(self, *, queue: Queue = None, wait_for: Waits = None) -> ArenaMark:
        """Remember how much is in use after the launches so far, without waiting.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            An `ArenaMark`, to pass to `rewind`.

        Example:
            >>> program = clcoop.build(queue, '''
            ...     #include <clcoop/arena.h>
            ...     kernel void take(COOP_ARENA(arena)) { coop_arena_alloc(arena, 32, 16); }''')
            >>> arena = clcoop.Arena(queue, 1024)
            >>> event = program.take(queue, 2, None, arena)
            >>> mark = arena.mark()
            >>> event = program.take(queue, 10, None, arena)
            >>> arena.rewind(mark)
            >>> arena.used  # the first launch's two blocks
            64
        """
        queue = self._prepare(queue, wait_for)
        with ENQUEUE_LOCK:
            buffers, number = self._mark_buffers, len(self._marks) // _MARKS_IN_A_BUFFER
            if number == len(buffers):
                buffers.append(allocate(self._context, None, _MARKS_IN_A_BUFFER * _HEAD.size))
            mark = ArenaMark(len(self._marks), buffers[number])
            commands.copy(queue, [self._events], mark._place, self._head, _HEAD.size)
            self._marks.append(mark)
        return mark

    def rewind(self, mark: ArenaMark, *, queue: Queue = None, wait_for: Waits = None) -> None:
        """Free all blocks that were taken since `mark`, without waiting.

        The mark can be used again, but marks that were made after it cannot.

        Args:
            mark: What this arena's `mark()` returned.
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Raises:
            TypeError: `mark` is not an `ArenaMark`.
            ValueError: The mark is another arena's, or the arena has since been reset or rewound to
                an earlier mark.

        Example:
            >>> program = clcoop.build(queue, '''
            ...     #include <clcoop/arena.h>
            ...     kernel void take(COOP_ARENA(arena)) { coop_arena_alloc(arena, 32, 16); }''')
            >>> arena = clcoop.Arena(queue, 1024)
            >>> mark = arena.mark()
            >>> event = program.take(queue, 10, None, arena)
            >>> arena.rewind(mark)
            >>> arena.used, arena.high_water
            (0, 320)
        """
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
            commands.copy(queue, [self._events], self._head, mark._place, _HEAD.size)
            del self._marks[mark._depth + 1 :]

    def _room_at(self, queue: cl.CommandQueue, offset: int) -> int | None:
        head = self._read(queue, LAYOUT.arena_head, _HEAD.offset)
        room: int = head.place * _GRAIN - offset  # an arena does not know where a block ends
        return room if room >= 0 else None

    def _shortage(self, record: bytes) -> CapacityError | None:
        needed = _GRAIN * LAYOUT.ulong.from_buffer_copy(record, _STATE.needed.offset).value
        if not needed:
            return None
        cause = f"an arena of {self._nbytes} bytes ran out of room, so calls may have got COOP_NULL"
        advice = f". Those so far need {needed} bytes"
        is_possible = needed <= LAYOUT.MOST_BLOCK_BYTES
        return CapacityError(cause + (advice if is_possible else BEYOND_ANY), needed)

    def _reset(self, queue: cl.CommandQueue) -> None:
        with ENQUEUE_LOCK:
            super()._reset(queue)
            self._marks.clear()
