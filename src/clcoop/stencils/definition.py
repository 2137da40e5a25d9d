"""A stencil's function and boundary: checks a call's arguments against them, and makes its job."""

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl.array as cla

from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.tracing import follow_trace, traceable
from clcoop.errors import warn_caller
from clcoop.expr.tracer.formula import Formula
from clcoop.expr.tracer.stages import Stage, stages_of
from clcoop.expr.tracer.tracer import ArrayKind, ConstantKind, Signature, Tracer
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.pools import read_only
from clcoop.stencils import arrays, weights
from clcoop.stencils.job import Job, problem_of
from clcoop.stencils.kernels.program import buffers_scalars
from clcoop.stencils.planning import boundaries
from clcoop.stencils.planning.boundaries import Boundary, Fill
from clcoop.stencils.planning.choice import choose, passes_of
from clcoop.stencils.points import Points, table_of
from clcoop.stencils.stepper import plan_pass

_NEAR, _MOST_FAR_READS = 4, 2500  # more would take minutes to build


class Definition:
    def __init__(
        self, function: Callable[..., Any], boundary: Boundary, fill: Fill, options: frozenset[str]
    ) -> None:
        """`options` are the names that a call takes for itself."""
        self._function, self._options, self._tracer = function, options, Tracer(function)
        self._sides = boundaries.parse_boundary(boundary)
        self._fill = boundaries.parse_fill(fill, self._sides)
        self._labels: dict[tuple[int, int], tuple[str, ...]] = {}
        self._keywords: tuple[str, ...] = ()  # of the last arguments
        self._by_keywords: dict[tuple[str, ...], Definition] = {}

    def for_keywords(
        self, args: tuple[Any, ...], named: dict[str, Any]
    ) -> tuple["Definition", tuple[Any, ...]]:
        """A call's values in the order of the parameters, which decides what the fields are, and
        the definition that passes them on as they came."""
        if (key := tuple(named)) not in self._by_keywords:
            order = [each.name for each in self._parameters() if each.name in named]
            order += [name for name in named if name not in order]
            definition = copy.copy(self)
            definition._keywords, definition._labels = tuple(order), {}
            self._by_keywords[key] = definition
        definition = self._by_keywords[key]
        return definition, (*args, *map(named.__getitem__, definition._keywords))

    def labels(self, count: int, outs: int = 0) -> tuple[str, ...]:
        """Of a call's `count` arguments, and then of its outs."""
        if (count, outs) not in self._labels:
            names = self._names(count - len(self._keywords))
            self._labels[count, outs] = (*names, *self._keywords, *["out"] * outs)
        return self._labels[count, outs]

    def _parameters(self) -> list[inspect.Parameter]:
        try:
            return list(inspect.signature(self._function).parameters.values())
        except ValueError:  # as for a ufunc
            return []

    def _names(self, count: int) -> list[str]:
        parameters = self._parameters()
        given = [each.name for each in parameters[:count] if each.kind < each.VAR_POSITIONAL]
        for each in parameters:
            if each.name in self._options and each.name not in given:
                raise TypeError(
                    f"{each.name}= is an option of every stencil's call, and cannot reach the"
                    " function's parameter of that name: pass that by position, or rename it"
                )
        return given + [f"argument {number + 1}" for number in range(len(given), count)]

    def _check_order(self, fields: tuple[str, ...]) -> None:
        for name in set(fields) & set(self._keywords):
            if all(each.name != name for each in self._parameters()):
                raise TypeError(
                    f"the function's signature has no {name!r}, so it cannot say which field that"
                    " is: pass the fields by position"
                )

    def _warn_of_frozen(self, fields: Sequence[str]) -> None:
        message = (
            f'boundary="fixed" keeps more cells of {", ".join(fields)} than NumPy\'s slices would,'
            f" since {getattr(self._function, '__name__', 'the stencil')} reads through earlier"
            ' stages: pass boundary="interior" to update each cell whose own reads are inside'
        )
        warn_caller(message)

    def job(
        self,
        target: Target,
        ready: Sequence[Any],
        outs: list[cla.Array],
        steps: int,
        points: Points,
    ) -> Job:
        """For arguments that are Arrays, `Weights` and plain numbers. It launches nothing."""
        names = self.labels(len(ready))
        inputs = {n: arg for n, arg in enumerate(ready) if isinstance(arg, cla.Array)}
        shape, dtype = arrays.grid_of(names, ready)
        signature = Signature(
            tuple(map(_kind_of, ready)),
            target.has_double,
            self._keywords,
            stencil_rank=len(shape),
            field_dtype=dtype,
        )
        with weights.explained(names, ready):
            trace, tape = self._tracer.trace(signature, ready)
        count = len(trace.formula.returned)
        self._check_order(names[:count])
        arrays.check_inputs(names, ready, count, target)
        arrays.check_outs(outs, names, ready, count)
        stages = _stages(trace.formula, tuple(inputs), dtype, names)
        fields, coefficients = ready[:count], list(inputs.values())[count:]
        table = table_of(
            *points, names[:count], shape, dtype, steps, target.device.max_mem_alloc_size
        )
        sides = boundaries.sides_of_three_axes(self._sides, len(shape))
        problem = problem_of(target, stages, sides, fields, coefficients, outs, table)
        problem = problem._replace(may_pad=True)
        boundaries.check_lengths(sides, problem.size, problem.scheme.radii)
        weights.check_kinds(names, ready, problem.scheme)
        if frozen := problem.scheme.frozen_fields:
            self._warn_of_frozen([names[field] for field in frozen])
        constants = (
            problem.scheme.scalars.pack([], tape),
            boundaries.fills_of(self._fill, count, dtype),
        )
        return Job(
            problem, fields, coefficients, outs, *constants, table, names[:count], trace, tape
        )


