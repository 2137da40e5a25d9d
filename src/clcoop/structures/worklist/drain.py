"""Running a drain to its end, in slices between which its worklist can grow."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterable
from typing import Any, SupportsIndex

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.errors import CapacityError, DeviceError
from clcoop.runtime.counts import checked_count
from clcoop.runtime.device import paths
from clcoop.runtime.launch import commands, kinds
from clcoop.runtime.launch.binders import structure_for
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.interrupts import interrupts_held
from clcoop.runtime.launch.kernel import Kernel
from clcoop.runtime.launch.ndrange import Size
from clcoop.runtime.launch.signature import Parameter, Passing
from clcoop.runtime.memory.pools import allocate
from clcoop.structures.grid.storage import ONE_DRAIN, waiting_items
from clcoop.structures.worklist.worklist import GO_ON, Stage, Worklist

_SLICE_SECONDS = 0.05
_FIRST_TICKS = {True: 2**26, False: 2**8}  # by whether they are cycles, or else batches of items
_WINDOW_ITEMS = {True: 2**18, False: 2**22}  # at most, by whether it is a CPU
_LEAST_CAPACITY = 1024
_MOST_PUSHES = 2**24
_NO_LIMIT = 2**63


def drain(
    kernel: Kernel,
    queue: cl.CommandQueue,
    global_size: None,
    local_size: Size | None,
    *args: object,
    max_pushes: SupportsIndex | None = 1,
    max_rounds: SupportsIndex | None = None,
    progress: Callable[[int], object] | None = None,
    resume: bool = False,
    wait_for: Iterable[cl.Event] | None = None,
) -> bool:
    """Run a worklist's kernel until no item is left, and grow the `Worklist` as needed.

    The kernel runs in slices of about 50 ms, and the call waits for them. A slice stops before a
    push could fail, so no item is lost or run twice. Between slices the worklist grows, `progress`
    is called, and Ctrl-C can pause the work. The kernel is therefore launched at least twice: put
    what must happen only once within `if (!coop_worklist_is_resumed(name))`.

    The first call builds the kernel a second time. It also adds 4 MiB to the worklist's memory, or
    256 KiB on a CPU.

    Args:
        kernel: A kernel from `clcoop.build`, with a `COOP_WORKLIST` parameter and one `COOP_DRAIN`
            or `COOP_DRAIN_NESTED`.
        queue: The queue to launch on.
        global_size: It must be `None`, since the worklist chooses it.
        local_size: As for a plain launch.
        *args: The kernel's arguments.
        max_pushes: The most items that one run of the loop's body pushes: for one item, or in
            `COOP_DRAIN_NESTED` for one inner index. It is from 1 to 2^24. With `None` there is no
            bound, and the worklist does not grow.
        max_rounds: Pause after this many more rounds.
        progress: A function that is called after each slice, with the number of rounds begun.
            If it raises an exception, the drain pauses.
        resume: Go on with a drain that has paused, or else begin one. If Ctrl-C came just as the
            last drain ended, the call returns at once. A worklist that has paused refuses every
            other launch with a `ValueError`, until `clear()`.
        wait_for: Further events to wait for.

    Returns:
        `True` if the drain has ended, and `False` if it has paused after `max_rounds` rounds.

    Raises:
        TypeError: `kernel` is not from `clcoop.build` or has no worklist, or an argument has the
            wrong type.
        ValueError: The worklist has paused and `resume` is false, or an argument is out of range.
        CapacityError: The worklist cannot grow enough. The drain has then paused.
        DeviceError: The body pushed more than `max_pushes` items, or the kernel is not safe to
            launch again. Extra pushes in helper functions are noticed only if they overflow.
        Error: Any other failure of the worklist, as its `check` raises it.

    Example:
        >>> program = clcoop.build(queue, '''#include <clcoop/worklist.h>
        ...     kernel void split(COOP_WORKLIST(int, work)) {
        ...         if (!coop_grid_join(work)) return;
        ...         COOP_DRAIN(work, int n)
        ...             for (int k = 0; k < 2 && n > 0; k++) coop_worklist_push(work, n - 1);
        ...     }''')
        >>> work = clcoop.Worklist(queue, np.int32, capacity=1)
        >>> work.extend([12])
        >>> clcoop.drain(program.split, queue, None, None, work, max_pushes=2), work.rounds
        (True, 13)
    """
    work = _worklist_among(kernel, args)
    if not resume and work._stage_of_drain is Stage.PAUSED:
        raise ValueError(f"an earlier drain has paused on this worklist: {GO_ON}")
    if not resume:
        work._stage_of_drain = Stage.NONE
    bound = 0 if max_pushes is None else checked_count("max_pushes", max_pushes, 1, _MOST_PUSHES)
    rounds = _NO_LIMIT if max_rounds is None else checked_count("max_rounds", max_rounds, 0)
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of the rounds, not {type(progress).__name__}")
    sliced = kernel._sliced_form(kernel._grid_range(global_size, local_size, None, args), bound > 0)
    state = work._check(work._prepare(queue, wait_for))
    if work._stage_of_drain is Stage.FINISHED:
        work._stage_of_drain = Stage.NONE
        return True

    is_under_way = work._stage_of_drain is Stage.PAUSED or waiting_items(state) > 0
    last_round = min(rounds + (state.progress.rounds if is_under_way else 0), _NO_LIMIT)
    values = [_kept(queue, *each) for each in zip(kernel._parameters, args, strict=True)]
    slices = _Slices(sliced, queue, local_size, values, work, bound, last_round)
    while True:
        with interrupts_held():
            state = slices.run_one(state)
        if progress is not None:
            progress(int(state.progress.last_rounds))
        if not state.pause.is_paused:
            work._stage_of_drain = Stage.NONE
            return True
        if work._stage_of_drain is not Stage.PAUSED:
            raise ValueError("progress has cleared the worklist: to stop a drain, raise from there")
        if progress is not None:  # which may have added items
            state = work._check(queue)
        if state.pause.is_at_limit:
            return False


class _Slices:
    def __init__(
        self,
        kernel: Kernel,
        queue: cl.CommandQueue,
        local_size: Size | None,
        args: list[object],
        work: Worklist,
        bound: int,
        last_round: int,
    ) -> None:
        self._launch = functools.partial(kernel, queue, None, local_size, *args)
        self._queue, self._work, self._may_grow = queue, work, bound > 0
        has_clock = kernel._recipe.target.path.has_clock
        self._ticks = _FIRST_TICKS[has_clock]
        # A slice also waits for other work on the device, and fewer cycles would not shorten that.
        self._fewest_ticks = max(self._ticks // 4 if has_clock else 0, 1)
        shape = work._shape
        shape.most_pushes, shape.push_shift = bound, (bound - 1).bit_length()
        shape.last_round = last_round
        shape.most_window = _WINDOW_ITEMS[paths.is_cpu(queue.device)]
        if work._pending is None:
            pending = allocate(queue.context, None, shape.most_window)
            commands.zero(queue, work._events, pending, 0, shape.most_window)
            work._pending = pending

    def run_one(self, state: Any) -> Any:
        """Takes the worklist's latest state, and gives the next."""
        work = self._work
        is_first = work._stage_of_drain is not Stage.PAUSED
        if is_first and self._may_grow:
            self._grow(state, _LEAST_CAPACITY)
        elif self._may_grow and state.pause.wanted_room:
            self._grow(state, waiting_items(state) + state.pause.wanted_room)
        began = time.perf_counter()
        if is_first:  # that launch always pauses, so the next need not wait for it
            self._enqueue(is_resumed=False)
        self._enqueue(is_resumed=True)
        state = work._check(self._queue)
        if state.pause.stamp != work._shape.stamp:
            raise DeviceError(f"{ONE_DRAIN}. {work._recovery}")
        if not state.pause.is_paused:
            work._stage_of_drain = Stage.FINISHED
        elif not state.pause.wanted_room:
            ratio = _SLICE_SECONDS / (time.perf_counter() - began)
            self._ticks = max(int(self._ticks * min(max(ratio, 1 / 4), 4)), self._fewest_ticks)
        if state.pause.is_stuck and not self._may_grow:
            needed = waiting_items(state) + state.pause.wanted_room
            raise CapacityError(
                f"the next round could need a capacity of {needed}, and this worklist cannot grow"
                f" beyond {work.capacity} on this device. The drain has paused",
                needed,
            )
        return state

    def _enqueue(self, is_resumed: bool) -> None:
        work, shape = self._work, self._work._shape
        with ENQUEUE_LOCK:
            shape.is_resumed, shape.may_grow = is_resumed, self._may_grow
            shape.slice_ticks, work._is_slicing = self._ticks, True
            try:
                self._launch()
                work._stage_of_drain = Stage.PAUSED
            finally:
                shape.is_resumed = work._is_slicing = False

    def _grow(self, state: Any, needed: int) -> None:
        """At least twofold, so that many pauses copy little. Where memory runs out, the drain goes
        on for as long as the room will do."""
        work = self._work
        if needed <= work.capacity:
            return
        for capacity in (max(needed, 2 * work.capacity), needed):
            with contextlib.suppress(DeviceError):
                if work.capacity < work._limit:
                    work._move(self._queue, min(capacity, work._limit), state)
                    return
        self._may_grow = False


def _worklist_among(kernel: object, args: tuple[object, ...]) -> Worklist:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"drain needs a kernel from clcoop.build, not {type(kernel).__name__}")
    kernel._check_count(args)
    for parameter, arg in zip(kernel._parameters, args, strict=True):
        if parameter.structure is kinds.WORKLIST:
            work = structure_for(parameter, arg)
            assert isinstance(work, Worklist)
            return work
    raise TypeError(f"drain needs a kernel with a COOP_WORKLIST, not {kernel._signature()}")


def _kept(queue: cl.CommandQueue, parameter: Parameter, arg: object) -> object:
    """A NumPy array goes to the device once, and not for each slice."""
    is_read = parameter.passing is Passing.POINTER and not parameter.writable
    if is_read and type(arg) is np.ndarray and not arg.dtype.hasobject:
        return cla.to_device(queue, arg if arg.flags.forc else arg.copy())
    return arg
