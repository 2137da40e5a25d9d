"""A grid's device memory, and its part in launches. Grid and Worklist add the users' calls."""

import itertools
import math
import numbers
import secrets
from ctypes import sizeof
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
import pyopencl as cl

from clcoop.errors import CapacityError, DeviceError, Error, SyncTimeout
from clcoop.runtime.counts import checked_count
from clcoop.runtime.device import paths
from clcoop.runtime.device.probes import target_of
from clcoop.runtime.launch import commands, kinds, unread, watchdog
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.layouts import LAYOUT
from clcoop.runtime.launch.ndrange import NDRange, Size, SizeLimits
from clcoop.runtime.launch.prepared import Slot
from clcoop.runtime.launch.structure import Launch
from clcoop.runtime.memory.error_state import Epoch, ErrorState
from clcoop.runtime.memory.pools import Allocator, Memory, pool_of
from clcoop.structures.storage import Storage, Undo, finish_kernel
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import GRID_POLICIES

NEVER = 2**32 - 1  # as a number of groups
_MOST_TICKS = 2**62
_DEFERRED_PER_GROUP = 256  # at most; few groups may be large ones
# A stamp must differ from what earlier launches, of any process, left in local memory.
_launch_numbers = itertools.count(secrets.randbits(30))
_BARRIERS = LAYOUT.grid_state.barriers

_JOIN = "begin the kernel with `if (!coop_grid_join(name)) return;`"
ONE_DRAIN = (
    "under clcoop.drain, each launch of a kernel must reach one COOP_DRAIN or COOP_DRAIN_NESTED,"
    " once, and no coop_worklist_next"
)
_MISUSES = {
    LAYOUT.GRID_NOT_JOINED: f"a kernel used a grid that it had not joined: {_JOIN}",
    LAYOUT.GRID_JOINED_TWICE: f"a kernel called coop_grid_join twice: {_JOIN}, and join nowhere"
    " else",
    LAYOUT.GRID_BAD_INDEX: "coop_worklist_get was given an index that is not below"
    " coop_worklist_size",
    LAYOUT.GRID_REPEATED: "clcoop.drain launches a kernel several times, and this one would repeat"
    " the shared loops or pushes before its drain: put them within"
    " `if (!coop_worklist_is_resumed(name))`",
    LAYOUT.GRID_NOT_ONE_DRAIN: ONE_DRAIN,
    LAYOUT.GRID_TOO_MANY_PUSHES: "one run of a drain's body pushed more items than max_pushes"
    " allows, so some may have been lost: give clcoop.drain a larger one",
}


class Profile(NamedTuple):
    """What the probe found out about a device."""

    groups: int  # of the usual size, that ran together
    ticks_per_second: float = 0  # or more than that, but never less
    flags_from: int = NEVER  # the fewest groups for which flags are faster than a counter
    obstacle: str = ""  # why a grid is one group, if it is
    overrun: float = 1.0  # the factor by which a wait may outlast its timeout, beside a watchdog


class _Default(float):
    """Tells a timeout that was left out from the same number."""


DEFAULT_TIMEOUT: float = _Default(10.0)


