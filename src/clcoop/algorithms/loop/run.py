"""One run of a Loop: its memory, its launches, and where it stands."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.loop.pace import Mode
from clcoop.algorithms.loop.program import TOTALS_BYTES, LoopProgram
from clcoop.algorithms.loop.values import LoopValues
from clcoop.dispatch.workspace import Workspace
from clcoop.runtime.launch import watchdog
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.prepared import PreparedLaunch, Slot, enqueue_in_turn
from clcoop.structures.grid.grid import Grid
from clcoop.structures.grid.storage import GridLaunches

Reason = Literal["condition", "not finite", "limit"]
_REASONS: tuple[Reason | None, ...] = (None, "condition", "not finite")  # as in loop_record.cl


@dataclass(frozen=True, kw_only=True)
class LoopResult:
    """The outcome of `Loop.run`, or the progress so far that its `callback` is given.

    Attributes:
        iterations: How many iterations have run, including the one that stopped the loop.
        reason: Why the loop ended. It is `"not finite"` if a float of the state is NaN or
            infinite, else `"condition"` if `until` is true, else `"limit"` after `max_iterations`.
            In a callback it is `None`.
        state: The state's names and values, as NumPy scalars.
        mode: How the latest batch ran: `"persistent"` or `"launches"`.

    Example:
        >>> loop = clcoop.Loop(queue, [clcoop.Phase(";", then="n *= 2;")], until="n > 100")
        >>> result = loop.run(1, max_iterations=50, state={"n": 1})
        >>> result.iterations, result.reason, result.state
        (7, 'condition', {'n': np.int64(128)})
    """

    iterations: int  # the one that stopped the loop included
    reason: Reason | None  # why it ended; None in a callback
    state: dict[str, Any]  # NumPy scalars
    mode: Mode  # of the latest batch


class LoopRun:
    def __init__(
        self,
        workspace: Workspace,
        grid: Grid,
        program: LoopProgram,
        values: LoopValues,
        wait_for: list[cl.Event],
    ) -> None:
        self._workspace, self._program, self._values = workspace, program, values
        self.grid, self._check_grid = GridLaunches(grid, Slot(0)), grid.check
        self.spans = program.spans(max(values.sizes))
        self._persistent_groups = min(self.spans, self.grid.groups(program.group_size))
        self._records = np.zeros(2, program.record)
        self._turn = 0
        for name, value in values.state.items():
            self._records["state"][name] = value
        self._device_records = cla.to_device(workspace.queue, self._records.view(np.uint8))
        self._event_lists = [wait_for, self.grid.events, self._device_records.events]
        self._event_lists += [array.events for array in values.arrays]
        partials = workspace.pool.take(2 * program.most_spans * TOTALS_BYTES)
        self._held = [partials, *(array.base_data for array in values.arrays)]
        sizes = np.array(values.sizes, np.int64).tobytes()
        phases, is_persistent = Slot(1, is_integer=True), Slot(2, is_integer=True)
        own = (*self.grid.arguments, self._device_records.base_data, partials, sizes)
        self._launches = [
            PreparedLaunch(kernel, (turn, phases, is_persistent, *own, *values.kernel_args))
            for turn, kernel in enumerate(program.kernels)
        ]

    def batch(self, mode: Mode, iterations: int, is_brief: bool) -> None:
        """Run up to so many iterations, and wait for them. Beside a watchdog, a persistent kernel
        ends after each phase unless the batch `is_brief`."""
        queue, phases = self._workspace.queue, iterations * len(self._values.sizes)
        with ENQUEUE_LOCK:
            if mode == "persistent":
                at_once = phases if is_brief or not watchdog.may_have_watchdog(queue.device) else 1
                for _ in range(phases // at_once):
                    shape = self.grid.next_shape(queue)
                    self._launch(1, self._persistent_groups, [shape, at_once, True])
            else:
                shape = self.grid.next_shape(queue)
                self._launch(phases, self.spans, [shape, 1, False])
                self._launch(1, 1, [shape, 0, False])  # only settles the last phase
        self._device_records.get(ary=self._records.view(np.uint8))
        if mode == "persistent":
            self._check_grid()

    def _launch(self, count: int, groups: int, slots: list[Any]) -> None:
        queue, in_order = self._workspace.queue, self._workspace.in_order
        sizes = (groups * self._program.group_size,), (self._program.group_size,)
        launches = [(self._launches[(self._turn + n) % 2], *sizes) for n in range(count)]
        enqueue_in_turn(queue, in_order, launches, slots, self._event_lists, self._held)
        self._turn = (self._turn + count) % 2

    def result(self, mode: Mode, limit: int) -> LoopResult:
        record = self._records.copy()[self._turn]
        iterations, reason = int(record["iteration"]), _REASONS[record["reason"]]
        return LoopResult(
            iterations=iterations,
            reason="limit" if reason is None and iterations == limit else reason,
            state={name: record["state"][name] for name in self._values.state},
            mode=mode,
        )
