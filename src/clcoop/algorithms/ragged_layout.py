"""A Ragged's chunks, and its state as the host reads it. It mirrors ``ragged_state.h``."""

import struct
from typing import NamedTuple

from clcoop.errors import CapacityError, DeviceError, Error
from clcoop.structures import list_state

STATUS = struct.Struct("=132xIQ368xI4x2Q")  # the witness, the faults and their culprits
MOST_ROWS = 2**31 - 1
MOST_ITEMS = 2**32 - 2  # a row's length stops one short of wrapping
RECOVERY = "clear() makes it usable again."

_STRIPES = 64
LENGTHS_OFFSET = list_state.FIXED_BYTES + 128 + _STRIPES * 128
_SHORTEST_CHUNK_BYTES, _LONGEST_CHUNK_BYTES = 16, 1024
_BAD_ROW, _SHARED_ROW = 1, 2


class Layout(NamedTuple):
    rows: int
    chunk_shift: int
    stripe_chunks: int

    @classmethod
    def of(cls, rows: int, capacity: int, item_bytes: int) -> "Layout":
        """The rows' own chunks hold at most the capacity, unless that would make them tiny."""
        shortest = max(_SHORTEST_CHUNK_BYTES // item_bytes, 2)
        items = max(shortest, min(capacity // max(rows, 1), _LONGEST_CHUNK_BYTES // item_bytes))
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


def failure(record: bytes, rows: int, total: int, capacity: int) -> Error | None:
    """The exception for the likeliest first cause, if anything has failed."""
    inherited, needed, faults, bad_row, shared_row = STATUS.unpack(record)
    if faults & _BAD_ROW:
        row = bad_row - 2**64 * (bad_row >= 2**63)
        return DeviceError(f"a kernel pushed to row {row} of a Ragged with {rows}. {RECOVERY}")
    if faults & _SHARED_ROW:
        return DeviceError(
            f"two work-items of one launch pushed to row {shared_row} of a Ragged, so it has no"
            f" order: give each row to one work-item, or push pairs to a List. {RECOVERY}"
        )
    if inherited:
        return list_state.Status(0, inherited, needed).error(capacity, "Ragged")
    if total > capacity:
        return CapacityError(
            f"{total} items were pushed to a Ragged of capacity {capacity}. Give it a capacity of"
            f" {total}. {RECOVERY}",
            total,
        )
    return None
