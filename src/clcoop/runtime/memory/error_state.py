"""Deferred errors: failures that the device knows of, and that the host raises at the next read.

It mirrors ``clcoop/private/error_state.h``.
"""

import enum
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clcoop.errors import CapacityError, DeviceError, Error, SyncTimeout
from clcoop.runtime.launch.commands import download
from clcoop.runtime.memory.pools import Pool

LENGTH = np.dtype([("total", "u8"), ("needed", "u8"), ("faults", "u4"), ("padding", "u4")])
FAULTS_OFFSET = 16


class ErrorBit(enum.IntFlag):
    """Those that pass from one result to the next. A structure has the other bits for its own."""

    FULL = 1
    INHERITED = 64
    TOO_LONG = 128
    NO_ITEMS = 256
    TIMED_OUT = 512
    BAD_POWER = 1024


_BAD_INPUTS = {
    ErrorBit.TOO_LONG: "the list x was longer than the mask, `out` or an array of `args` that it"
    " was given with: make that as long as the list's capacity",
    ErrorBit.NO_ITEMS: "the list x was empty, so it has no min or max",
    ErrorBit.BAD_POWER: "a fused function raised integers to a negative power: cast them to floats",
}


class DeferredError(NamedTuple):
    """A ``coop__error_state``, as the host has read it."""

    faults: int
    needed: int = 0

    def exception(self, holder: str, recovery: str = "", own: Error | None = None) -> Error:
        """For the likeliest first cause. `own` is the holder's, which others may explain."""
        for fault, text in _BAD_INPUTS.items():
            if self.faults & fault:
                return DeviceError(text)
        if self.faults & ErrorBit.TIMED_OUT:
            return SyncTimeout(
                f"this {holder} is incomplete: a kernel that filled it had a grid that could not"
                f" synchronise. Call check() on that for the cause.{recovery}"
            )
        if self.needed:
            return CapacityError(
                f"this {holder} is incomplete: a kernel that filled it used a list or worklist that"
                f" had overflowed. That one needed a capacity of {self.needed}.{recovery}",
                self.needed,
            )
        return own or DeviceError(
            f"this {holder} may be wrong: a kernel that filled it used a list or grid that had"
            f" failed. Call check() on that one for the cause.{recovery}"
        )


class ErrorState:
    """Whether the arrays of one call can be trusted. No later call writes to it."""

    __slots__ = ("events", "is_clean", "memory", "queue")

    def __init__(self, pool: Pool) -> None:
        """Its memory is dirty. Whoever uses that out of the pool's order must hold on to it."""
        self.queue, self.memory = pool.queue, pool.take(LENGTH.itemsize)
        self.events: list[cl.Event] = []
        self.is_clean = False  # known to be

    def check(self) -> None:
        """Wait, and raise any failure."""
        record = download(self.queue, self.events, self.memory, np.empty((), LENGTH))
        if record["faults"]:
            raise DeferredError(int(record["faults"]), int(record["needed"])).exception("array")
        self.is_clean = True
