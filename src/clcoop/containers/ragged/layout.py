"""A Ragged's chunks, and its state as the host reads it. It mirrors ``ragged_state.h``."""

from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from clcoop.errors import CapacityError, DeviceError, Error
from clcoop.runtime.memory.error_state import DeferredError
from clcoop.structures.list import state as list_state

MOST_ROWS = 2**31 - 1
IS_OPEN = 2**32 - 1  # in place of a row's length
MOST_ITEMS = 2**32 - 4097  # a row's length stops at one more
RECOVERY = "clear() makes it usable again."

_STRIPES = 64
LENGTHS_OFFSET = list_state.FIXED_BYTES + 128 + _STRIPES * 128
_SHORTEST_CHUNK_BYTES, _LONGEST_CHUNK_BYTES = 16, 1024
_BAD_ROW, _SHARED_ROW, _OPEN_ROW, _CLOSED_ROW = 1, 2, 4, 8


class RaggedLayout(NamedTuple):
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


class Status(NamedTuple):
    inherited_faults: int
    inherited_needed: int
    faults: int
    bad_row: int
    shared_row: int
    open_row: int
    total: int

    def with_open_rows(self, rows: npt.NDArray[np.int64]) -> "Status":
        return self._replace(faults=_OPEN_ROW, open_row=int(rows[0])) if rows.size else self

    def error(self, rows: int, capacity: int) -> Error | None:
        """The exception for the likeliest first cause, if anything has failed."""
        misuses = {
            _BAD_ROW: f"a kernel used row {self.bad_row - 2**64 * (self.bad_row >= 2**63)} of a"
            f" Ragged with {rows} rows",
            _SHARED_ROW: f"two work-items of one launch used row {self.shared_row} of a Ragged, so"
            " it has no order: give each row to one work-item, or push pairs to a List",
            _OPEN_ROW: f"row {self.open_row} of a Ragged was left open, and items were lost: each"
            " COOP_ROW_OPEN needs its coop_row_close, before any other use of that row",
            _CLOSED_ROW: "a kernel called coop_row_push after coop_row_close",
        }
        for fault, text in misuses.items():
            if self.faults & fault:
                return DeviceError(f"{text}. {RECOVERY}")
        if self.inherited_faults:
            cause = DeferredError(self.inherited_faults, self.inherited_needed)
            return cause.exception("Ragged", f" {RECOVERY}")
        if self.total > capacity:
            return CapacityError(
                f"{self.total} items were pushed to a Ragged of capacity {capacity}. Give it a"
                f" capacity of {self.total}. {RECOVERY}",
                self.total,
            )
        return None
