"""``stencil``. expr/tracer traces the function, choice.py picks a tiling, and run.py runs it."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, overload

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.fuse.fuse import Out, outs_of
from clcoop.dispatch.operands import check_view, queue_among, upload
from clcoop.dispatch.parts import checked_partition
from clcoop.dispatch.tracing import Traced, traceable
from clcoop.dispatch.workspace import Workspace, workspace_of
from clcoop.errors import warn_caller
from clcoop.expr.tracer.refusals import is_tracing, refusal
from clcoop.runtime.counts import whole_number
from clcoop.runtime.launch.events import event_list
from clcoop.runtime.memory.allocation import check_array
from clcoop.runtime.memory.pools import Allocator, check_allocator
from clcoop.stencils.definition import Definition, plan_one_pass
from clcoop.stencils.job import Job, Request
from clcoop.stencils.mpi.partition import PART_SHAPES, Partition
from clcoop.stencils.mpi.partition_run import run_on_parts
from clcoop.stencils.pace import Report, reporter
from clcoop.stencils.planning.boundaries import Boundary, Fill, parse_boundary, parse_fill
from clcoop.stencils.planning.choice import MOST_DEPTH, built_to_fit, choose
from clcoop.stencils.planning.tiling import Problem, Tiling
from clcoop.stencils.points import Points, Probe, Source, listed
from clcoop.stencils.run import Run
from clcoop.stencils.weights import are_weights, weights_of

Function = Callable[..., Any]
_MOST_STEPS = 2**40
_ON_HOST = (list, tuple, np.ndarray)


class Stencil(Traced):
    """A function that `stencil` has turned into kernels. Call it to take time steps on a grid.

    A stencil can be pickled if it, or the function that it wraps, is defined at the top level of
    a module.

    Attributes:
        __wrapped__: The function as it was written.

    Example:
        >>> smooth = clcoop.stencil(lambda u: (u[-1] + u[1]) / 2, boundary="interior")
        >>> isinstance(smooth, clcoop.Stencil)
        True
    """

    def __init__(self, function: Function, *, boundary: Boundary = "fixed", fill: Fill = 0) -> None:
        if not callable(function):
            advice = ": a boundary is passed as boundary=" if isinstance(function, str) else ""
            raise TypeError(f"stencil takes a function, not {type(function).__name__}{advice}")
        super().__init__(function, boundary=boundary, fill=fill)
        self._definition = Definition(function, boundary, fill, _OPTIONS)

    def __call__(
        self,
        /,
        *args: Any,
        steps: int = 1,
        sources: Source | Iterable[Source] | None = None,
        probes: Probe | Iterable[Probe] | None = None,
        depth: int | None = None,
        progress: bool | Report = False,
        partition: Partition | Literal[False] | None = None,
        out: Out = None,
        queue: cl.CommandQueue | None = None,
        allocator: Allocator | None = None,
        wait_for: Iterable[cl.Event] | None = None,
        **named: Any,
    ) -> Any:
        """Take `steps` time steps and return the new fields. The arguments are not changed.

        A short call enqueues its work and returns. A call waits for the device as it goes if it
        has `progress` or `partition`, or needs more than 64 passes through memory or a few tenths
        of a second. Do not hold such a call back with a user event that the same thread is to
        complete.

        Args:
            *args: The function's arguments: first the fields, then any coefficients, numbers and
                weights. An array may be any view of a `pyopencl.array.Array`, or a NumPy array,
                which is uploaded at each call.
            steps: The number of time steps, from 0 to 2^40.
            sources: A `Source` or a list of them, which add to chosen cells after each step.
            probes: A `Probe` or a list of them, which record chosen cells after each step.
            depth: The number of steps in each pass through memory, from 1 to 32. By default
                clcoop takes the depth that it estimates to be quickest.
            progress: `True` shows a bar on standard error. A function is called from time to time
                as `progress(done, total)`, with numbers of steps.
            partition: The `Partition` of a grid that is split over MPI ranks. All ranks then make
                the call, each with its own part of the arrays. Without it, a field that has the
                shape of such a part gives a `RuntimeWarning`. `False` says that the field is a
                whole grid, and prevents the warning.
            out: The `Array` to hold the result, or a tuple with one for each field. It may overlap
                the fields, but not a coefficient.
            queue: The queue to run on. By default it is that of the first array that has one, or
                else the partition's queue or `default_queue()`.
            allocator: Supplies the result's memory, in place of clcoop's pool.
            wait_for: Events to wait for, beside those of the arguments.
            **named: Arguments of the function by name, as in `heat(u, rate=0.1, steps=100)`. A
                parameter with the name of one of the options above must be passed by position.

        Returns:
            The new field as an `Array` in C order, or a tuple of them if the function returns a
            tuple. With `out`, these are the arrays of `out`.

        Raises:
            TypeError: An argument has the wrong type or dtype, or the function does something
                that a stencil cannot, such as returning floats for a field of integers.
            ValueError: Shapes do not agree, `out` overlaps a coefficient, a source or a probe does
                not fit the call, `depth` does not fit the device, or a limit is exceeded.
            Interrupted: Ctrl-C or `progress` stopped the run. It holds the fields so far. With a
                `partition` of several ranks, the whole job ends instead.

        Example:
            >>> smooth = clcoop.stencil(lambda u: (u[-1] + u[1]) / 2, boundary="interior")
            >>> u = cla.to_device(queue, np.float32([8, 0, 0, 0]))
            >>> smooth(u, steps=2).get().tolist()
            [8.0, 4.0, 2.0, 0.0]
            >>> u.get().tolist()
            [8.0, 0.0, 0.0, 0.0]
        """
        definition = self._definition
        if named:
            definition, args = definition.for_keywords(args, named)
        if partition is False:
            partition = None
        elif PART_SHAPES and partition is None and args:
            _warn_if_part(args[0])
        is_plain = sources is None and probes is None and partition is None and progress is False
        if is_plain and _may_be_one_pass(args, steps, depth):
            wait_for = None if wait_for is None else event_list(wait_for)
            given = args if out is None else (*args, *outs_of(out, may_be_none=False))
            options = (definition, len(args), steps, depth)
            labels = definition.labels(len(args), len(given) - len(args))
            answer = self._plans.call(
                plan_one_pass, options, labels, given, queue, allocator, wait_for
            )
            if answer is not NotImplemented:
                return answer
        if partition is not None:
            checked_partition(partition)

        def checked() -> Request:
            count = whole_number("steps", steps, 0, _MOST_STEPS)
            deep = None if depth is None else whole_number("depth", depth, 1, MOST_DEPTH)
            if not isinstance(progress, bool) and not callable(progress):
                raise TypeError("progress must be True, False, or a function of (done, total)")
            waits = None if wait_for is None else event_list(wait_for)
            outs = outs_of(out, may_be_none=False)
            own = queue if partition is None else partition._queue_for(queue, *args, *outs)
            workspace = workspace_of(queue_among((*args, *outs)) if own is None else own)
            check_allocator(allocator)
            points = listed("sources", sources, Source), listed("probes", probes, Probe)
            # A partition's points are cells of the whole grid.
            own_points = points if partition is None else ([], [])
            job = _job(definition, workspace, args, outs, count, own_points, waits)
            return Request(workspace, job, count, deep, points, allocator, waits)

        if partition is not None:
            return run_on_parts(partition, checked, progress, self._name)
        _, job, steps, depth, *_ = request = checked()
        tiling = _tiling_for(job.problem, depth, steps)
        with reporter(progress, self._name, steps) as report:
            return Run(request, job).take(tiling, steps, report)

    def depth_for(
        self, /, *args: Any, steps: int, queue: cl.CommandQueue | None = None, **named: Any
    ) -> int:
        """Find how many steps a call would take in each pass through memory.

        The answer holds for a call without sources, probes or a partition. This method builds
        that call's kernels, to learn whether they fit the device, and takes no step.

        Args:
            *args: The function's arguments, as for a call.
            steps: The number of time steps that the call would take.
            queue: The queue that the call would run on, with the same default.
            **named: Arguments of the function by name, as for a call.

        Returns:
            The depth, from 1 to 32. It depends on the device.

        Raises:
            TypeError: The call would raise it.
            ValueError: The call would raise it.

        Example:
            >>> smooth = clcoop.stencil(lambda u: (u[-1] + u[1]) / 2, boundary="interior")
            >>> 1 <= smooth.depth_for(np.float32([8, 0, 0, 0]), steps=2) <= 2
            True
        """
        definition, args = self._definition.for_keywords(args, named)
        steps = whole_number("steps", steps, 0, _MOST_STEPS)
        workspace = workspace_of(queue_among(args) if queue is None else queue)
        problem = _job(definition, workspace, args, [], steps, ([], [])).problem
        tiling = _tiling_for(problem, None, steps)
        return tiling.depth if tiling else 1


def _tiling_for(problem: Problem, depth: int | None, steps: int) -> Tiling | None:
    """None if there is nothing to do."""
    if not (steps and problem.cells):
        return None
    return built_to_fit(problem, steps, lambda each: choose(each, depth, steps))


def _job(
    definition: Definition,
    workspace: Workspace,
    args: Sequence[object],
    outs: list[cla.Array],
    steps: int,
    points: Points,
    wait_for: list[cl.Event] | None = None,
) -> Job:
    """Checks everything, and takes no step."""
    if is_tracing():
        raise refusal("a stencil cannot be called within a traced function: call its __wrapped__")
    names = definition.labels(len(args), len(outs))
    ready = [
        weights_of(name, arg, workspace.queue, wait_for)
        if are_weights(arg, args[0])
        else traceable(name, arg)
        for name, arg in zip(names, args, strict=False)
    ]
    for number, (name, each) in enumerate(zip(names, (*ready, *outs), strict=True)):
        if isinstance(each, np.ndarray):
            ready[number] = upload(name, each, workspace)
        elif isinstance(each, cla.Array):
            check_view(name, each, workspace.context)
    job = definition.job(workspace.target, ready, outs, steps, points)
    for each in (*job.fields, *job.coefficients):
        check_array(each)
    return job


def _warn_if_part(field: object) -> None:
    """Only its shape can tell, since ``whole[partition.slice]`` is a plain NumPy array."""
    if isinstance(field, (cla.Array, np.ndarray)) and field.shape in [*PART_SHAPES.values()]:
        warn_caller(
            f"the field has the shape of this rank's part of a Partition, {field.shape}, and is"
            " stepped as a whole grid, without its neighbours: pass that as partition=, or"
            " partition=False if it is a whole grid"
        )


def _may_be_one_pass(args: Sequence[object], steps: object, depth: object) -> bool:
    is_short = type(steps) is int and 0 < steps <= MOST_DEPTH
    is_valid = depth is None or (type(depth) is int and 0 < depth <= MOST_DEPTH)
    is_on_device = bool(args) and isinstance(args[0], cla.Array)
    if not (is_short and is_valid and is_on_device) or is_tracing():
        return False
    return not any(isinstance(arg, _ON_HOST) and are_weights(arg, args[0]) for arg in args)


_OPTIONS = frozenset(Stencil.__call__.__kwdefaults__ or ())


@overload
def stencil(function: Function, /, *, boundary: Boundary = "fixed", fill: Fill = 0) -> Stencil: ...
@overload
def stencil(*, boundary: Boundary = "fixed", fill: Fill = 0) -> Callable[[Function], Stencil]: ...
def stencil(
    function: Function | None = None, /, *, boundary: Boundary = "fixed", fill: Fill = 0
) -> Stencil | Callable[[Function], Stencil]:
    """Turn a function that takes one time step on a grid into a `Stencil`, which takes many.

    The kernels use temporal blocking: they take several steps in each pass through memory. Use
    `stencil` as a decorator, with or without options. Nothing is built until the first call.

    In the function, `u[-1, 0]` is the neighbour at that offset from each cell, and a bare `u` is
    the cell itself. The function returns the new values of its first parameters, the fields, in
    their order. Later parameters are coefficient arrays, numbers or weights.

    Args:
        function: The function that takes one step. Leave it out to get a decorator.
        boundary: What happens at the sides of the grid: `"interior"`, which updates the cells that
            NumPy's slices would, `"fixed"`, `"periodic"`, `"constant"`, `"edge"`, `"reflect"` or
            `"symmetric"`. A tuple has an entry for each axis, and an entry may be a pair of names
            for the low and the high side.
        fill: The value beyond a `"constant"` side: one number, or one for each field.

    Returns:
        A `Stencil`, or a decorator that makes one if `function` is left out.

    Raises:
        TypeError: `function` is not callable, or `boundary` or `fill` has the wrong form.
        ValueError: A boundary's name is unknown, an axis is periodic on only one side, or `fill`
            is not zero although no side is `"constant"`.

    Example:
        >>> @clcoop.stencil(boundary="interior")
        ... def smooth(u):
        ...     return (u[-1] + u[1]) / 2
        >>> smooth(np.float32([8, 0, 0, 0]), steps=2).get().tolist()
        [8.0, 4.0, 2.0, 0.0]
    """
    if function is not None:
        return Stencil(function, boundary=boundary, fill=fill)
    parse_fill(fill, parse_boundary(boundary))
    return functools.partial(Stencil, boundary=boundary, fill=fill)
