"""``stencil``. expr/tracer traces the function, choice.py picks a tiling, and run.py runs it."""

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.fuse.fuse import Out, on_device
from clcoop.dispatch.call import Call
from clcoop.dispatch.workspace import Workspace
from clcoop.expr.tracer.refusals import is_tracing, refusal
from clcoop.expr.tracer.stages import Stage, stages_of
from clcoop.expr.tracer.tracer import ArrayKind, Formula, Signature, Tracer
from clcoop.runtime.counts import whole_number
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.events import event_list
from clcoop.runtime.memory.pools import Allocator
from clcoop.stencils import arrays
from clcoop.stencils.job import Job, Request, problem_of
from clcoop.stencils.mpi.partition import Partition
from clcoop.stencils.mpi.partition_run import run_on_parts
from clcoop.stencils.pace import Report, reporter
from clcoop.stencils.planning.boundaries import (
    Boundary,
    Fill,
    check_lengths,
    fills_of,
    parse_boundary,
    parse_fill,
    sides_of_three_axes,
)
from clcoop.stencils.planning.choice import MOST_DEPTH, choose
from clcoop.stencils.points import Points, Probe, Source, listed, table_of
from clcoop.stencils.run import Run

Function = Callable[..., Any]
_MOST_STEPS = 2**40


class Stencil:
    """What `stencil` returns. ``__wrapped__`` is the function as it was written."""

    __wrapped__: Function

    def __init__(self, function: Function, *, boundary: Boundary = "fixed", fill: Fill = 0) -> None:
        if not callable(function):
            advice = ": a boundary is passed as boundary=" if isinstance(function, str) else ""
            raise TypeError(f"stencil takes a function, not {type(function).__name__}{advice}")
        functools.update_wrapper(self, function, updated=())
        self._options: dict[str, Any] = {"boundary": boundary, "fill": fill}
        self._sides = parse_boundary(boundary)
        self._fill = parse_fill(fill, self._sides)
        self._tracer = Tracer(function)
        self._name = str(getattr(function, "__qualname__", function))

    def __repr__(self) -> str:
        return f"<clcoop.Stencil {self._name}>"

    def __get__(self, instance: object, owner: type | None = None) -> "Stencil":
        """As a method, it binds just as the function would."""
        bind = getattr(self.__wrapped__, "__get__", None)
        bound = self.__wrapped__ if bind is None else bind(instance, owner)
        return self if bound is self.__wrapped__ else Stencil(bound, **self._options)

    def __call__(
        self,
        *args: Any,
        steps: int = 1,
        sources: Source | Iterable[Source] | None = None,
        probes: Probe | Iterable[Probe] | None = None,
        depth: int | None = None,
        progress: bool | Report = False,
        partition: Partition | None = None,
        out: Out = None,
        queue: cl.CommandQueue | None = None,
        allocator: Allocator | None = None,
        wait_for: Iterable[cl.Event] | None = None,
    ) -> Any:
        """Return the fields after `steps` steps, and leave the arguments alone.

        `depth` is the number of steps in each trip through memory, by default the quickest.
        `progress` is True for a bar, or a function of the steps done and their total.
        Ctrl-C raises `Interrupted`, which holds the fields so far.
        With a `partition`, all ranks make the call, each with its own part of the arrays.
        """
        if partition is not None and not isinstance(partition, Partition):
            raise TypeError(f"partition must be a clcoop.Partition, not {type(partition).__name__}")

        def checked() -> Request:
            count = whole_number("steps", steps, 0, _MOST_STEPS)
            deep = None if depth is None else whole_number("depth", depth, 1, MOST_DEPTH)
            if not isinstance(progress, bool) and not callable(progress):
                raise TypeError("progress must be True, False, or a function of (done, total)")
            waits = None if wait_for is None else event_list(wait_for)
            outs = arrays.outs_of(out)
            own_queue = queue if partition is None else partition._queue_for(queue, *args, *outs)
            workspace = Call(own_queue, allocator, None, None, *args, *outs).workspace
            points = listed("sources", sources, Source), listed("probes", probes, Probe)
            # A partition's points are cells of the whole grid.
            job = self._job(workspace, args, outs, count, points if partition is None else ([], []))
            return Request(workspace, job, count, deep, points, allocator, waits)

        if partition is not None:
            return run_on_parts(partition, checked, progress, self._name)
        workspace, job, steps, depth, _, allocator, waits = checked()
        tiling = choose(job.problem, depth, steps) if steps and job.problem.cells else None
        with reporter(progress, self._name, steps) as report:
            return Run(workspace, job, allocator, waits).take(tiling, steps, report)

    def depth_for(self, *args: Any, steps: int, queue: cl.CommandQueue | None = None) -> int:
        """The depth that such a call would choose, without sources, probes or a partition."""
        steps = whole_number("steps", steps, 0, _MOST_STEPS)
        workspace = Call(queue, None, None, None, *args).workspace
        problem = self._job(workspace, args, [], steps, ([], [])).problem
        return choose(problem, None, steps).depth if steps and problem.cells else 1

    def _job(
        self,
        workspace: Workspace,
        args: Sequence[object],
        outs: list[cla.Array],
        steps: int,
        points: Points,
    ) -> Job:
        """Checks everything, and launches nothing."""
        if is_tracing():
            raise refusal(
                "a stencil cannot be called within a traced function: call its __wrapped__"
            )
        names = self._names(len(args))
        ready = [on_device(name, arg, workspace) for name, arg in zip(names, args, strict=True)]
        inputs = {n: arg for n, arg in enumerate(ready) if isinstance(arg, cla.Array)}
        shape, dtype = arrays.grid_of(names, ready)
        kinds = tuple(
            ArrayKind(arg.dtype) if n in inputs else type(arg) for n, arg in enumerate(ready)
        )
        signature = Signature(kinds, workspace.target.has_double, stencil_rank=len(shape))
        trace, values = self._tracer.trace(signature, ready)
        count = len(trace.formula.returned)
        arrays.check_inputs(names, ready, count, workspace)
        arrays.check_outs(outs, names, ready, count, workspace)
        stages = _stages(trace.formula, tuple(inputs), dtype, tuple(names))

        fields, coefficients = ready[:count], list(inputs.values())[count:]
        table = table_of(*points, names[:count], shape, dtype, steps, workspace.largest_buffer)
        sides = sides_of_three_axes(self._sides, len(shape))
        problem = problem_of(workspace.target, stages, sides, fields, coefficients, outs, table)
        check_lengths(sides, problem.size, problem.scheme.radii)
        constants = problem.scheme.scalars.pack([], values), fills_of(self._fill, count, dtype)
        labels = names[:count], trace.formula.is_tuple
        return Job(problem, fields, coefficients, outs, *constants, table, *labels)

    @functools.cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        try:
            return list(inspect.signature(self.__wrapped__).parameters.values())
        except ValueError:  # as for a ufunc
            return []

    def _names(self, count: int) -> list[str]:
        """Of a call's `count` arguments."""
        given = [each.name for each in self._parameters[:count] if each.kind < each.VAR_POSITIONAL]
        for each in self._parameters:
            if each.name in _OPTIONS and each.name not in given:
                raise TypeError(
                    f"{each.name}= is an option of every stencil's call, and cannot reach the"
                    " function's parameter of that name: pass that by position, or rename it"
                )
        return given + [f"argument {number + 1}" for number in range(len(given), count)]


