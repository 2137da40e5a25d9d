"""Deferred errors: failures that the device knows of, and that the host raises at the next read.

Their bits and their memory are in ``clcoop/private/error_state.h``.
"""

from ctypes import sizeof
from typing import NamedTuple

import pyopencl as cl

from clcoop.errors import CapacityError, DeviceError, Error, SyncTimeout
from clcoop.runtime.launch.commands import read
from clcoop.runtime.launch.events import side_queue
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.memory.pools import Memory, Pool

STATE_BYTES = sizeof(LAYOUT.length)
FAULTS_OFFSET: int = LAYOUT.length.error.offset + LAYOUT.error_state.faults.offset

SEGMENTS_RULE = (
    "segments must be offsets that begin with 0, never fall, and end with the number of items"
)
_BAD_INPUTS = {
    LAYOUT.ERROR_TOO_LONG: "a list was longer than the mask, `out`, values or array of `args`"
    " that it was given with: make that as long as the list's capacity",
    LAYOUT.ERROR_NO_ITEMS: "the list x was empty, so it has no min or max, or it had too few items"
    " for its quantile or top_k",
    LAYOUT.ERROR_BAD_POWER: "a fused function raised integers to a negative power: cast them to"
    " floats",
    LAYOUT.ERROR_OUTSIDE: "the keep of a select used an index outside an array of its args or"
    " outside a row, or arithmetic on its numbers that has no result in its type, such as a"
    " division by zero: test for that first, as in `i > 0 && x != v[i - 1]`",
}
_BAD_ARGUMENTS = {  # which an input that was incomplete may explain
    LAYOUT.ERROR_BAD_SEGMENTS: SEGMENTS_RULE + ", and the first that does not is at index {}",
    LAYOUT.ERROR_BAD_KEY: "each key or index must be from 0 to size - 1, and the first that is not"
    " is at index {}",
    LAYOUT.ERROR_BAD_INDEX: "take or a fused function had an index out of range: each must be from"
    " -n to n - 1, where n is the length of the array along the axis",
    LAYOUT.ERROR_UNEQUAL: "a List was not as long as the keys, or the other list, that it was given"
    " with",
}


class DeferredError(NamedTuple):
    """A ``coop__error_state``, as the host has read it."""

    faults: int
    needed: int = 0
    culprit: int = 0  # as in its ``coop__length``

    def exception(self, holder: str, recovery: str = "", own: Error | None = None) -> Error:
        """For the likeliest first cause. `own` is the holder's, which others may explain."""
        for fault, text in _BAD_INPUTS.items():
            if self.faults & fault:
                return DeviceError(text)
        if self.faults & LAYOUT.ERROR_TIMED_OUT:
            return SyncTimeout(
                f"this {holder} is incomplete: a kernel that filled it had a grid that could not"
                f" synchronise. Call check() on that for the cause.{recovery}"
            )
        if self.needed:
            return CapacityError(
                f"this {holder} is incomplete: a kernel that filled it used a list, worklist or"
                " table that had overflowed, or the rows of a Ragged that had. That one"
                f" needed a capacity of {self.needed}.{recovery}",
                self.needed,
            )
        index = ~self.culprit % 2**64
        for fault, text in _BAD_ARGUMENTS.items():
            if self.faults & fault:  # 32-bit atomics can tell no later index
                return DeviceError(
                    text.format(f"{index} or later" if index == 2**32 - 1 else index)
                )
        return own or DeviceError(
            f"this {holder} may be wrong: a kernel that filled it used a list, table or grid that"
            " had failed, or the rows of a Ragged that had. Call check() on that one for the"
            f" cause.{recovery}"
        )


class Epoch:
    """A grid's launches from one reset to the next."""

    is_over = False  # or its failure has been raised


class ErrorState:
    """Whether the arrays of one call can be trusted. No later call writes to it."""

    __slots__ = ("epoch", "events", "is_clean", "memory", "queue")

    def __init__(self, pool: Pool, memory: Memory = None, *events: cl.Event) -> None:
        """Its memory is the pool's, and dirty unless given. Whoever uses that out of the pool's
        order must hold on to it."""
        self.queue, self.memory = pool.queue, memory or pool.take(STATE_BYTES)
        self.events = list(events)
        self.is_clean = False  # known to be
        self.epoch: Epoch | None = None  # of the grid whose launch it follows

    def check(self) -> None:
        """Wait, and raise any failure."""
        state = read(self.queue, self.events, self.memory, LAYOUT.length())
        if faults := state.error.faults:
            if self.epoch:
                self.epoch.is_over = True
            raise DeferredError(faults, state.error.needed, state.culprit).exception("array")
        self.is_clean = True


def settle(states: list[ErrorState]) -> None:
    """Find out which of those that are ready are clean."""
    queue = side_queue(states[0].queue.context, states[0].queue.device)
    for state in states:
        if not any(event.command_execution_status for event in state.events):
            state.is_clean = not read(queue, [], state.memory, LAYOUT.length()).error.faults
