"""The host side of ``heap.h``."""

import struct
import sys
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clcoop.errors import CapacityError
from clcoop.runtime.device.target import target_of
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.blocks.storage import BEYOND_ANY, MOST_BYTES, BlockStorage, checked_nbytes
from clcoop.structures.finish import finish_kernel
from clcoop.structures.heap import layout as heap_layout
from clcoop.structures.heap.debug import Debugger
from clcoop.structures.heap.layout import CLASS_BYTES, LABEL_BYTES, MOST_PAGES, HeapLayout
from clcoop.structures.heap.statistics import HeapStatistics, summarise
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import HEAP_POLICIES

_SHAPE = struct.Struct("=4I")
_BLOCKS_SHARE = 0.96  # of a heap's buffer, at least
_ROOM_FOR_ALL_CLASSES = 2**16  # in a heap of this size or more, they hold less than half


class Heap(BlockStorage):
    """Memory that kernels allocate and free, through a ``COOP_HEAP(name)`` parameter.

    `nbytes` is rounded down to whole pages, and bookkeeping takes about 2% more. With `debug`,
    each block takes at least 32 bytes more, `check` finds writes past its end, and `leaks` works.
    """

    _kind = "HEAP"
    _failure_bytes = heap_layout.OWNERS_OFFSET

    def __init__(
        self,
        queue: cl.CommandQueue,
        nbytes: SupportsIndex,
        *,
        debug: bool = False,
        allocator: Allocator | None = None,
    ) -> None:
        super().__init__(queue, allocator)
        size = checked_nbytes(queue, nbytes, heap_layout.FEWEST_BYTES, _BLOCKS_SHARE)
        self._layout = layout = HeapLayout.of(size)
        self._shape = _SHAPE.pack(*layout, layout.area_words, 0)
        self._debugger = Debugger(queue, layout) if debug else None

        device, policy = queue.device, look_up(HEAP_POLICIES, queue.device)
        group = min(policy.finish_group, device.max_work_group_size)
        groups = min(policy.finish_groups_per_unit * device.max_compute_units, layout.pages)
        self._finish_sizes = (groups * group,), (group,)
        self._finisher = finish_kernel(target_of(queue), "heap", group=group)
        self._take_memory(layout.state_bytes, layout.pages * layout.page_bytes)

    def __repr__(self) -> str:
        return f"<clcoop.Heap of {self._nbytes} bytes{', debug' if self._debugger else ''}>"

    @property
    def used(self) -> int:
        """Wait, and return the bytes that live blocks take, as they were rounded up."""
        return self.statistics().used

    def statistics(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> HeapStatistics:
        """Wait, and return use and fragmentation by size. `print` shows them as a table."""
        record = self._read(
            self._prepare(queue, wait_for), heap_layout.OWNERS_OFFSET, 8 * MOST_PAGES
        )
        owners, live_slots = np.frombuffer(record, np.uint32).reshape(2, -1)
        return summarise(
            self._layout, owners[heap_layout.owner_index(np.arange(MOST_PAGES))], live_slots
        )

    def leaks(
        self, *, queue: cl.CommandQueue | None = None, wait_for: Iterable[cl.Event] | None = None
    ) -> npt.NDArray[Any]:
        """Wait, and return a record for each live block: its `ref`, the `nbytes` asked for, and the
        `kernel` and `work_item` that asked. It needs debug mode."""
        if self._debugger is None:
            raise ValueError("leaks() needs a heap that was made with debug=True")
        queue = self._prepare(queue, wait_for)
        return self._debugger.leaks(queue, self, self.statistics(queue=queue).sizes["blocks"].sum())

    def _check(self, queue: cl.CommandQueue) -> None:
        if self._debugger is not None:
            self._debugger.check_guards(queue, self)
        super()._check(queue)

    def _shortage(self, record: bytes) -> CapacityError | None:
        *slots, pages = np.frombuffer(record, heap_layout.REFUSALS)["count"].tolist()
        refused = pages * self._layout.page_bytes
        refused += sum(
            count * size for count, size in zip(slots, CLASS_BYTES.tolist(), strict=True)
        )
        if not refused:
            return None
        # A larger heap has larger pages, and rounding to those can double a block.
        needed = max(2 * (self._nbytes + refused), _ROOM_FOR_ALL_CLASSES)
        cause = f"a heap of {self._nbytes} bytes ran out of room, and coop_malloc gave COOP_NULL"
        cure = (
            f" for {refused} bytes in all. Make it {needed} bytes; statistics() shows what it holds"
        )
        return CapacityError(cause + (cure if refused <= MOST_BYTES else BEYOND_ANY), needed)

    def _room_at(self, queue: cl.CommandQueue, offset: int) -> int | None:
        room = self._block_bytes(queue, offset) if offset < self._nbytes else None
        if room is None or self._debugger is None:
            return room
        label = self._number_at(queue, self._first_offset + offset + room - LABEL_BYTES, 8)
        return min(label % 2**40, room)

    def _block_bytes(self, queue: cl.CommandQueue, start: int) -> int | None:
        """The size of the live slot or run at `start`."""
        page, within = divmod(start, self._layout.page_bytes)
        owner = self._number_at(
            queue, heap_layout.OWNERS_OFFSET + 4 * heap_layout.owner_index(page), 4
        )
        if not owner & heap_layout.IS_SLAB:
            pages = owner & heap_layout.RUN_PAGES
            return pages * self._layout.page_bytes if pages and not within else None
        size = int(CLASS_BYTES[owner & heap_layout.SLAB_CLASS])
        word, bit = divmod(within // size, 32)
        live = self._number_at(queue, self._layout.live_word_offset(page, word), 4)
        return size if live >> bit & 1 and not within % size else None

    def _number_at(self, queue: cl.CommandQueue, offset: int, size: int) -> int:
        return int.from_bytes(self._read(queue, offset, size), sys.byteorder)

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        if self._debugger is not None:
            number = self._debugger.number_of(launch.kernel_name)
            self._shape = _SHAPE.pack(*self._layout, self._layout.area_words, number)
        return super()._bind(launch, writable)

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        return self._finisher.follow(
            launch, after, *self._finish_sizes, [self._memory, self._shape, launch.errors]
        )
