"""The host side of ``hash.h``: a table's memory, its launches and its failures."""

import bisect
import functools
import secrets
from typing import Any, NamedTuple, SupportsIndex

import numpy.typing as npt
import pyopencl as cl

from clcoop.errors import CapacityError, DeviceError
from clcoop.expr.c_types import check_dtype
from clcoop.runtime import dtypes
from clcoop.runtime.build.cache import cached
from clcoop.runtime.build.compiler import Recipe
from clcoop.runtime.device.paths import Target
from clcoop.runtime.device.probes import target_of
from clcoop.runtime.launch import commands
from clcoop.runtime.launch.events import ENQUEUE_LOCK, is_in_order
from clcoop.runtime.launch.fitting import build_own, check_fit, fitted, group_size_for
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.prepared import (
    BareKernel,
    PreparedLaunch,
    SizedLaunch,
    Slot,
    enqueue_in_turn,
)
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.error_state import DeferredError
from clcoop.runtime.memory.pools import Allocator, Memory, read_only
from clcoop.structures.hash.layout import MOST_KEY_BYTES, STATE_BYTES, TableLayout, shape_of
from clcoop.structures.items import Undoable, checked_capacity
from clcoop.structures.sized_buffer import RECOVERY
from clcoop.structures.storage import Undo
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import HASH_POLICIES

_MISUSES = {  # by their bits' numbers
    LAYOUT.HASH_NOT_NUMBERED: "a kernel asked for a key's number: make the HashSet with"
    " numbered=True",
    LAYOUT.HASH_ERASED_NUMBER: "a kernel erased from a numbered HashSet, which would leave a gap"
    " in its numbers",
    LAYOUT.HASH_PILED_UP: "one launch erased the same keys and added them again over and over,"
    " and each time takes a slot until the launch ends: use several launches, or a map of flags",
    LAYOUT.HASH_MIXED_NUMBERS: "one launch both inserted into a HashSet and called"
    " coop_set_number, and a key shows before its number: look the numbers up in a later launch",
    LAYOUT.HASH_MIXED_VALUES: "one launch called coop_map_insert and also read or updated that"
    " HashMap's values, and a key shows before its value: use two launches, or add the keys with"
    " coop_map_at or coop_map_claim",
}
_GROUP_SLOTS = 4096  # the fewest that are worth another group
_ERASES = "coop_set_erase", "coop_map_erase"


class Memories(NamedTuple):
    """All that growing replaces."""

    layout: TableLayout
    slots: Memory
    state: Memory


