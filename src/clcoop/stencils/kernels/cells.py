"""The host side of cells.cl."""

import math
from typing import NamedTuple

from clcoop.dispatch.programs import Kernels
from clcoop.dispatch.tiling import group_size_for
from clcoop.expr.tracer.stages import CENTRE
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.powers import power_above
from clcoop.stencils.kernels import program
from clcoop.stencils.planning.scheme import Scheme
from clcoop.stencils.planning.tiling import Pass, PassLaunch, Problem

_GROUP_SIZE, _WIDTH, _PLANES = 256, 64, 8
_READ_COST = 14  # operations
_CELL_COST = 90
_SCALAR_SLOWNESS = 8  # on a CPU, where this is not vectorised


class Cells(NamedTuple):
    cost: float
    depth: int = 1

    def make_pass(self, problem: Problem, steps: int) -> Pass:
        scheme = problem.scheme
        built = _build(problem.target, scheme, is_large=problem.cells >= 2**30)
        most = group_size_for(problem.target, _GROUP_SIZE)
        _, height, width = map(power_above, problem.size)
        width = min(width, max(most // height, min(most, _WIDTH)))
        tile = (_PLANES, min(height, most // width), width)
        groups, group_size = math.prod(problem.tiles(tile)), tile[1] * tile[2]
        kernel = built["step_cells"]
        launches = [PassLaunch(kernel, groups, group_size, phase) for phase in _phases(scheme)]
        if problem.points:
            groups = -(-problem.points // group_size)
            kernel = built["serve_points"]
            launches.append(PassLaunch(kernel, groups, group_size, (problem.points,)))
        return Pass(problem, tile, launches)


def tiling_of(problem: Problem) -> Cells:
    scheme, policy = problem.scheme, problem.policy
    phases = len(_phases(scheme))
    operations = scheme.operations(policy.double_cost) + _READ_COST * scheme.reads
    operations += _CELL_COST * phases
    operations *= 1 if policy.group_sizes else _SCALAR_SLOWNESS
    moved = phases * scheme.bytes_read + scheme.bytes_written
    return Cells(problem.cells * max(moved, operations / policy.operations_per_byte))


def _phases(scheme: Scheme) -> list[tuple[int, int]]:
    """Runs of stages in which none reads another's new values in a neighbour."""
    starts, written = [0], set[int]()
    for number, stage in enumerate(scheme.stages):
        if any(read.array in written and read.offset != CENTRE for read in stage.reads):
            starts.append(number)
            written.clear()
        written.add(scheme.inputs + stage.field)
    return list(zip(starts, [*starts[1:], scheme.fields], strict=True))


@cached
def _build(target: Target, scheme: Scheme, is_large: bool) -> Kernels:
    settings = {"coordinate": "long" if is_large else "int"}
    return program.build(target, scheme, scheme.stages, "cells.cl", settings)
