"""Iterations whose stop condition is evaluated on the device."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, SupportsIndex

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.call import Call
from clcoop.algorithms.loop_pace import Mode, Pace
from clcoop.algorithms.loop_program import TOTALS_BYTES, LoopProgram, loop_program
from clcoop.algorithms.loop_values import LoopValues, Sizes
from clcoop.algorithms.workspace import Workspace, workspace_of
from clcoop.expr.operators import checked_code
from clcoop.expr.phases import LoopText, Phase
from clcoop.runtime import probes
from clcoop.runtime.events import check_queue, event_list
from clcoop.structures.grid import Grid
from clcoop.structures.grid_storage import checked_count

Reason = Literal["condition", "not finite", "limit"]
_REASONS: tuple[Reason | None, ...] = (None, "condition", "not finite")  # as in loop_record.cl
_MODES = ("auto", "persistent", "launches")
_MOST_PHASES = 64


@dataclass(frozen=True, kw_only=True)
class LoopResult:
    """Where a run of a `Loop` stands."""

    __module__ = "clcoop"

    iterations: int  # the one that stopped the loop included
    reason: Reason | None  # why it ended; None in a progress report
    state: dict[str, Any]  # NumPy scalars
    mode: Mode  # of the latest batch


class Loop:
    """Repeats `phases`, each a `Phase` or just its body, without a visit to the host for each.

    `until` is an OpenCL C expression in the state, tested after each iteration. `preamble` is code
    that goes ahead of the phases, such as functions. `timeout` is that of the loop's `Grid`.
    """

    __module__ = "clcoop"

    def __init__(
        self,
        queue: cl.CommandQueue,
        phases: Sequence[Phase | str],
        *,
        until: str | None = None,
        preamble: str = "",
        timeout: float = 10.0,
    ) -> None:
        check_queue(queue)
        if not isinstance(phases, list | tuple):
            raise TypeError(f"phases must be a list of clcoop.Phase, not {type(phases).__name__}")
        if not 1 <= len(phases) <= _MOST_PHASES:
            raise ValueError(f"a Loop has 1 to {_MOST_PHASES} phases, not {len(phases)}")
        self._text = LoopText(
            tuple(phase if isinstance(phase, Phase) else Phase(phase) for phase in phases),
            until if until is None else checked_code("until", until),
            preamble if preamble == "" else checked_code("preamble", preamble),
        )
        self._workspace = workspace_of(queue, probes.portable_is_forced())
        self._grid = Grid(queue, timeout=timeout)
        self._batch_lock = threading.Lock()  # so that a failure goes to the run that caused it

    def __repr__(self) -> str:
        return f"<clcoop.Loop of {len(self._text.phases)} phases, until {self._text.until!r}>"

    def run(
        self,
        size: Sizes,
        *,
        limit: SupportsIndex,
        state: Mapping[str, object] | None = None,
        args: Mapping[str, object] | None = None,
        mode: Mode | Literal["auto"] = "auto",
        progress: Callable[[LoopResult], object] | None = None,
        wait_for: Iterable[cl.Event] | None = None,
    ) -> LoopResult:
        """Iterate until the condition holds, the state is not finite, or `limit` is reached.

        Each phase runs for ``i`` below `size`, or below its own entry if that is a list. `state`
        gives the first values of the scalars that change, and `args` the arrays and constants.
        `mode` is "persistent" (one kernel), "launches" (one for each phase) or "auto"; the results
        are the same. `progress` is called between batches, about every 50 ms.
        """
        limit = checked_count("limit", limit, 0)
        if not isinstance(mode, str) or mode not in _MODES:
            raise ValueError(f"mode must be one of {', '.join(map(repr, _MODES))}, not {mode!r}")
        if progress is not None and not callable(progress):
            raise TypeError(f"progress must be callable, not {type(progress).__name__}")
        values = LoopValues(self._workspace, self._text.phases, size, state, args)
        variables = (values.state_variables, values.arg_variables)
        program = loop_program(self._workspace.target, self._text, *variables)
        run = _Run(self._workspace, self._grid, program, values, event_list(wait_for))

        may_switch = mode == "auto" and (self._grid.max_groups > 1 or run.spans == 1)
        quick_seconds = self._grid._policy.loop_quick_seconds if may_switch else None
        first_mode: Mode = "persistent" if mode == "persistent" else "launches"
        pace = Pace(first_mode, len(values.sizes), quick_seconds)
        result = run.result(pace.mode, limit)
        while result.reason is None:
            iterations = min(pace.iterations, limit - result.iterations)
            with self._batch_lock:
                start = time.perf_counter()
                run.batch(pace.mode, iterations)
                seconds = time.perf_counter() - start
            result = run.result(pace.mode, limit)
            pace.learn(iterations, seconds)
            if progress is not None and result.reason is None:
                progress(result)
        return result


class _Run:
    """The memory of one run, and its launches."""

    def __init__(
        self,
        workspace: Workspace,
        grid: Grid,
        program: LoopProgram,
        values: LoopValues,
        wait_for: list[cl.Event],
    ) -> None:
        self._queue, self._grid, self._program, self._values = (
            workspace.queue,
            grid,
            program,
            values,
        )
        self._wait_for = wait_for
        self.spans = program.spans(max(values.sizes))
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
        program, phases = self._program, iterations * len(self._values.sizes)
        with call:
            grid_args = self._grid._next_arguments(self._queue)
            call.follow(self._grid)
            memory = (self._device_records.base_data, call.scratch(self._partials_bytes))
            sizes = np.array(self._values.sizes, np.int64).tobytes()
            constants = (*grid_args, None, *memory, sizes, *self._values.kernel_args)
            if mode == "persistent":
                groups = min(self.spans, self._grid._groups_to_launch(program.group_size))
                self._launch(call, groups, phases, True, *constants)
            else:
                for phase in range(phases):
                    self._launch(call, self.spans, *((1, False, *constants) if phase < 2 else ()))
                self._launch(call, 1, 0, False, *constants)  # only settles the last phase
        self._device_records.get(ary=self._records.view(np.uint8))
        if mode == "persistent":
            self._grid.check()

    def _launch(self, call: Call, groups: int, *args: object) -> None:
        """Without `args`, this turn's kernel keeps those it has, which take long to set."""
        kernel = self._program.kernels[self._turn]
        if args:
            kernel.set_args(self._turn, *args)
        call.launch_as_set(kernel, groups, self._program.group_size)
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
