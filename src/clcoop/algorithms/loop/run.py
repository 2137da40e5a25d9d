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
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.launch.prepared import PreparedLaunch, SizedLaunch, enqueue_in_turn
from clcoop.structures.grid.grid import Grid
from clcoop.structures.grid.storage import GridLaunches

Reason = Literal["condition", "not finite", "limit"]
_REASONS: tuple[Reason | None, ...] = (None, "condition", "not finite")  # as in loop_record.cl


@dataclass(frozen=True, kw_only=True)
class LoopResult:
    """Where a run of a `Loop` stands."""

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
        self.grid, self._check_grid = GridLaunches(grid), grid.check
        self._wait_for = wait_for
        self.spans = program.spans(max(values.sizes))
        self._persistent_groups = min(self.spans, self.grid.groups(program.group_size))
        self._records = np.zeros(2, program.record)
        self._turn = 0
        for name, value in values.state.items():
            self._records["state"][name] = value
        self._device_records = cla.to_device(workspace.queue, self._records.view(np.uint8))
        self._partials_bytes = 2 * program.most_spans * TOTALS_BYTES

    def batch(self, mode: Mode, iterations: int) -> None:
        """Run up to so many iterations, and wait for them."""
        workspace, values, records = self._workspace, self._values, self._device_records
        phases = iterations * len(values.sizes)
        sizes = np.array(values.sizes, np.int64).tobytes()
        partials = workspace.pool.take(self._partials_bytes)
        event_lists = [self._wait_for, self.grid.events, records.events]
        event_lists += [x.events for x in values.arrays]
        held = [partials, *(x.base_data for x in values.arrays)]
        with ENQUEUE_LOCK:
            grid_args = self.grid.next_arguments(workspace.queue)
            args = (*grid_args, records.base_data, partials, sizes, *values.kernel_args)
            if mode == "persistent":
                launches = [self._launch(self._turn, self._persistent_groups, phases, True, *args)]
            else:
                turns = [self._launch(turn, self.spans, 1, False, *args) for turn in range(2)]
                launches = [turns[(self._turn + phase) % 2] for phase in range(phases)]
                last_turn = (self._turn + phases) % 2  # only settles the last phase
                launches.append(self._launch(last_turn, 1, 0, False, *args))
            enqueue_in_turn(workspace.queue, workspace.in_order, launches, [], event_lists, held)
        self._turn = (self._turn + len(launches)) % 2
        records.get(ary=self._records.view(np.uint8))
        if mode == "persistent":
            self._check_grid()

    def _launch(self, turn: int, groups: int, *args: Any) -> SizedLaunch:
        size = self._program.group_size
        return PreparedLaunch(self._program.kernels[turn], (turn, *args)), (groups * size,), (size,)

    def result(self, mode: Mode, limit: int) -> LoopResult:
        record = self._records.copy()[self._turn]
        iterations, reason = int(record["iteration"]), _REASONS[record["reason"]]
        return LoopResult(
            iterations=iterations,
            reason="limit" if reason is None and iterations == limit else reason,
            state={name: record["state"][name] for name in self._values.state},
            mode=mode,
        )