def groups_that_may_fit(device: cl.Device, group_size: int) -> int:
    """At least as many as can run together. On a CPU, threads without a core do not count."""
    if device.type & cl.device_type.CPU:
        return paths.usable_threads(device)
    policy = look_up(GRID_POLICIES, device)
    per_unit = min(policy.groups_per_unit, max(1, policy.items_per_unit // group_size))
    return device.max_compute_units * per_unit


def checked_timeout(timeout: object) -> float:
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real):
        raise TypeError(f"timeout must be a number of seconds, not {type(timeout).__name__}")
    if not 0 < float(timeout) < math.inf:
        raise ValueError(f"timeout must be a positive, finite number of seconds, not {timeout}")
    return float(timeout)


def waiting_items(state: Any) -> int:
    """How many wait for their round or, after an overflow, how many would."""
    frontier = state.progress.frontier
    return int(state.pushed[frontier] - state.progress.pushed_before[frontier]) % (1 << 64)


class GridStorage(Storage):
    _kind = kinds.GRID
    _capacity = 0  # a worklist's
    _recovery = "Launches since then did nothing; the grid works again from here on."

    def __init__(
        self,
        queue: cl.CommandQueue,
        profile: Profile,
        timeout: float,
        max_groups: SupportsIndex | None = None,
        allocator: Allocator | None = None,
    ) -> None:
        super().__init__(queue, allocator)
        self._device = queue.device
        self._profile, self._timeout = profile, checked_timeout(timeout)
        self._policy = policy = look_up(GRID_POLICIES, self._device)
        self._most_groups = 1 if profile.obstacle else groups_that_may_fit(self._device, 1)
        if max_groups is not None:
            self._most_groups = min(self._most_groups, checked_count("max_groups", max_groups, 1))
        self._groups = min(profile.groups, self._most_groups)

        on_cpu = self._device.type & cl.device_type.CPU  # whichever shape its kernels have
        quiet_seconds = (GRID_POLICIES["cpu"] if on_cpu else policy).quiet_seconds
        if watchdog.may_have_watchdog(self._device):
            # A group waits this long for each of the others to join.
            longest_quiet = watchdog.JOIN_SECONDS / profile.overrun / self._most_groups
            quiet_seconds = min(quiet_seconds, longest_quiet)
            if isinstance(timeout, _Default):
                self._timeout = watchdog.SYNC_SECONDS / profile.overrun
        self._shape = shape = LAYOUT.grid_shape(capacity=self._capacity)
        shape.timeout_ticks, shape.quiet_ticks = (
            math.ceil(min(seconds * profile.ticks_per_second, _MOST_TICKS))
            for seconds in (self._timeout, quiet_seconds)
        )
        shape.most_groups, shape.flags_from = self._most_groups, profile.flags_from
        shape.longest_range = policy.longest_range
        shape.most_deferred = min(
            _DEFERRED_PER_GROUP * self._most_groups,
            policy.deferred_per_unit * self._device.max_compute_units,
        )
        self._group_memory = cl.LocalMemory(sizeof(LAYOUT.grid_group))
        self._known_range: tuple[object, object, NDRange] | None = None

        self._kernel_numbers: dict[str, int] = {}
        self._culprit, self._epoch = 0, Epoch()
        self._launch_queue = queue  # the latest launch's
        self._zeroed_bytes = sizeof(LAYOUT.grid_state) + LAYOUT.GRID_FLAG_BYTES * shape.most_groups
        scratch = 2 * LAYOUT.GRID_SLOT_BYTES * shape.most_groups
        scratch += sizeof(LAYOUT.deferred_range) * shape.most_deferred
        self._state = self._allocate(self._zeroed_bytes + scratch)
        self._reset(queue)

    def __del__(self) -> None:
        self._epoch = Epoch()  # a mere warning must not end the arrays' failure
        super().__del__()

    @property
    def timeout(self) -> float:
        """The seconds that one sync waits, at least, before it gives up."""
        return self._timeout

    @property
    def max_groups(self) -> int:
        """The most work-groups that any launch can have, whatever their size. Size arrays by it."""
        return self._most_groups

    @property
    def groups(self) -> int:
        """How many work-groups took part in the latest launch. It waits, and raises any failure.

        Before the first launch, it is how many groups of the usual size can run together.
        """
        self._check(self._queue)
        return self._groups

    # ---- Launches

    def _ndrange(self, limits: SizeLimits, local_size: Size | None) -> NDRange:
        known = self._known_range
        is_constant = local_size is None or isinstance(local_size, int | tuple)
        if known and known[0] is limits and is_constant and known[1] is local_size:
            return known[2]
        if limits.device != self._device:
            raise ValueError(
                f"the {self._kind.name.lower()} was made for {self._device.name}, and the kernel"
                " was built for another device"
            )
        ndrange = limits.grid(local_size, self._policy.group_size, self._groups_to_launch)
        self._known_range = (limits, local_size, ndrange)
        return ndrange

    def _groups_to_launch(self, group_size: int) -> int:
        return min(self._most_groups, groups_that_may_fit(self._device, group_size))

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        numbers = self._kernel_numbers
        self._shape.kernel_number = numbers.setdefault(launch.kernel_name, len(numbers) + 1)
        others_errors, launch.errors = launch.errors, launch.errors or self._state
        return self._state, self._group_memory, self._next_shape(launch.queue), others_errors

    def _error_state(self, launch: Launch, after: cl.Event) -> ErrorState:
        state = ErrorState(pool_of(launch.queue))
        finisher = finish_kernel(target_of(launch.queue), "grid")
        arguments = [self._state, launch.errors, state.memory]
        state.events.append(finisher.follow(launch, after, (1,), (1,), arguments))
        state.epoch = self._epoch
        launch.pooled.extend([state.memory] * (not launch.in_order))
        return state

    def _next_shape(self, queue: cl.CommandQueue) -> bytes:
        """For one launch. The caller holds ENQUEUE_LOCK."""
        if self._barriers_used == LAYOUT.BARRIER_STATES:
            self._renew(queue, _BARRIERS.offset, _BARRIERS.size)
        self._shape.stamp = 2 + 2 * (next(_launch_numbers) % (2**31 - 1))
        self._shape.barrier_index = self._barriers_used
        self._barriers_used += 1
        self._launch_queue = queue
        return bytes(self._shape)

    # ---- Reading and resetting

    def _renew(self, queue: cl.CommandQueue, offset: int, size: int) -> None:
        """Zero a part that holds the barrier states. The caller holds ENQUEUE_LOCK."""
        commands.zero(queue, self._events, self._state, offset, size)
        self._barriers_used = 0

    def _reset(self, queue: cl.CommandQueue) -> None:
        with ENQUEUE_LOCK:
            self._renew(queue, 0, self._zeroed_bytes)
            self._epoch.is_over = True
            self._is_abandoned, self._epoch = False, Epoch()

    def _checkpoint(self, queue: cl.CommandQueue, may_change_items: bool) -> Undo:
        return self._back_up(queue, *self._lasting_parts())

    def _lasting_parts(self) -> list[tuple[Memory, int]]:
        """What a launch leaves for the next. Each has a barrier state of its own."""
        return [(self._state, _BARRIERS.offset)]

    def _check(self, queue: cl.CommandQueue) -> Any:
        """Returns the coop__grid_state, but for its barriers."""
        self._unread = None
        if self._launch_queue is not queue:
            # Intel's CPU runtime counts the host's thread among its own, and has its help only
            # while the host waits for that queue. A join would wait for it in vain.
            for event in list(self._events):
                event.wait()
        state = LAYOUT.grid_state()
        start = np.frombuffer(state, np.uint8, _BARRIERS.offset)
        commands.download(queue, self._events, self._state, start)
        self._groups = state.groups or self._groups
        if error := self._failure(state):
            self._culprit, self._epoch.is_over = state.status.culprits[0], True
            if not self._kind.types:  # so nothing is lost by starting afresh
                self._reset(queue)
            raise error
        return state

    def _failed_launches(self) -> list[str]:
        numbered = self._kernel_numbers.items()
        return [unread.name_of(kernel) for kernel, number in numbered if number == self._culprit]

    def _failure(self, state: Any) -> Error | None:
        """The exception for the likeliest first cause, if anything has failed."""
        faults, inherited, recovery = state.status.faults, state.status.inherited, self._recovery
        for fault, text in _MISUSES.items():
            if faults & fault:
                return DeviceError(f"{text}. {recovery}")
        if faults & LAYOUT.GRID_SPLIT_GROUP:
            return SyncTimeout(
                "a sync could not complete, since part of a group had returned: the whole group"
                f" must reach each one. {recovery}"
            )
        if faults & LAYOUT.GRID_TIMED_OUT:
            return SyncTimeout(
                f"a sync gave up after {self._timeout:g} s, and the launch's results are"
                " incomplete. Every group that joins must reach every sync. If a phase can take"
                f" that long, raise the timeout. {recovery}"
            )
        # A drain that was left halfway has not said where its counters stood.
        is_counted = faults & LAYOUT.GRID_FULL or not state.progress.is_draining
        if is_counted and (waiting := waiting_items(state)) > self._capacity:
            return CapacityError(
                f"one round pushed {waiting} items to a worklist of capacity {self._capacity}, and"
                " the results are incomplete. Start again with at least that capacity; later"
                f" rounds may need more, unless clcoop.drain makes room for them. {recovery}",
                waiting,
            )
        if inherited.faults or faults & LAYOUT.GRID_INHERITED:
            text = "a kernel used a table that failed, or a list that had, which it saw as empty"
            if needed := inherited.needed:
                cause = f"{text}. It needed a capacity of {needed}. {recovery}"
                return CapacityError(cause, needed)
            return DeviceError(f"{text}. Call check() on that for the cause. {recovery}")
        if faults or state.progress.is_draining:
            text = "a kernel left a drain by `return`, and items were lost"
            return DeviceError(f"{text}. {recovery}")
        return None


class GridLaunches:
    """A grid's part in launches that an algorithm enqueues itself."""

    def __init__(self, grid: GridStorage, shape: Slot) -> None:
        """`arguments` are those of a ``COOP_GRID``. Each launch that joins needs a `next_shape`."""
        self.policy, self.events = grid._policy, grid._events
        self.groups, self.next_shape = grid._groups_to_launch, grid._next_shape
        self.arguments = grid._state, grid._group_memory, shape, None
