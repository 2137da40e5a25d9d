"""The arrays that clcoop returns: their reads raise deferred errors, and their memory is pooled."""

import contextlib
import sys
import types
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime.device import forks
from clcoop.runtime.launch.events import keep_until
from clcoop.runtime.memory import allocation as records
from clcoop.runtime.memory import transfers
from clcoop.runtime.memory.allocation import Allocation, allocation_of, note_written
from clcoop.runtime.memory.error_state import ErrorState
from clcoop.runtime.memory.pools import Allocator, Memory, Pool, allocate, allocate_once
from clcoop.runtime.pyopencl_compat import FillableArray


def result_memory(pool: Pool, allocator: Allocator | None, nbytes: int) -> Memory:
    """For an array that only ResultArrays will view."""
    if allocator is None:
        memory = pool.take(nbytes)
        memory.clcoop_allocation = allocation = Allocation(memory.int_ptr, 0, nbytes, pool)
    else:
        allocation = records.describe(memory := allocate(pool.context, allocator, nbytes))
    allocation.is_watched = True
    return memory


def result_array(
    attributes: dict[str, Any],
    queue: cl.CommandQueue,
    allocator: Allocator | None,
    memory: Memory,
    events: list[cl.Event],
) -> cla.Array:
    """`attributes` come from `array_attributes`."""
    array = object.__new__(ResultArray)
    array.__dict__ = own = attributes.copy()
    own["queue"], own["allocator"] = queue, allocator
    own["base_data"], own["events"] = memory, events
    return array


def note_made(memory: Memory, states: Sequence[ErrorState]) -> None:
    """All of this new memory is as good as `states` say."""
    allocation = allocation_of(memory)
    allocation.suspects = [records.Suspect(state, 0, allocation.size) for state in states]


def _references(array: Any) -> int:
    return sys.getrefcount(array.base_data)


_SOLE_REFERENCE = _references(types.SimpleNamespace(base_data=object()))


def try_to_watch(array: cla.Array, own_references: int) -> bool:
    """Have each read of the array's memory check it for errors, if all its views are within reach.
    Those of a user's array are if there are none yet: nothing else refers to its memory, but for
    the caller's `own_references`."""
    allocation = allocation_of(array.base_data)
    if allocation.is_watched and isinstance(array, ResultArray):
        return True
    is_own_buffer = allocation.root == getattr(array.base_data, "int_ptr", None)
    is_alone = is_own_buffer and _references(array) == _SOLE_REFERENCE + own_references
    if not is_alone or type(array) not in (cla.Array, ResultArray):
        return False
    array.__class__, allocation.is_watched = ResultArray, True
    return True


class _Inheriting:
    """The allocator that an array shows while it may have failed. PyOpenCL takes the memory of
    copies and of arithmetic's results from there, and so those get the array's error states."""

    def __init__(self, context: Any, allocator: Allocator | None, states: list[ErrorState]) -> None:
        self.context, self.allocator, self.states = context, allocator, states

    def __call__(self, nbytes: int) -> Memory:
        memory = allocate_once(self.context, self.allocator, nbytes)
        records.describe(memory).is_watched = True
        note_made(memory, self.states)
        return memory


class _Mapping:
    """Holds a view for as long as a map of it lives, and then until the map has been released."""

    def __init__(self, view: cla.Array, pool: Pool) -> None:
        self._view, self._pool = view, pool

    def __del__(self) -> None:
        self._pool.set_aside.append((self._view.base_data, self._view))


class ResultArray(FillableArray):
    """algorithms/fuse/masks.py adds `astype`, and the operators that take bools."""

    base_data: Any = None  # if the constructor has failed

    def __del__(self) -> None:
        allocation = getattr(self.base_data, "clcoop_allocation", None)
        if allocation is None or (pool := allocation.pool) is None:
            return
        if self.queue is None or (self.queue is pool.queue and pool.in_order):
            pool.give_up(self.base_data, self.events)
            return
        # PyOpenCL leaves no event on an array that it only reads, so wait for the whole queue.
        with contextlib.suppress(cl.Error):
            keep_until([cl.enqueue_marker(self.queue), *self.events], self.base_data)
            self.queue.flush()

    @property
    def allocator(self) -> Any:
        own, states = vars(self)["allocator"], records.error_states_of(self)
        return _Inheriting(self.context, own, states) if states else own

    @allocator.setter
    def allocator(self, given: Any) -> None:
        vars(self)["allocator"] = given.allocator if isinstance(given, _Inheriting) else given

    # ---- Reads

    def get(self, *args: Any, **options: Any) -> Any:
        self._check()
        queue = None if args or options else self.queue
        if not (queue and self.size and self.flags.c_contiguous):
            return super().get(*args, **options)
        host, memory, offset = np.empty(self.shape, self.dtype), self.base_data, self.offset
        if not transfers.is_staged(queue, self.nbytes) or not transfers.try_to_read(
            queue, self.events, memory, offset, host
        ):
            waits = list(self.events)  # which another thread may replace
            cl.enqueue_copy(queue, host, memory, src_offset=offset, wait_for=waits)
        return host

    def get_async(self, *args: Any, **options: Any) -> Any:
        self._check()
        return super().get_async(*args, **options)

    def map_to_host(self, queue: cl.CommandQueue | None = None, *args: Any, **options: Any) -> Any:
        self._check()
        answer = super().map_to_host(queue, *args, **options)
        if (pool := allocation_of(self.base_data).pool) is not None:
            mapped = answer[0] if isinstance(answer, tuple) else answer
            mapped.base.clcoop_mapping = _Mapping(self.with_queue(queue or self.queue), pool)
        return answer

    def copy(self, *args: Any, **options: Any) -> Any:
        self._lend(args[0] if args else options.get("queue"))
        return super().copy(*args, **options)

    def _check(self) -> None:
        if forks.is_forked and self.queue is not None:
            forks.check(self.queue)
        records.check_array(self)

    def _lend(self, queue: object) -> None:
        """Keep a view on `queue` for as long as this array lives, for the sake of its __del__."""
        if isinstance(queue, cl.CommandQueue) and queue is not self.queue:
            vars(self).setdefault("_lent", {})[queue] = self.with_queue(queue)

    # ---- Writes, which replace failed items

    def fill(self, value: Any, *args: Any, **options: Any) -> Any:
        if self.dtype.kind == "b":
            self.view(np.uint8).fill(bool(value), *args, **options)  # type: ignore[no-untyped-call]
        else:
            super().fill(value, *args, **options)
        self._was_replaced()
        return self

    def set(self, *args: Any, **options: Any) -> None:
        super().set(*args, **options)
        self._was_replaced()

    def setitem(self, subscript: Any, value: Any, *args: Any, **options: Any) -> None:
        states = records.error_states_of(value) if isinstance(value, cla.Array) else []
        if isinstance(subscript, cla.Array) or not allocation_of(self.base_data).is_watched:
            while states:  # no later read of these items would check them
                states.pop().check()
        super().setitem(subscript, value, *args, **options)
        if not isinstance(subscript, cla.Array):
            note_written(self[subscript], states)

    def _was_replaced(self) -> None:
        note_written(self, ())
