"""A grid's state as the host reads it. It mirrors ``clcoop/private/grid_state.h``."""

import enum
import struct
from typing import NamedTuple

from clcoop.errors import CapacityError, DeviceError, Error, SyncTimeout

STATUS = struct.Struct("=2I4QI84x2Q")  # the state, as far as `pushed`
PUSHED_OFFSET = 128
MEETINGS_OFFSET = 256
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

    @classmethod
    def parse(cls, record: bytes) -> "Status":
        faults, groups, *before, _, rounds, pile, first, second = STATUS.unpack(record)
        pushed = (first, second)[pile]
        return cls(faults, groups, rounds, pile, pushed, (pushed - before[pile]) % 2**64)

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
        return None
