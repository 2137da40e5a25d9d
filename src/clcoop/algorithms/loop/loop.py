"""Iterations whose stop condition is evaluated on the device."""

import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, SupportsIndex

import pyopencl as cl

from clcoop.algorithms.loop.pace import LoopPace, Mode
from clcoop.algorithms.loop.program import loop_program
from clcoop.algorithms.loop.run import LoopResult, LoopRun
from clcoop.algorithms.loop.values import LoopValues, Sizes
from clcoop.dispatch.workspace import workspace_of
from clcoop.expr.operators import checked_code
from clcoop.expr.phases import LoopText, Phase
from clcoop.runtime.counts import checked_count
from clcoop.runtime.launch.events import check_queue, event_list
from clcoop.structures.grid.grid import Grid
from clcoop.structures.grid.storage import DEFAULT_TIMEOUT

_MODES = ("auto", "persistent", "launches")
_MOST_PHASES = 64


class Loop:
    """An iteration, such as a solver's, whose convergence test runs on the device.

    It repeats its phases until a condition holds, without a round trip to the host for each
    iteration. It runs them as one persistent kernel or as batches of launches. The code is built
    at the first `run` with each set of types, and on a GPU again for sums of millions of items.

    Args:
        queue: The queue that it runs on.
        phases: A list of 1 to 64 steps. Each is a `Phase`, or a `str` that stands for `Phase(str)`.
        until: An OpenCL C expression in the state and the scalars of `args`. It is tested after
            each iteration, and stops the loop if it is true. Without it, a run goes to its limit.
        preamble: OpenCL C that goes ahead of the phases, such as functions.
        timeout: The seconds by which a work-group may be late in a persistent phase before `run`
            raises `SyncTimeout`. The default is that of a `Grid`.

    Raises:
        TypeError: `phases` is not a list, code is not a `str`, or `timeout` is not a number.
        ValueError: There are no phases or too many, code is blank or is refused by `Phase`, or
            `timeout` is not positive and finite.

    Example:
        >>> halve = clcoop.Phase("x[i] /= 2; largest = x[i];", reduce={"largest": "max"})
        >>> loop = clcoop.Loop(queue, [halve], until="largest < 10")
        >>> x = cla.to_device(queue, np.array([64, 40], np.int32))
        >>> result = loop.run(2, max_iterations=100, state={"largest": np.int32(0)}, args={"x": x})
        >>> result.iterations, x.get().tolist()
        (3, [8, 5])
    """

    def __init__(
        self,
        queue: cl.CommandQueue,
        phases: Sequence[Phase | str],
        *,
        until: str | None = None,
        preamble: str = "",
        timeout: float = DEFAULT_TIMEOUT,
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
        self._grid = Grid(queue, timeout=timeout)
        self._batch_lock = threading.Lock()  # so that a failure goes to the run that caused it

    def __repr__(self) -> str:
        return f"<clcoop.Loop of {len(self._text.phases)} phases, until {self._text.until!r}>"

    def run(
        self,
        size: Sizes,
        *,
        max_iterations: SupportsIndex,
        state: Mapping[str, object] | None = None,
        args: Mapping[str, object] | None = None,
        mode: Mode | Literal["auto"] = "auto",
        callback: Callable[[LoopResult], object] | None = None,
        wait_for: Iterable[cl.Event] | None = None,
    ) -> LoopResult:
        """Iterate until the condition holds, the state is not finite, or the limit is reached.

        It waits for the device, in batches of iterations that grow until one takes about 50 ms.
        Ctrl-C works between batches, but may leave the arrays partway through an iteration.

        Args:
            size: Each phase runs for every `i` below this integer. A list gives one for each phase.
            max_iterations: The most iterations to run.
            state: The names and first values of the scalars that change. They are Python numbers,
                NumPy scalars or vectors from `pyopencl.cltypes`, of 1,024 bytes at most in all.
            args: The names and values of arrays and constants. A device array must be contiguous
                in C order. A NumPy array is uploaded once, and is read-only.
            mode: `"persistent"` runs one kernel with a sync after each phase, `"launches"` makes
                a launch for each phase, and `"auto"` chooses by timing. All give the same bits.
            callback: A function that is called between batches, with a `LoopResult` whose `reason`
                is `None`. It may read the arrays, or raise an exception to stop the run.
            wait_for: Further events to wait for.

        Returns:
            A `LoopResult`, with the final state and the reason why the loop ended.

        Raises:
            TypeError: A value has a type that a loop does not take, such as float16 or a `List`.
            ValueError: An array is strided or too short, a name is invalid or in both `state` and
                `args`, a reduced name is not in `state`, or a size or `mode` is out of range.
            BuildError: The code does not build.
            SyncTimeout: A work-group was `timeout` seconds late in a persistent phase.
            Error: The deferred error of an array in `args`.

        Example:
            >>> loop = clcoop.Loop(queue, ["x[i] *= factor;"])
            >>> x = cla.to_device(queue, np.array([1, 3], np.int32))
            >>> loop.run(x.size, max_iterations=4, args={"x": x, "factor": 2}).reason
            'limit'
            >>> x.get().tolist()
            [16, 48]
        """
        limit = checked_count("max_iterations", max_iterations, 0)
        if not isinstance(mode, str) or mode not in _MODES:
            raise ValueError(f"mode must be one of {', '.join(map(repr, _MODES))}, not {mode!r}")
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be callable, not {type(callback).__name__}")
        workspace = workspace_of(self._grid.queue)
        values = LoopValues(workspace, self._text.phases, size, state, args)
        variables = (values.state_variables, values.arg_variables)
        program = loop_program(workspace.target, self._text, *variables, max(values.sizes))
        values.check_signs(program.compared_with_ulongs)
        run = LoopRun(workspace, self._grid, program, values, event_list(wait_for))

        may_switch = mode == "auto" and (self._grid.max_groups > 1 or run.spans == 1)
        quick_seconds = run.grid.policy.loop_quick_seconds if may_switch else None
        first_mode: Mode = "persistent" if mode == "persistent" else "launches"
        pace = LoopPace(first_mode, len(values.sizes), quick_seconds)
        result = run.result(pace.mode, limit)
        while result.reason is None:
            iterations = min(pace.iterations, limit - result.iterations)
            with self._batch_lock:
                start = time.perf_counter()
                run.batch(pace.mode, iterations, pace.is_brief)
                seconds = time.perf_counter() - start
            result = run.result(pace.mode, limit)
            pace.learn(iterations, seconds)
            if callback is not None and result.reason is None:
                callback(result)
        return result
