"""A list's state as the host reads it. It mirrors ``clcoop/private/list/state.h``."""

import enum
from typing import NamedTuple

import numpy as np

from clcoop.errors import CapacityError, DeviceError, Error
from clcoop.runtime.memory.error_state import FAULTS_OFFSET, DeferredError, ErrorBit
from clcoop.structures.sized_buffer import RECOVERY

PUBLISHED_BYTES = 128  # all after these belongs to the running launch
STRIPE_BYTES = 128
FIXED_BYTES = 512
STATUS = np.dtype(
    {
        "names": ["total", "inherited_needed", "faults", "new_faults"],
        "formats": [np.uint64, np.uint64, np.uint32, np.uint32],
        "offsets": [0, 8, FAULTS_OFFSET, PUBLISHED_BYTES],
    }
)


class ListFault(enum.IntFlag):
    BAD_INDEX = 2
    BAD_COUNT = 4
    PUSH_AND_POP = 8
    WRAPPED = 16
    NOT_FLUSHED = 32


_MISUSES = {
    ListFault.BAD_COUNT: "a kernel called coop_reserve with a negative count, or one of 2^32 or"
    " more",
    ListFault.WRAPPED: "a counter of this list ran out of bits: push or pop less in one launch",
    ListFault.PUSH_AND_POP: "one launch both popped from this list and pushed to it: use two lists",
    ListFault.NOT_FLUSHED: "staged pushes were lost: the whole group must reach coop_stage_flush",
}
_BAD_INDEX = (
    "a kernel used an index outside this list: coop_list_get needs one below coop_list_size, and"
    " coop_list_set one below the count that was reserved"
)


class ListStatus(NamedTuple):
    total: int  # the length, or after an overflow the capacity needed
    faults: int
    inherited_needed: int

    @classmethod
    def parse(cls, record: np.ndarray) -> "ListStatus":
        total, inherited_needed, faults, new_faults = record.item()
        return cls(total, faults | new_faults, inherited_needed)

    def error(self, capacity: int) -> Error:
        """The exception for a list with faults, naming the likeliest first cause."""
        for fault, text in _MISUSES.items():
            if self.faults & fault:
                return DeferredError(self.faults).exception(
                    "list", RECOVERY, DeviceError(f"{text}.{RECOVERY}")
                )
        own: Error | None = None
        if self.faults & ErrorBit.FULL:
            own = CapacityError(
                f"{self.total} items were pushed to a list of capacity {capacity}. Give it a"
                f" capacity of {self.total}, or use clcoop.collect if the kernel is safe to"
                f" repeat.{RECOVERY}",
                self.total,
            )
        elif self.faults & ListFault.BAD_INDEX:
            own = DeviceError(f"{_BAD_INDEX}.{RECOVERY}")
        return DeferredError(self.faults, self.inherited_needed).exception("list", RECOVERY, own)
