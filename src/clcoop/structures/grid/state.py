"""A grid's state as the host reads it. It mirrors ``clcoop/private/grid/state.h``."""

import enum
import struct
from typing import NamedTuple

from clcoop.errors import CapacityError, DeviceError, Error, SyncTimeout

WITNESS_OFFSET, WITNESS_BYTES = 132, 12  # as in a list's state
STATUS = struct.Struct("=132xIQ368x2I4Q2I80x2Q")  # the state, as far as `pushed`
PROGRESS_OFFSET = 520
ROUNDS_OFFSET = PROGRESS_OFFSET + 16
PUSHED_OFFSET = 640
MEETINGS_OFFSET = 768
MEETINGS = 32
MEETINGS_BYTES = MEETINGS * 256
FLAG_BYTES = 128  # these two are for each group
SLOT_BYTES = 2 * 128
DEFERRED_BYTES = 24
GROUP_BYTES = 128  # at least a coop__grid_group
SHAPE = struct.Struct("=3Q7I4x")


class Fault(enum.IntFlag):
    TIMED_OUT = 1
    SPLIT_GROUP = 2
    NOT_JOINED = 4
    JOINED_TWICE = 8
    FULL = 16
    BAD_INDEX = 32
    LEFT_DRAIN = 64
    INHERITED = 128


_JOIN = "begin the kernel with `if (!coop_grid_join(name)) return;`"
_MISUSES = {
    Fault.NOT_JOINED: f"a kernel used a grid that it had not joined: {_JOIN}",
    Fault.JOINED_TWICE: f"a kernel called coop_grid_join twice: {_JOIN}, and join nowhere else",
    Fault.BAD_INDEX: "coop_worklist_get was given an index that is not below coop_worklist_size",
}


class Status(NamedTuple):
    faults: int
    groups: int
    rounds: int
    pile: int  # the one that holds the waiting items
    pushed: int  # that pile's tally
    waiting: int  # or, after an overflow, how many there would be
    inherited_needed: int  # by the failed list behind INHERITED, or 0

    @classmethod
    def parse(cls, record: bytes) -> "Status":
        inherited, needed, faults, groups, *progress, first, second = STATUS.unpack(record)
        *before, _, rounds, pile, is_draining = progress
        faults |= Fault.INHERITED * bool(inherited) | Fault.LEFT_DRAIN * is_draining
        pushed = (first, second)[pile]
        return cls(faults, groups, rounds, pile, pushed, (pushed - before[pile]) % 2**64, needed)

    def error(self, timeout: float, capacity: int, recovery: str) -> Error | None:
        """The exception for the likeliest first cause, if anything has failed."""
        for fault, text in _MISUSES.items():
            if self.faults & fault:
                return DeviceError(f"{text}. {recovery}")
        if self.faults & Fault.SPLIT_GROUP:
            return SyncTimeout(
                "a sync could not complete, since part of a group had returned: the whole group"
                f" must reach each one. {recovery}"
            )
        if self.faults & Fault.TIMED_OUT:
            return SyncTimeout(
                f"a sync gave up after {timeout:g} s, and the launch's results are incomplete."
                " Every group that joins must reach every sync. If a phase can take that long,"
                f" raise the timeout. {recovery}"
            )
        if self.waiting > capacity:
            return CapacityError(
                f"one round pushed {self.waiting} items to a worklist of capacity {capacity}, and"
                " the results are incomplete. Start again with at least that capacity; later"
                f" rounds may need more. {recovery}",
                self.waiting,
            )
        if self.faults & Fault.INHERITED:
            text = "a kernel read a list that had failed, and saw it as empty"
            if needed := self.inherited_needed:
                return CapacityError(
                    f"{text}. It needed a capacity of {needed}. {recovery}", needed
                )
            return DeviceError(f"{text}. Call check() on that for the cause. {recovery}")
        if self.faults:
            return DeviceError(
                f"a kernel left a drain by `return`, and items were lost. {recovery}"
            )
        return None
