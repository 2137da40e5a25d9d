"""How a heap is cut up. Its state is in ``private/heap/layout.h``."""

from ctypes import sizeof
from typing import NamedTuple

import numpy as np

from clcoop.runtime.launch.layouts import LAYOUT

CLASS_BYTES = np.array(  # as coop__class_bytes gives
    [
        LAYOUT.GRAIN * (number + 1) if number < 4 else (number % 4 + 5) << (number // 4 + 3)
        for number in range(LAYOUT.CLASSES)
    ]
)
RUN_PAGES, SLAB_CLASS = 0xFFFF, 0xFF  # the parts of a page's owner


class HeapLayout(NamedTuple):
    pages: int
    page_shift: int

    @classmethod
    def of(cls, nbytes: int) -> "HeapLayout":
        """Pages grow with the root of the heap, so that small heaps have enough of them and large
        ones have room for many blocks in each."""
        balanced = (nbytes.bit_length() - 1) // 2 + 2
        shift = max(balanced, (nbytes // (LAYOUT.MOST_PAGES + 1)).bit_length())
        return cls(nbytes >> shift, shift)

    @property
    def page_bytes(self) -> int:
        return 1 << self.page_shift

    @property
    def slot_words(self) -> int:
        """How many words a page's slots can need, at a bit each, as coop__slot_words gives."""
        return int(max(self.page_bytes // (32 * LAYOUT.GRAIN), 4))

    @property
    def area_words(self) -> int:
        return int(2 * self.slot_words + LAYOUT.AREA_PADDING)

    @property
    def state_bytes(self) -> int:
        classes = int(np.count_nonzero(self.page_bytes // 2 >= CLASS_BYTES))
        return sizeof(LAYOUT.heap_state) + 4 * (
            self.pages * self.area_words + (self.pages + -self.pages % 64) * classes
        )

    def shape(self, threads: int, debug_kernel: int) -> bytes:
        others = {"cores": threads, "debug_kernel": debug_kernel}
        return bytes(LAYOUT.heap_shape(**self._asdict(), **others))

    def live_word_offset(self, page: int, word: int) -> int:
        return sizeof(LAYOUT.heap_state) + 4 * (page * self.area_words + word)
