"""A stencil's call, once its arguments are checked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl
import pyopencl.array as cla

from clcoop.dispatch.workspace import Workspace
from clcoop.expr.tracer.stages import Stage, on_three_axes
from clcoop.expr.tracer.tracer import Trace
from clcoop.runtime.device.paths import Target
from clcoop.runtime.memory.pools import Allocator
from clcoop.stencils import arrays
from clcoop.stencils.planning.boundaries import Sides
from clcoop.stencils.planning.scheme import scheme_of
from clcoop.stencils.planning.tiling import Problem
from clcoop.stencils.points import Points, PointTable
from clcoop.tuning.look_up import look_up
from clcoop.tuning.policies import STENCIL_POLICIES

Fields = Sequence[cla.Array]


class Job(NamedTuple):
    """The arrays and constants of one device."""

    problem: Problem
    fields: Fields
    coefficients: Fields
    outs: Fields
    scalars: bytes
    fills: bytes
    table: PointTable
    field_names: Sequence[str]
    trace: Trace
    tape: list[Any]


class Request(NamedTuple):
    workspace: Workspace
    job: Job
    steps: int
    depth: int | None
    points: Points
    allocator: Allocator | None
    wait_for: list[cl.Event] | None


def problem_of(
    target: Target,
    stages: tuple[Stage, ...],
    sides: tuple[Sides, ...],
    fields: Fields,
    coefficients: Fields,
    outs: Fields,
    table: PointTable,
) -> Problem:
    shape, inputs = tuple(map(int, fields[0].shape)), [*fields, *coefficients]
    strided = (n for n in range(len(fields), len(inputs)) if not arrays.is_dense(inputs[n], shape))
    dtypes = tuple(each.dtype for each in inputs)
    scheme = scheme_of(
        stages, len(shape), dtypes, sides, frozenset(strided), table.sourced, table.probed
    )
    policy = look_up(STENCIL_POLICIES, target.device)
    on_words = arrays.start_on_words([*inputs, *outs])
    return Problem(target, policy, scheme, on_three_axes(shape, 1), on_words, len(table.points))
