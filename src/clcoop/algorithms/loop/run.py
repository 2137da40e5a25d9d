"""One run of a Loop: its memory, its launches, and where it stands."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.loop.pace import Mode
from clcoop.algorithms.loop.program import TOTALS_BYTES, LoopProgram
from clcoop.algorithms.loop.values import LoopValues
from clcoop.dispatch.call import Call
from clcoop.structures.grid.grid import Grid

Reason = Literal["condition", "not finite", "limit"]
_REASONS: tuple[Reason | None, ...] = (None, "condition", "not finite")  # as in loop_record.cl


@dataclass(frozen=True, kw_only=True)
class LoopResult:
    """Where a run of a `Loop` stands."""

    iterations: int  # the one that stopped the loop included
    reason: Reason | None  # why it ended; None in a callback
    state: dict[str, Any]  # NumPy scalars
    mode: Mode  # of the latest batch


class Run:
    def __init__(
        self, grid: Grid, program: LoopProgram, values: LoopValues, wait_for: list[cl.Event]
    ) -> None:
        self._queue, self._grid, self._program, self._values = grid.queue, grid, program, values
        self._wait_for = wait_for
        self.spans = program.spans(max(values.sizes))
        self._persistent_groups = min(self.spans, grid._groups_to_launch(program.group_size))
        self._records = np.zeros(2, program.record)
        self._turn = 0
        for name, value in values.state.items():
            self._records["state"][name] = value
        self._device_records = cla.to_device(self._queue, self._records.view(np.uint8))
        self._partials_bytes = 2 * program.most_spans * TOTALS_BYTES

    def batch(self, mode: Mode, iterations: int) -> None:
        """Run up to so many iterations, and wait for them."""
        call = Call(self._queue, None, self._wait_for, None)
        for array in (self._device_records, *self._values.arrays):
            call.operand("args", array)
        phases = iterations * len(self._values.sizes)
        with call:
            grid_args = self._grid._next_arguments(self._queue)
            call.follow(self._grid)
            memory = (self._device_records.base_data, call.scratch(self._partials_bytes))
            sizes = np.array(self._values.sizes, np.int64).tobytes()
            constants = (*grid_args, None, *memory, sizes, *self._values.kernel_args)
            if mode == "persistent":
                self._launch(call, self._persistent_groups, phases, True, *constants)
            else:
                for _ in range(phases):
                    self._launch(call, self.spans, 1, False, *constants)
                self._launch(call, 1, 0, False, *constants)  # only settles the last phase
        self._device_records.get(ary=self._records.view(np.uint8))
        if mode == "persistent":
            self._grid.check()

    def _launch(self, call: Call, groups: int, *args: Any) -> None:
        """Without `args`, this turn's kernel keeps those it has, which take long to set."""
        kernel = self._program.kernels[self._turn]
        call.launch(kernel, groups, self._program.group_size, self._turn, *args)
        self._turn = 1 - self._turn

    def result(self, mode: Mode, limit: int) -> LoopResult:
        record = self._records.copy()[self._turn]
        iterations, reason = int(record["iteration"]), _REASONS[record["reason"]]
        return LoopResult(
            iterations=iterations,
            reason="limit" if reason is None and iterations == limit else reason,
            state={name: record["state"][name] for name in self._values.state},
            mode=mode,
        )
