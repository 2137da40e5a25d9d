"""What clcoop knows of a buffer: where it lies, and which of its bytes may have failed.

The record hangs on PyOpenCL's object for the buffer, which all views of an array share.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.memory import strides
from clcoop.runtime.memory.error_state import ErrorState
from clcoop.runtime.memory.pools import Memory, Pool

_UNKNOWN_SIZE = 2**63


class Suspect(NamedTuple):
    """The items of one view between two bytes are only as good as `state` says."""

    state: ErrorState
    low: int
    high: int
    view: tuple[strides.Spread, int] | None = None  # with its offset; None for all those bytes


class Allocation:
    __slots__ = ("is_resident", "is_watched", "pool", "root", "size", "start", "suspects")

    def __init__(self, root: int, start: int, size: int, pool: Pool | None = None) -> None:
        self.root, self.start = root, start  # the buffer that it is a part of, and where in that
        self.size, self.pool = size, pool
        self.is_watched = False  # whether all its views are ResultArrays, whose reads check
        self.is_resident = False  # whether its root is known to have been used on the device
        self.suspects: Sequence[Suspect] = ()


_NO_MEMORY = Allocation(-1, 0, _UNKNOWN_SIZE)


def allocation_of(memory: Memory) -> Allocation:
    known: Allocation | None = getattr(memory, "clcoop_allocation", None)
    return known or (_NO_MEMORY if memory is None else describe(memory))


def describe(memory: Memory) -> Allocation:
    """Give `memory` a new record."""
    if isinstance(memory, cl.SVMPointer):
        return Allocation(0, memory.svm_ptr, memory.size or _UNKNOWN_SIZE)
    if (parent := memory.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)) is None:
        allocation = Allocation(memory.int_ptr, 0, memory.size)
    else:
        allocation = Allocation(parent.int_ptr, memory.get_info(cl.mem_info.OFFSET), memory.size)
    memory.clcoop_allocation = allocation
    return allocation


def distance_between(first: cla.Array, second: cla.Array) -> int | None:
    """How many bytes after `first` the `second` starts, if both lie in one buffer."""
    one, other = allocation_of(first.base_data), allocation_of(second.base_data)
    if one.root != other.root or not first.size or not second.size:
        return None
    return int(other.start + second.offset - one.start - first.offset)


def may_overlap(first: cla.Array, second: cla.Array) -> bool:
    """False only if they share no byte. Views such as ``a[::2]`` and ``a[1::2]`` share none."""
    distance = distance_between(first, second)
    spreads = map(strides.spread_of, (first, second))
    return distance is not None and strides.spreads_meet(*spreads, distance)


def same_places(first: cla.Array, second: cla.Array) -> bool:
    """Whether two arrays have, item for item, the same bytes and type."""
    is_alike = strides.kind_of_array(first).axes == strides.kind_of_array(second).axes
    return is_alike and first.dtype == second.dtype and distance_between(first, second) == 0


def error_states_of(array: cla.Array) -> list[ErrorState]:
    """Those that bear on the items of this view. An empty view has all of its memory's."""
    allocation = allocation_of(array.base_data)
    if not (suspects := allocation.suspects):
        return []
    suspects = [each for each in suspects if not each.state.is_clean]
    if len(suspects) == 1 and suspects[0][1:] == (0, allocation.size, None):  # as a call made it
        return [suspects[0].state]
    if suspects and array.size:
        (low, high), spread = strides.reach_of(array), strides.spread_of(array)
        suspects = [
            each
            for each in suspects
            if each.low < high and low < each.high
            if not each.view
            or strides.spreads_meet(each.view[0], spread, array.offset - each.view[1])
        ]
    return list(dict.fromkeys(each.state for each in suspects))


def check_array(array: cla.Array) -> None:
    """Raise what has failed in the making of these items. It waits if anything can have."""
    for state in error_states_of(array):
        state.check()


def note_written(array: cla.Array, states: Sequence[ErrorState]) -> None:
    """The items of this view are now as good as `states` say, whatever they were."""
    allocation = allocation_of(array.base_data)
    if (states or allocation.suspects) and array.size:
        (low, high), spread = strides.reach_of(array), strides.spread_of(array)
        is_dense = high - low == array.nbytes and not strides.may_repeat_places(spread)
        view = None if is_dense else (spread, array.offset)
        added = [Suspect(state, low, high, view) for state in states]
        with ENQUEUE_LOCK:  # other threads may be writing other views
            suspects = [each for each in allocation.suspects if not each.state.is_clean]
            if is_dense:
                suspects = [part for each in suspects for part in _outside(each, low, high)]
            allocation.suspects = [s for s in suspects if is_dense or s.view != view] + added


def _outside(suspect: Suspect, low: int, high: int) -> Iterator[Suspect]:
    if suspect.low < low:
        yield suspect._replace(high=min(suspect.high, low))
    if high < suspect.high:
        yield suspect._replace(low=max(suspect.low, high))
