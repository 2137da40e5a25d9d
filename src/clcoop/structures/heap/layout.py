"""How a heap is cut up, and its state as the host reads it. It mirrors ``heap_state.h``."""

from typing import Any, NamedTuple

import numpy as np

from clcoop.structures.blocks.state import STATUS
from clcoop.structures.blocks.storage import GRAIN

MOST_PAGES = 8192
FEWEST_BYTES = 1024
CLASS_BYTES = np.array(
    [
        GRAIN * (number + 1) if number < 4 else (number % 4 + 5) << (number // 4 + 3)
        for number in range(64)
    ]
)
IS_RUN, IS_SLAB = 2**31, 2**30
RUN_PAGES, SLAB_CLASS = 0xFFFF, 0xFF  # the parts of a page's owner
LABEL_BYTES = 16

_LINE = 128
REFUSALS = np.dtype({"names": ["count"], "formats": [np.uint64], "itemsize": _LINE})
OWNERS_OFFSET = STATUS.size + (len(CLASS_BYTES) + 1) * _LINE  # the live slots come right after
_FIXED_BYTES = OWNERS_OFFSET + 8 * MOST_PAGES + (4 + MOST_PAGES // 16) * _LINE
_FIXED_BYTES += len(CLASS_BYTES) * (3 * _LINE + MOST_PAGES // 8)
_SUMMARY_WORDS = 16


def owner_index(page: Any) -> Any:
    """The place among the owners of a page, or of an array of them."""
    rows = MOST_PAGES // 32
    return page % rows * 32 + page // rows


class HeapLayout(NamedTuple):
    pages: int
    page_shift: int

    @classmethod
    def of(cls, nbytes: int) -> "HeapLayout":
        """Pages grow with the root of the heap, so that small heaps have enough of them and large
        ones have room for many blocks in each."""
        balanced = (nbytes.bit_length() - 1) // 2 + 2
        shift = max(balanced, (nbytes // (MOST_PAGES + 1)).bit_length())
        return cls(nbytes >> shift, shift)

    @property
    def page_bytes(self) -> int:
        return 1 << self.page_shift

    @property
    def slot_words(self) -> int:
        """How many words a page's slots can need, at a bit each."""
        return -(-self.page_bytes // (32 * GRAIN))

    @property
    def area_words(self) -> int:
        words = _SUMMARY_WORDS + -(-self.slot_words // 32) + 2 * self.slot_words
        return words + -words % 8

    @property
    def state_bytes(self) -> int:
        classes = int(np.count_nonzero(self.page_bytes // 2 >= CLASS_BYTES))
        return _FIXED_BYTES + 4 * (
            self.pages * self.area_words + (self.pages + -self.pages % 64) * classes
        )

    def live_word_offset(self, page: int, word: int) -> int:
        return _FIXED_BYTES + 4 * ((page + 1) * self.area_words - 2 * (word + 1))
