"""What all structures share on the host: a queue, a state, a finish kernel and their events."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pyopencl as cl

from clcoop.runtime.build.cache import cached
from clcoop.runtime.build.compiler import Recipe
from clcoop.runtime.device import forks
from clcoop.runtime.device.paths import Target
from clcoop.runtime.device.probes import target_of
from clcoop.runtime.launch import commands, unread
from clcoop.runtime.launch.events import ENQUEUE_LOCK, check_queue, event_list, keep_until
from clcoop.runtime.launch.fitting import build_own, check_fit, fitted, group_size_for
from clcoop.runtime.launch.prepared import BareKernel, PreparedLaunch, Sizes, Slot
from clcoop.runtime.launch.structure import Launch, Structure
from clcoop.runtime.memory.pools import Allocator, Memory, allocate, check_allocator, pool_of

# The two options of each method that waits for a structure or changes it.
Queue = cl.CommandQueue | None
Waits = Iterable[cl.Event] | None
Undo = Callable[[], object]


class FinishKernel(PreparedLaunch):
    """One that ships with the headers, to follow a user's launch."""

    def __init__(self, kernel: BareKernel, arguments: Sequence[object], group_size: int) -> None:
        super().__init__(kernel, arguments)
        self.group_size = group_size

    def follow(
        self, launch: Launch, after: cl.Event, size: Sizes, local_size: Sizes, values: list[Any]
    ) -> cl.Event:
        waits = None if launch.in_order else [after]
        return self.enqueue(launch.queue, size, local_size, values, waits)


@cached
def finish_kernel(
    target: Target, kind: str, *constants: int, group: int = 1, word: str = ""
) -> FinishKernel:
    """``coop__<kind>_finish``, whose last arguments are `constants`. Its groups have up to `group`
    work-items, and copy items as `word`s."""
    source = f"#include <clcoop/private/{kind}/finish.h>"

    def make(target: Target) -> FinishKernel:
        size = group_size_for(target, group)
        defines = {"COOP__FINISH_WORD": word, "COOP__FINISH_GROUP": str(size)}
        kernel = build_own(Recipe(target, source, defines), size)[0][f"coop__{kind}_finish"]
        check_fit(target, kernel, size)
        slots = map(Slot, range(len(kernel.parameters) - len(constants)))
        return FinishKernel(kernel, (*slots, *constants), size)

    return fitted(target, make)


class Storage(Structure):
    _state: Memory  # it begins with a coop__status
    _pooled: list[Memory] | None = None  # from the user's allocator

    def __init__(self, queue: cl.CommandQueue, allocator: Allocator | None) -> None:
        check_queue(queue)
        check_allocator(allocator)
        forks.check(queue.device)
        if unread.dropped:
            unread.report_dropped()
        self._queue, self._context, self._events = queue, queue.context, []
        self._allocator = allocator

    def __del__(self) -> None:
        if self._unread:
            unread.note_dropped(self)
        if self._pooled:
            keep_until(self._events, self._pooled)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(f"this {self._kind.name} cannot be copied or pickled")

    @property
    def queue(self) -> cl.CommandQueue:
        """The queue that its methods use unless they are given another."""
        return self._queue

    def check(self, *, queue: Queue = None, wait_for: Waits = None) -> None:
        """Wait for the work on this structure, and raise any failure that happened on the device.

        A `Grid`, a `Heap` and an `Arena` raise a failure once and then work again, except that a
        heap or an arena that has been corrupted goes on raising. Every other structure raises its
        failure at each read until `clear()`.

        Args:
            queue: The queue to use. By default, the structure's own.
            wait_for: Further events to wait for.

        Raises:
            CapacityError: The structure ran out of room, or so did one that its kernel read.
            SyncTimeout: A sync across work-groups could not complete.
            DeviceError: A kernel misused the structure, or read data that had failed.

        Example:
            >>> numbers = clcoop.append(clcoop.List(queue, np.int32, capacity=2), [1, 2, 3])
            >>> try:
            ...     numbers.check()
            ... except clcoop.CapacityError as error:
            ...     print(error.needed)
            3
        """
        self._check(self._prepare(queue, wait_for))

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        """Take over the launch's errors, if another structure has kept them."""
        if launch.errors is self._state:
            return after
        return self._finisher.follow(launch, after, (1,), (1,), [self._state, launch.errors])

    @functools.cached_property
    def _finisher(self) -> FinishKernel:
        return finish_kernel(target_of(self._queue), "status")

    def _allocate(self, nbytes: int) -> Memory:
        """Memory for as long as the structure or its commands last."""
        memory = allocate(self._context, self._allocator, nbytes)
        if self._allocator is not None:
            self._pooled = [*(self._pooled or ()), memory]
        return memory

    def _keep_only(self, *memory: Memory) -> None:
        """Let go of the rest of that, as after growing."""
        if self._pooled:
            keep_until(self._events, self._pooled)
            self._pooled = list(memory)

    def _prepare(self, queue: Queue, wait_for: Waits) -> cl.CommandQueue:
        """The queue to use. From now on the structure waits for `wait_for` too."""
        if queue is None:
            queue = self._queue
        else:
            check_queue(queue, self._context, f"the {self._kind.name.lower()}")
        if forks.is_forked:
            forks.check(queue.device)
        if wait_for is not None:
            with ENQUEUE_LOCK:
                self._events += event_list(wait_for)
        return queue

    def _checkpoint(self, queue: cl.CommandQueue, may_change_items: bool) -> Undo:
        """Before a launch of `collect`. What it returns undoes that."""
        raise NotImplementedError

    def _back_up(self, queue: cl.CommandQueue, *parts: tuple[Memory, int]) -> Undo:
        """Copy so many first bytes of each memory. What it returns copies them back."""
        copies = [((own, 0), (pool_of(queue).take(nbytes), 0), nbytes) for own, nbytes in parts]
        for own, spare, nbytes in copies:
            commands.copy(queue, [self._events], spare, own, nbytes)
        return lambda: [commands.copy(queue, [self._events], *each) for each in copies]
