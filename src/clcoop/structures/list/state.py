"""A list's state as the host reads it. It mirrors ``clcoop/private/list_state.h``."""

import enum
from dataclasses import dataclass

import numpy as np

from clcoop.errors import CapacityError, DeviceError, Error, SyncTimeout
from clcoop.expr.tracer.tracer import BAD_POWER_FAULT

PUBLISHED_BYTES = 128  # all after these belongs to the running launch
FAULTS_OFFSET = 16
STRIPE_BYTES = 128
FIXED_BYTES = 512
STATUS = np.dtype(
    {
        "names": ["total", "inherited_needed", "faults", "new_faults"],
        "formats": [np.uint64, np.uint64, np.uint32, np.uint32],
        "offsets": [0, 8, FAULTS_OFFSET, PUBLISHED_BYTES],
    }
)


class Fault(enum.IntFlag):
    FULL = 1
    BAD_INDEX = 2
    BAD_COUNT = 4
    PUSH_AND_POP = 8
    WRAPPED = 16
    NOT_FLUSHED = 32
    INHERITED = 64
    TOO_LONG = 128
    NO_ITEMS = 256
    TIMED_OUT = 512
    BAD_POWER = BAD_POWER_FAULT
    ABANDONED = 2**16  # known only to the host


_MISUSES = {
    Fault.ABANDONED: "a launch was interrupted before this list was brought up to date",
    Fault.BAD_COUNT: "a kernel called coop_reserve with a negative count, or one of 2^32 or more",
    Fault.WRAPPED: "a counter of this list ran out of bits: push or pop less in one launch",
    Fault.PUSH_AND_POP: "one launch both popped from this list and pushed to it: use two lists",
    Fault.NOT_FLUSHED: "staged pushes were lost: the whole group must reach coop_stage_flush",
}
_BAD_INPUTS = {
    Fault.TOO_LONG: "the list x was longer than the mask, `out` or an array of `args` that it was"
    " given with: make that as long as the list's capacity",
    Fault.NO_ITEMS: "the list x was empty, so it has no min or max",
    Fault.BAD_POWER: "a fused function raised integers to a negative power: cast them to floats",
}
_BAD_INDEX = (
    "a kernel used an index outside this list: coop_list_get needs one below coop_list_size, and"
    " coop_list_set one below the count that was reserved"
)
_RECOVERY = " clear() makes it usable again."


@dataclass(frozen=True)
class Status:
    total: int  # the length, or after an overflow the capacity needed
    faults: int = 0
    inherited_needed: int = 0

    @classmethod
    def parse(cls, record: np.ndarray) -> "Status":
        total, inherited_needed, faults, new_faults = record.item()
        return cls(total, faults | new_faults, inherited_needed)

    @property
    def only_overflowed(self) -> bool:
        return self.faults == Fault.FULL

    def error(self, capacity: int, kind: str = "list", recovery: str = _RECOVERY) -> Error:
        """The exception for a list with faults, naming the likeliest first cause. Another `kind`
        of structure may have inherited them."""
        for fault, text in _BAD_INPUTS.items():
            if self.faults & fault:
                return DeviceError(text)
        if self.faults & Fault.TIMED_OUT:
            return SyncTimeout(
                f"this {kind} is incomplete: a kernel that filled it had a grid that could not"
                f" synchronise. Call check() on that for the cause.{recovery}"
            )
        for fault, text in _MISUSES.items():
            if self.faults & fault:
                return DeviceError(f"{text}.{recovery}")
        if self.inherited_needed:
            return CapacityError(
                f"this {kind} is incomplete: a kernel that filled it used a list or worklist that"
                f" had overflowed. That one needed a capacity of {self.inherited_needed}."
                f"{recovery}",
                self.inherited_needed,
            )
        if self.faults & Fault.FULL:
            return CapacityError(
                f"{self.total} items were pushed to a list of capacity {capacity}. Give it a"
                f" capacity of {self.total}, or use clcoop.collect if the kernel is safe to"
                f" repeat.{recovery}",
                self.total,
            )
        if self.faults & Fault.BAD_INDEX:
            return DeviceError(f"{_BAD_INDEX}.{recovery}")
        return DeviceError(
            f"this {kind} may be wrong: a kernel that filled it used a list or grid that had"
            f" failed. Call check() on that one for the cause.{recovery}"
        )