class TableStorage(Undoable):
    def __init__(
        self,
        queue: cl.CommandQueue,
        layout: TableLayout,
        capacity: SupportsIndex,
        initial: npt.NDArray[Any] | None,
        allocator: Allocator | None,
    ) -> None:
        super().__init__(queue, allocator)
        self._dtype, self._value_dtype = layout.key_dtype, layout.value_dtype
        check_dtype("a key", self._dtype, has_double=True)  # it is compared by its bits
        if self._dtype.itemsize > MOST_KEY_BYTES:
            raise ValueError(
                f"a key may have at most {MOST_KEY_BYTES} bytes, and"
                f" {dtypes.describe(self._dtype)} has {self._dtype.itemsize}"
            )
        self._limit = _limit_of(layout, queue.device.max_mem_alloc_size)
        layout = layout._replace(capacity=checked_capacity(capacity, self._limit, self._dtype))
        self._blank = read_only(self._context, layout.blank(initial))
        self._seed = secrets.randbits(32)  # so that no choice or order of keys is slow each time
        self._owed: list[str] = []  # the kernels of finish.h that a call has left undone
        self._own = self._new_memories(queue, layout)

    def __len__(self) -> int:
        """Wait for the table, and count its keys.

        Returns:
            The number of distinct keys.

        Raises:
            Error: Any failure on the device, as `check` raises it.

        Example:
            >>> seen = clcoop.HashSet(queue, np.int32, capacity=10)
            >>> seen.insert([4, 1, 4])
            >>> len(seen)
            2
        """
        return self._check(self._queue)

    @property
    def capacity(self) -> int:
        """How many distinct keys fit. `reserve` and `collect` increase it."""
        return self._own.layout.capacity

    @property
    def nbytes(self) -> int:
        """The size of its memory on the device, in bytes."""
        return self._own.layout.table_bytes + self._own.layout.state_bytes

    @property
    def _state(self) -> Memory:
        return self._own.state

    # ---- Memory

    def _new_memories(self, queue: cl.CommandQueue, layout: TableLayout) -> Memories:
        slots, state = map(self._allocate, (layout.table_bytes, layout.state_bytes))
        new = Memories(layout, slots, state)
        self._run(queue, new, ["clear"], [self._events])
        return new

    def _reset(self, queue: cl.CommandQueue) -> None:
        self._run(queue, self._own, ["clear"], [self._events])
        self._is_abandoned = False

    def _run(
        self,
        queue: cl.CommandQueue,
        own: Memories,
        names: list[str],
        event_lists: list[list[cl.Event]],
        errors: Memory = None,
    ) -> cl.Event:
        """Enqueue those kernels of finish.h."""
        kernels = _launches(target_of(queue), own.layout)
        values = [own.slots, own.state, shape_of(own.layout, self._seed), self._blank, errors]
        with ENQUEUE_LOCK:
            launches = map(kernels.__getitem__, names)
            return enqueue_in_turn(queue, is_in_order(queue), launches, values, event_lists, [])

    def _settle(self, queue: cl.CommandQueue) -> None:
        """Before any use. The kernels do no harm if they run twice, so Ctrl-C loses nothing."""
        if self._is_abandoned:
            raise DeviceError(
                f"a launch on this {self._kind.name} was interrupted, or it is still within"
                f" clcoop.bind.{RECOVERY}"
            )
        if self._owed:
            self._run(queue, self._own, self._owed, [self._events])
            self._owed = []

    # ---- Launches

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        if self in launch.written or (writable and self in launch.tables):
            raise ValueError(
                f"kernel '{launch.kernel_name}' got one {self._kind.name} twice, and could change"
                " it: pass it once"
            )
        self._settle(launch.queue)
        launch.tables += (self,)
        own = self._own
        if writable:
            launch.errors = launch.errors or own.state
        shape = shape_of(own.layout, self._seed, writable)
        return *[own.slots] * len(self._kind.types), own.state, shape

    def _report(self, launch: Launch, after: cl.Event) -> cl.Event:
        if not launch.written:
            return after
        may_erase = launch.recipe is None or any(map(launch.recipe.may_name, _ERASES))
        names = finishing(may_erase and self in launch.written)
        return self._run(launch.queue, self._own, names, [[after]], launch.errors)

    # ---- Failures

    def _status(self, queue: cl.CommandQueue) -> Any:
        """Wait, and raise for any misuse."""
        self._unread, status = None, LAYOUT.status()
        with ENQUEUE_LOCK:
            self._settle(queue)
            read = commands.begin_download(queue, self._events, self._state, status)
        read.wait()
        for bit, text in _MISUSES.items():
            if status.faults >> bit & 1:
                raise DeviceError(f"{text}.{RECOVERY}")
        return status

    def _check(self, queue: cl.CommandQueue) -> int:
        status = self._status(queue)
        if status.length.error.faults:
            raise self._overflow(status.length.total)
        if faults := status.inherited.faults:
            cause = DeferredError(faults, status.inherited.needed, status.length.culprit)
            raise cause.exception(self._kind.name, RECOVERY)
        return int(status.length.total)

    def _overflow(self, needed: int) -> CapacityError:
        cause = (
            f"than its capacity of {self.capacity}. One of {needed} is enough for them: reserve it"
            " first, or use clcoop.collect if the kernel is safe to repeat"
            if needed > self.capacity
            else "than it had room for before reserve, so some may be lost"
        )
        return CapacityError(f"a {self._kind.name} got more keys {cause}.{RECOVERY}", needed)

    def _needed(self, queue: cl.CommandQueue) -> int:
        """Keys that found no room were counted each time, so it grows by steps."""
        if not (length := self._status(queue).length).error.faults:
            return self._check(queue)
        needed = max(int(length.total), self.capacity + 1)
        is_largest = self.capacity == self._limit
        return needed if is_largest else min(needed, 4 * self.capacity + 2**16, self._limit)

    def _checkpoint(self, queue: cl.CommandQueue, may_change_items: bool) -> Undo:
        layout, slots, state = self._own
        return self._back_up(queue, (slots, layout.table_bytes), (state, STATE_BYTES))


def finishing(may_erase: bool) -> list[str]:
    """The kernels of finish.h that follow a launch."""
    return ["finish", "find_anchors", "purge"] if may_erase else ["finish"]


@functools.lru_cache(maxsize=256)
def _limit_of(layout: TableLayout, largest_buffer: int) -> int:
    def is_too_large(capacity: int) -> bool:
        return layout._replace(capacity=capacity).table_bytes > largest_buffer

    return bisect.bisect(range(LAYOUT.HASH_MOST_KEYS + 1), False, key=is_too_large) - 1


def finish_kernels(target: Target, layout: TableLayout) -> tuple[dict[str, BareKernel], int, int]:
    """Those of finish.h, and the number and size of the groups for those that visit all slots."""
    sizes = {"KEY": layout.key_dtype.itemsize, "VALUE": layout.value_bytes}
    defines = "".join(f"#define COOP__FINISH_{name}_BYTES {size}\n" for name, size in sizes.items())
    kernels = build_own(Recipe(target, f"{defines}#include <clcoop/private/hash/finish.h>"))[0]
    policy, device = look_up(HASH_POLICIES, target.device), target.device
    groups = min(
        layout.slots // _GROUP_SLOTS + 1, policy.groups_per_unit * device.max_compute_units
    )
    return kernels, groups, group_size_for(target, policy.group_size)


@cached
def _launches(target: Target, layout: TableLayout) -> dict[str, SizedLaunch]:
    return fitted(target, functools.partial(_launches_on, layout))


def _launches_on(layout: TableLayout, target: Target) -> dict[str, SizedLaunch]:
    kernels, groups, group_size = finish_kernels(target, layout)
    slots, state, shape, blank, errors = map(Slot, range(5))
    finish = PreparedLaunch(kernels["coop__hash_finish"], (state, shape, errors))
    launches: dict[str, SizedLaunch] = {"finish": (finish, (1,), (1,))}
    for name in ("clear", "find_anchors", "purge"):
        check_fit(target, kernel := kernels[f"coop__hash_{name}"], group_size)
        launch = PreparedLaunch(kernel, (slots, state, shape, blank))
        launches[name] = launch, (groups * group_size,), (group_size,)
    return launches
