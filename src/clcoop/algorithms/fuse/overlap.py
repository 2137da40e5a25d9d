"""Refuses a fused call whose writes could reach items before they are read."""

from collections.abc import Sequence
from typing import NamedTuple

import pyopencl.array as cla

from clcoop.algorithms.fuse.layout import View
from clcoop.runtime.memory.allocation import distance_between
from clcoop.runtime.memory.strides import spreads_meet


class Hazard(NamedTuple):
    """Two views that may not meet."""

    written: View
    other: View
    may_coincide: bool  # item for item, so that each is read before it is written


def check_hazards(hazards: Sequence[Hazard], arrays: Sequence[cla.Array]) -> None:
    for written, other, may_coincide in hazards:
        if (distance := distance_between(arrays[written.array], arrays[other.array])) is None:
            continue
        distance += other.field_offset - written.field_offset
        is_safe = may_coincide and distance == 0
        if not is_safe and spreads_meet(written.spread, other.spread, distance):
            raise ValueError(
                f"{written.label} overlaps {other.label}, so items could be overwritten before"
                " they are used: pass a copy. Only out= may be the very same view as an input,"
                " unless it is for a total or the function assigns to that input"
            )
