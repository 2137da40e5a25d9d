"""The sizes of a Ragged's memory."""

import ctypes
from typing import Any, NamedTuple

from clcoop.runtime.launch.layouts import LAYOUT

LENGTHS_OFFSET = ctypes.sizeof(LAYOUT.ragged_state)
_STRIPES: int = LAYOUT.RAGGED_STRIPES
_SHORTEST_CHUNK_BYTES, _LONGEST_CHUNK_BYTES = 16, 1024


class RaggedLayout(NamedTuple):
    """A Ragged's chunks. Its state is in ``private/ragged/layout.h``."""

    rows: int
    chunk_shift: int
    stripe_chunks: int

    @classmethod
    def of(cls, rows: int, capacity: int, item_bytes: int) -> "RaggedLayout":
        """The rows' own chunks hold under twice the capacity, unless they would be tiny."""
        shortest = max(_SHORTEST_CHUNK_BYTES // item_bytes, 2)
        items = max(
            shortest, min(2 * (capacity // max(rows, 1)) - 1, _LONGEST_CHUNK_BYTES // item_bytes)
        )
        shift = items.bit_length() - 1
        return cls(rows, shift, (capacity >> shift) // _STRIPES + 1)

    @property
    def chunks(self) -> int:
        return self.rows + _STRIPES * self.stripe_chunks

    @property
    def owners_offset(self) -> int:
        return LENGTHS_OFFSET + 4 * (self.rows + 1)

    @property
    def state_bytes(self) -> int:
        return self.owners_offset + 8 * self.chunks  # two words for a row, and for an extra chunk

    @property
    def zeroed_bytes(self) -> int:
        """Of the state of empty rows."""
        return self.owners_offset + 4 * self.rows

    def sizes(self, item_bytes: int) -> tuple[int, int]:
        """Of the state and of the items."""
        return self.state_bytes, (self.chunks << self.chunk_shift) * item_bytes

    def shape(self) -> Any:
        """A new coop__ragged_shape."""
        return LAYOUT.ragged_shape(**self._asdict(), own_row=LAYOUT.NO_CHUNK)
