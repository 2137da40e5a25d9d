"""Passes a grid's failure on to the arrays of clcoop's own that its launch could write.

A user's kernel may leave any of an array's items as they were, so it adds to the array's earlier
failures. But one that has since been raised, or cleared, does not outlast another
launch, so that a program can try again with the same arrays.
"""

import pyopencl as cl

from clcoop.runtime.launch.structure import Launch, Structure
from clcoop.runtime.memory.allocation import allocation_of, error_states_of, note_written
from clcoop.runtime.memory.error_state import ErrorState, settle

_MANY_STATES = 16  # of one array, which is then rid of those that have turned out clean


def pass_on_failure(launch: Launch, grid: Structure | None, after: cl.Event) -> cl.Event:
    """For `launch.results`. Gives the last event. The caller holds ENQUEUE_LOCK."""
    arrays = [each for each in launch.results if allocation_of(each.base_data).is_watched]
    added: list[ErrorState] = []
    if grid is not None and arrays:
        added.append(grid._error_state(launch, after))
        after = added[0].events[0]
    for array in arrays:
        earlier = error_states_of(array)
        kept = [each for each in earlier if not _is_outdated(each, added)]
        if added or kept != earlier:
            note_written(array, kept + added)
        if added and kept and len(kept) % _MANY_STATES == 0:
            settle(kept)
    return after


def _is_outdated(state: ErrorState, added: list[ErrorState]) -> bool:
    """A grid that has failed fails each later launch too, so the newest of its states will do."""
    epoch = state.epoch
    return epoch is not None and (epoch.is_over or any(each.epoch is epoch for each in added))
