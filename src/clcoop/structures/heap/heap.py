"""The host side of ``heap.h``."""

import operator
from ctypes import sizeof
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl

from clcoop.errors import CapacityError
from clcoop.runtime.device import paths
from clcoop.runtime.device.probes import target_of
from clcoop.runtime.launch import kinds
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.blocks.storage import BEYOND_ANY, BlockStorage, checked_nbytes
from clcoop.structures.heap.debug import Debugger
from clcoop.structures.heap.layout import CLASS_BYTES, RUN_PAGES, SLAB_CLASS, HeapLayout
from clcoop.structures.heap.statistics import HeapStatistics, summarise
from clcoop.structures.storage import Queue, Waits, finish_kernel
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import HEAP_POLICIES

_STATE = LAYOUT.heap_state
_OWNER_ROWS = LAYOUT.MOST_PAGES // 32  # see coop__owner_word
_FEWEST_BYTES = 1024
_BLOCKS_SHARE = 0.96  # of a heap's buffer, at least
_ROOM_FOR_ALL_CLASSES = 2**16  # in a heap of this size or more, they hold less than half


class Heap(BlockStorage):
    """Dynamic memory allocation on the device: `malloc` and `free` for kernels.

    A kernel takes it as the parameter `COOP_HEAP(name)`, from `<clcoop/heap.h>`. If there is no
    room, `coop_malloc` gives `COOP_NULL`, which the kernel must test for. `check()` raises such a
    failure once. Live blocks stay as they are, and the heap goes on working.

    Args:
        queue: The queue that its methods use by default.
        nbytes: The bytes for blocks, which are rounded down to whole pages. A heap has from 1 KiB
            to just under 32 GiB, within 96% of the device's `max_mem_alloc_size`. Its bookkeeping
            adds 255 KB, and a share that falls from about 10% at 1 MB to 2% from 256 MiB on.
        debug: Detect writes past a block's end and `coop_deref` of a freed block, and let `leaks`
            work. Each block then takes 32 to 128 bytes more. Kernels need no new build.
        allocator: Supplies its memory, as one buffer.

    Raises:
        TypeError: `nbytes` is not an integer.
        ValueError: `nbytes` is out of range.
        DeviceError: The device has no room for it.

    Example:
        >>> program = clcoop.build(queue, '''#include <clcoop/heap.h>
        ...     kernel void keep_one(COOP_HEAP(heap)) {
        ...         coop_ref block = coop_malloc(heap, 100);
        ...         if (get_global_id(0) > 0) coop_free(heap, block);
        ...     }''')
        >>> heap = clcoop.Heap(queue, 2**20)
        >>> event = program.keep_one(queue, 10, None, heap)
        >>> heap.check()
        >>> heap.used  # 100, rounded up
        112
    """

    _kind = kinds.HEAP
    _failure_bytes = _STATE.owners.offset

    def __init__(
        self,
        queue: cl.CommandQueue,
        nbytes: SupportsIndex,
        *,
        debug: bool = False,
        allocator: Allocator | None = None,
    ) -> None:
        super().__init__(queue, allocator)
        size = checked_nbytes(queue, nbytes, _FEWEST_BYTES, _BLOCKS_SHARE)
        self._layout = layout = HeapLayout.of(size)
        self._threads = paths.usable_threads(queue.device)
        self._shape = layout.shape(self._threads, 0)
        self._debugger = Debugger(queue, layout) if debug else None

        device, policy = queue.device, look_up(HEAP_POLICIES, queue.device)
        self._finisher = finish_kernel(target_of(queue), "heap", group=policy.finish_group)
        group = self._finisher.group_size
        groups = min(policy.finish_groups_per_unit * device.max_compute_units, layout.pages)
        self._finish_sizes = (groups * group,), (group,)
        self._nbytes = layout.pages * layout.page_bytes
        self._take_memory(layout.state_bytes, self._nbytes, layout.page_shift if debug else 0)

    def __repr__(self) -> str:
        return f"<clcoop.Heap of {self._nbytes} bytes{', debug' if self._debugger else ''}>"

    @property
    def used(self) -> int:
        """The bytes in live blocks, as rounded up. It waits, but raises no kernel's failure."""
        return self.statistics().used

    def statistics(self, *, queue: Queue = None, wait_for: Waits = None) -> HeapStatistics:
        """Wait, and report the heap's use and fragmentation. It raises no kernel's failure.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            A `HeapStatistics`, which `print` shows as a table.

        Raises:
            DeviceError: A launch on the heap was interrupted, or it is still within `clcoop.bind`.

        Example:
            >>> statistics = clcoop.Heap(queue, 2**20).statistics()
            >>> statistics.used, statistics.free
            (0, 1048576)
        """
        both = LAYOUT.uint * LAYOUT.MOST_PAGES * 2
        record = self._read(self._prepare(queue, wait_for), both, _STATE.owners.offset)
        owners, live_slots = np.asarray(record)
        return summarise(self._layout, owners.reshape(_OWNER_ROWS, -1).T.ravel(), live_slots)

    def leaks(self, *, queue: Queue = None, wait_for: Waits = None) -> npt.NDArray[Any]:
        """Wait, and list the blocks that are still live, to find memory leaks.

        It needs a heap that was made with `debug=True`, and raises no kernel's failure.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Returns:
            A NumPy record for each live block. It has the block's `ref`, the `nbytes` that were
            asked for, the `work_item` that asked, by its global id with dimension 0 fastest, and
            the name of the `kernel`. An overwritten label gives -1 and `"?"` for the last two.

        Raises:
            ValueError: The heap is not in debug mode.

        Example:
            >>> program = clcoop.build(queue, '''
            ...     #include <clcoop/heap.h>
            ...     kernel void take(COOP_HEAP(heap)) { coop_malloc(heap, 100); }''')
            >>> heap = clcoop.Heap(queue, 2**20, debug=True)
            >>> event = program.take(queue, 1, None, heap)
            >>> heap.leaks()[["nbytes", "work_item", "kernel"]].tolist()
            [(100, 0, 'take')]
        """
        if self._debugger is None:
            raise ValueError("leaks() needs a heap that was made with debug=True")
        queue = self._prepare(queue, wait_for)
        return self._debugger.leaks(queue, self, self.statistics(queue=queue).sizes["blocks"].sum())

    def _check(self, queue: cl.CommandQueue) -> None:
        if self._debugger is not None:
            self._debugger.check_guards(queue, self)
        super()._check(queue)

    def _shortage(self, record: bytes) -> CapacityError | None:
        counters = LAYOUT.refusals * (LAYOUT.CLASSES + 1)
        counts = [each.count for each in counters.from_buffer_copy(record, _STATE.refused.offset)]
        refused = sum(map(operator.mul, counts, [*CLASS_BYTES.tolist(), self._layout.page_bytes]))
        if not refused:
            return None
        # A larger heap has larger pages, and rounding to those can double a block.
        needed = max(2 * (self._nbytes + refused), _ROOM_FOR_ALL_CLASSES)
        cause = f"a heap of {self._nbytes} bytes ran out of room, and coop_malloc gave COOP_NULL"
        if refused > LAYOUT.MOST_BLOCK_BYTES:
            return CapacityError(cause + BEYOND_ANY, needed)
        advice = f"Make it {needed} bytes; statistics() shows what it holds"
        return CapacityError(f"{cause} for {refused} bytes in all. {advice}", needed)

    def _room_at(self, queue: cl.CommandQueue, offset: int) -> int | None:
        room = self._block_bytes(queue, offset) if offset < self._nbytes else None
        if room is None or self._debugger is None:
            return room
        place = self._first_offset + offset + room - sizeof(LAYOUT.label)
        label = self._read(queue, LAYOUT.label, place)
        return int(min(label.bytes_and_kernel % 2**LAYOUT.KERNEL_SHIFT, room))

    def _block_bytes(self, queue: cl.CommandQueue, start: int) -> int | None:
        """The size of the live slot or run at `start`."""
        page, within = divmod(start, self._layout.page_bytes)
        column, row = divmod(page, _OWNER_ROWS)
        owner = self._number_at(queue, LAYOUT.uint, _STATE.owners.offset + 4 * (32 * row + column))
        if not owner & LAYOUT.IS_SLAB:
            pages = owner & RUN_PAGES
            return pages * self._layout.page_bytes if pages and not within else None
        size = int(CLASS_BYTES[owner & SLAB_CLASS])
        word, bit = divmod(within // size, 32)
        live = self._number_at(queue, LAYOUT.uint, self._layout.live_word_offset(page, word))
        return size if live >> bit & 1 and not within % size else None

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        if self._debugger is not None:
            self._shape = self._layout.shape(
                self._threads, self._debugger.number_of(launch.kernel_name)
            )
        return super()._bind(launch, writable)