_OPTIONS = frozenset(Stencil.__call__.__kwdefaults__ or ())


@overload
def stencil(function: Function, /, *, boundary: Boundary = "fixed", fill: Fill = 0) -> Stencil: ...
@overload
def stencil(*, boundary: Boundary = "fixed", fill: Fill = 0) -> Callable[[Function], Stencil]: ...
def stencil(
    function: Function | None = None, /, *, boundary: Boundary = "fixed", fill: Fill = 0
) -> Stencil | Callable[[Function], Stencil]:
    """Turn a function that takes one step on a grid into kernels that take several at once.

    ``u[-1, 0]`` is a neighbour of each cell. The function returns the new values of its first
    arguments, the fields. Later arguments are coefficient arrays or numbers.

    `boundary` is "fixed", "periodic", "constant", "reflect" or "symmetric", or a tuple with one, or
    a pair, for each axis. `fill` lies beyond a constant side: one number, or one for each field.
    """
    if function is not None:
        return Stencil(function, boundary=boundary, fill=fill)
    parse_fill(fill, parse_boundary(boundary))
    return functools.partial(Stencil, boundary=boundary, fill=fill)


@functools.lru_cache(maxsize=256)
def _stages(
    formula: Formula, positions: tuple[int, ...], dtype: DType, names: tuple[str, ...]
) -> tuple[Stage, ...]:
    if any(result.total for result in formula.returned):
        raise TypeError("a stencil cannot return a total: apply clcoop.reduce to its result")
    if formula.faults is not None:
        raise TypeError("a stencil cannot raise integers to an array's power: cast them to floats")
    if any(formula.steps[result.step].dtype.kind == "c" for result in formula.returned):
        raise TypeError("a field cannot be complex: keep its two parts in two fields")
    returned = {result.step for result in formula.returned}
    for result in formula.assigned:
        if result.argument and result.step not in returned:
            raise TypeError(
                f"the stencil changes {names[result.argument.position]} in place, and does not"
                " return it: only the fields, which come first and are returned, may change"
            )
    return stages_of(formula, positions, dtype)
