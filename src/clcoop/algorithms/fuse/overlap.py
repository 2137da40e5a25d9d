"""Refuses a fused call whose writes could reach items before they are read."""

from collections.abc import Sequence
from typing import NamedTuple

from clcoop.algorithms.fuse.layout import View
from clcoop.runtime.memory import strides
from clcoop.runtime.memory.pools import Memory


class Hazard(NamedTuple):
    """Two views that may not meet."""

    written: View
    other: View
    may_coincide: bool  # item for item, so that each is read before it is written
    near: range  # the distances between their arrays at which they could meet


def hazard(written: View, other: View, may_coincide: bool) -> Hazard:
    first, second = (reach(view) for view in (written, other))
    near = range(first.start - second.stop + 1, first.stop - second.start)
    return Hazard(written, other, may_coincide, near if first and second else range(0))


def reach(view: View) -> range:
    """The bytes that it covers, from its array's offset."""
    layout = strides.layout_of(view.shape, view.strides, view.field_offset, view.dtype.itemsize)
    return range(layout.low, layout.high)


def check_hazards(
    hazards: Sequence[Hazard], memories: Sequence[Memory], offsets: Sequence[int]
) -> None:
    places = {}
    for memory in memories:
        if memory is not None and id(memory) not in places:
            places[id(memory)] = strides.locate(memory)
    for written, other, may_coincide, near in hazards:
        root, start = places[id(memories[written.array])]
        other_root, other_start = places[id(memories[other.array])]
        if root != other_root:
            continue
        distance = int(other_start + offsets[other.array] - start - offsets[written.array])
        if distance in near:
            distance += other.field_offset - written.field_offset
            is_safe = may_coincide and distance == 0
            if not is_safe and strides.spreads_meet(written.spread, other.spread, distance):
                raise ValueError(
                    f"{written.label} overlaps {other.label}, so items could be overwritten before"
                    " they are used: pass a copy. Only out= may be the very same view as an input,"
                    " unless it is for a total or the function assigns to that input"
                )
