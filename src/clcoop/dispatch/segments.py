"""How a call's items are divided into rows or segments. See private/tiles/segments.h."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.dispatch.call import call
from clcoop.dispatch.operands import (
    ArrayInput,
    Operand,
    Side,
    along,
    check_integers,
    dense_side,
    host_integers,
    null_view,
)
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.tiling import launch_for_each
from clcoop.runtime.launch.prepared import Slot
from clcoop.runtime.memory.error_state import SEGMENTS_RULE
from clcoop.structures.list.list import List

Offsets = ArrayInput | List | Sequence[int]
_NO_OFFSETS = dense_side(np.dtype(np.int64))


class Segments(NamedTuple):
    size: int  # of all the items; for a list, the most
    length: Slot | None  # their coop__length, if that is on the device
    row_length: int  # with offsets, the size
    offsets: Operand | None = None
    empty_rows: int = 0

    @property
    def number(self) -> int:
        """Of the segments; for a list of offsets, the most."""
        if self.offsets:
            return self.offsets.size - 1
        return self.size // self.row_length if self.row_length else self.empty_rows

    @property
    def side(self) -> Side:
        return self.offsets.side if self.offsets else _NO_OFFSETS

    @property
    def arguments(self) -> tuple[object, ...]:
        """The SEGMENT_PARAMETERS."""
        view = (self.offsets,) if self.offsets else null_view()
        counts = self.offsets and self.offsets.length, self.number + 1
        return self.length, self.size, *counts, max(self.row_length, 1), *view


def rows_of(x: Operand, axis: int | None) -> Segments:
    """Those of ``along(x, axis)``."""
    return Segments(x.size, x.length, x.size if axis is None else along(x, axis).shape[-1])


def given_segments(segments: Any, x: object) -> Any:
    """A user's, as a call's argument. Those on the host are checked at once."""
    if segments is None or isinstance(segments, (cla.Array, List)):
        return segments
    if isinstance(segments, tuple) and any(isinstance(each, cla.Array) for each in segments):
        raise TypeError("segments must be the offsets alone, such as the first of Ragged.arrays()")
    offsets = host_integers("segments", segments)
    if offsets.ndim == 1 and offsets.size:
        if offsets[0]:
            raise ValueError(f"{SEGMENTS_RULE}, but they begin with {offsets[0]}")
        if (falls := np.flatnonzero(offsets[1:] < offsets[:-1])).size:
            raise ValueError(f"{SEGMENTS_RULE}, but they fall after segments[{falls[0]}]")
        if isinstance(x, (cla.Array, np.ndarray)) and x.ndim == 1 and offsets[-1] != x.size:
            raise ValueError(f"{SEGMENTS_RULE}, but they end with {offsets[-1]}, not {x.size}")
    return offsets


def divided(plan: Plan, rows: Segments, given: Argument) -> Segments:
    """One row, divided by a user's offsets, which have yet to be checked."""
    offsets = plan.read(as_operand(given, "segments"))
    check_integers(offsets)
    if len(offsets.shape) != 1 or not offsets.size:
        raise ValueError(f"{SEGMENTS_RULE}, in one dimension, but they have shape {offsets.shape}")
    return rows._replace(offsets=offsets)


def checked(plan: Plan, segments: Segments) -> Segments:
    """The same segments, of which later launches find none if the offsets are bad."""
    entry, views = Path(__file__).with_suffix(".cl"), {"offsets": segments.side}
    arguments = *segments.arguments, plan.faults()
    launch_for_each(
        plan, entry, "check_offsets", segments.number, arguments, views, {"HAS_OFFSETS": True}
    )
    return segments._replace(length=plan.faults())


def check_at_once(
    x: List, segments: Any, queue: cl.CommandQueue | None, wait_for: Iterable[cl.Event] | None
) -> None:
    """Before work in place, since the list would lose its items if that failed."""
    call(_plan_check, (), ("x", "segments"), (x, segments), queue, None, wait_for).get()


def _plan_check(plan: Plan, given: Argument, offsets: Argument) -> Operand:
    checked(plan, divided(plan, rows_of(plan.read(given), None), offsets))
    return plan.new_array((), np.dtype(np.uint8))