def plan_one_pass(
    plan: Plan, definition: Definition, count: int, steps: int, depth: int | None, *given: Any
) -> Any:
    """A whole call that is one pass between dense arrays. Any other gives NotImplemented."""
    args, outs, target = given[:count], given[count:], plan.target
    pairs = zip(args, map(traceable, definition.labels(count), args), strict=True)
    ready = [arg.array if isinstance(arg, Operand) else each for arg, each in pairs]
    if any(weights.are_weights(each, ready[0]) for each in ready):
        return NotImplemented
    job = definition.job(target, ready, [out.array for out in outs], steps, ([], []))
    problem, shape = job.problem, args[0].shape
    are_dense = all(arrays.is_dense(each, shape) for each in (*job.fields, *job.outs))
    if not problem.cells or not are_dense or arrays.any_overlap(job.outs, job.fields):
        return NotImplemented
    if (tiling := choose(problem, depth, steps)).depth < steps:
        return NotImplemented

    follow_trace(plan, job.trace, job.tape, args)
    plan.checks_at_once = True
    inputs = [plan.read(arg) for arg in args if isinstance(arg, Operand)]
    new = [*map(plan.write, outs)] or [plan.new_array(shape, args[0].dtype) for _ in job.fields]
    pack, is_buffered = problem.scheme.scalars.pack, buffers_scalars(target, problem.scheme)

    def scalars(tape: list[Any], _: object) -> object:
        packed = pack((), tape)
        return read_only(target.context, np.frombuffer(packed, np.uint8)) if is_buffered else packed

    tables = (plan.compute(scalars), None, None, None, None)
    only_pass = passes_of(problem, tiling, steps)[steps]
    plan_pass(plan, only_pass, steps, None, job.fills, tables, [*inputs, *new])
    return tuple(new) if job.trace.formula.is_tuple else new[0]


def _kind_of(arg: object) -> ArrayKind | ConstantKind | type:
    if isinstance(arg, weights.Weights):
        return arg.kind
    return ArrayKind(arg.dtype) if isinstance(arg, cla.Array) else type(arg)


@functools.lru_cache(maxsize=256)
def _stages(
    formula: Formula, positions: tuple[int, ...], dtype: DType, names: tuple[str, ...]
) -> tuple[Stage, ...]:
    if formula.faults:
        raise TypeError("a stencil cannot raise integers to an array's power: cast them to floats")
    if any(formula.steps[result.step].dtype.kind == "c" for result in formula.returned):
        raise TypeError("a field cannot be complex: keep its two parts in two fields")
    for name, result in zip(names, formula.returned, strict=False):
        if (new := formula.steps[result.step].dtype).kind == "f" and dtype.kind != "f":
            raise TypeError(
                f"{name} holds {dtype}, and its new values are {new}: pass a field of floats, or"
                f" end on astype(np.{dtype}), after np.rint if they are to be rounded"
            )
    returned = {result.step for result in formula.returned}
    for result in formula.assigned:
        if result.argument and result.step not in returned:
            raise TypeError(
                f"the stencil changes {names[result.argument.position]} in place, and does not"
                " return it: only the fields, which come first and are returned, may change"
            )
    stages = stages_of(formula, positions, dtype)
    reads = [read.offset for stage in stages for read in stage.reads]
    if len(reads) > _MOST_FAR_READS and np.abs(reads).max() > _NEAR:
        raise ValueError(
            f"the stencil reads {len(reads)} cells, and beyond a radius of {_NEAR} the most is"
            f" {_MOST_FAR_READS}: apply a filter that is separable along one axis at a time"
        )
    return stages
