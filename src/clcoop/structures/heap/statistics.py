"""What a heap's pages hold, summed by size."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.structures.heap.layout import CLASS_BYTES, RUN_PAGES, SLAB_CLASS, HeapLayout

_SIZE = np.dtype(
    [(name, np.int64) for name in ("size", "blocks", "used", "held")] + [("fragmentation", float)]
)


@dataclass(frozen=True, eq=False)
class HeapStatistics:
    """A heap's use and fragmentation, from `Heap.statistics`. `print` shows it as a table.

    Attributes:
        used: The bytes in live blocks, as rounded up.
        free: The bytes in free pages, which blocks of any size can use.
        largest_free: The bytes in the longest stretch of adjacent free pages.
        sizes: A NumPy record for each size that live blocks were rounded up to. Its fields are
            that `size`, the number of such `blocks`, the bytes that they have `used`, the bytes
            that their pages have `held`, and `fragmentation`, the unused share of those pages.

    Example:
        >>> program = clcoop.build(queue, '''
        ...     #include <clcoop/heap.h>
        ...     kernel void take(COOP_HEAP(heap)) { coop_malloc(heap, 100); }''')
        >>> heap = clcoop.Heap(queue, 2**20)
        >>> event = program.take(queue, 10, None, heap)
        >>> heap.statistics().sizes[["size", "blocks", "used"]].tolist()
        [(112, 10, 1120)]
    """

    used: int  # by live blocks
    free: int  # in pages that any size can have
    largest_free: int  # the longest stretch of those
    sizes: npt.NDArray[Any]

    def __str__(self) -> str:
        lines = [
            f"{self.used:,} bytes used, {self.free:,} free, {self.largest_free:,} in one piece"
        ]
        lines.append("".join(f"{name:>16}" for name in _SIZE.names or ()))
        for *counts, share in self.sizes.tolist():
            lines.append("".join(f"{count:>16,}" for count in counts) + f"{share:>16.1%}")
        return "\n".join(lines)


def summarise(
    layout: HeapLayout, owners: npt.NDArray[np.uint32], live_slots: npt.NDArray[np.uint32]
) -> HeapStatistics:
    firsts = np.flatnonzero(owners & (LAYOUT.IS_RUN | LAYOUT.IS_SLAB))  # slabs, and runs' starts
    owners = owners[firsts]
    is_slab = owners & LAYOUT.IS_SLAB != 0
    pages = np.where(is_slab, 1, owners & RUN_PAGES).astype(np.int64)
    held = pages * layout.page_bytes
    block_bytes = np.where(is_slab, CLASS_BYTES[(owners & SLAB_CLASS) * is_slab], held)

    distinct, rows = np.unique(block_bytes, return_inverse=True)
    sizes = np.zeros(len(distinct), _SIZE)
    sizes["size"] = distinct
    sizes["blocks"] = np.bincount(rows, np.where(is_slab, live_slots[firsts], 1))
    sizes["held"] = np.bincount(rows, held)
    sizes["used"] = sizes["size"] * sizes["blocks"]
    sizes["fragmentation"] = 1 - sizes["used"] / sizes["held"]

    gaps = (np.append(firsts, layout.pages) - np.append(0, firsts + pages)) * layout.page_bytes
    return HeapStatistics(int(sizes["used"].sum()), int(gaps.sum()), int(gaps.max()), sizes)
