"""One rank's part of a stencil's grid: its neighbours, its halos and its sides."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from clcoop.expr.tracer.stages import AXES
from clcoop.runtime.memory.strides import Shape
from clcoop.stencils.job import Job, Request, problem_of
from clcoop.stencils.mpi.boxes import Box
from clcoop.stencils.mpi.partition import Partition
from clcoop.stencils.mpi.partition_points import LocalPoints
from clcoop.stencils.planning.boundaries import Sides
from clcoop.stencils.planning.tiling import Trim

CUT = "fixed"


def reaches_of(job: Job) -> list[int]:
    """Of one step along each axis, either way, since a mirror turns reads around."""
    scheme = job.problem.scheme
    return [max(max(each[axis]) for each in scheme.reaches) for axis in AXES[scheme.rank]]


class Part:
    def __init__(self, partition: Partition, request: Request, depth: int) -> None:
        self.partition, self.request = partition, request
        self.box: Box = tuple(map(range, partition.local_shape))
        self._coords = partition._decomposition.coords(partition.rank)
        self.sides: list[Sides] = []  # with which it is stepped alone
        self.halos: list[tuple[int, int]] = []  # below and above, along each axis
        scheme, reaches = request.job.problem.scheme, reaches_of(request.job)
        for axis, coord, ranks, reach in zip(
            AXES[scheme.rank], self._coords, partition.dims, reaches, strict=True
        ):
            low, high = scheme.sides[axis]
            wraps = low == "periodic" and ranks > 1
            below, above = wraps or coord > 0, wraps or coord < ranks - 1
            self.sides.append((CUT if below else low, CUT if above else high))
            halo = depth * reach * (request.steps > 0)
            self.halos.append((halo * below, halo * above))

    def directions(self) -> Iterator[Shape]:
        """To each neighbour, across faces, edges and corners: -1, 0 or 1 along each axis."""
        moves = ([-1] * bool(low) + [0] + [1] * bool(high) for low, high in self.halos)
        return filter(any, itertools.product(*moves))

    def neighbour(self, direction: Shape) -> int:
        coords = np.add(self._coords, direction).tolist()
        return int(np.ravel_multi_index(coords, self.partition.dims, mode="wrap"))

    def beside(self, axis: int, move: int, first: int, end: int) -> range:
        """The cells from `first` to `end` halos inside a cut, or all if there is no `move`."""
        length, halo = len(self.box[axis]), self.halos[axis][move > 0]
        if move > 0:
            return range(length - end * halo, length - first * halo)
        return range(first * halo, end * halo) if move else self.box[axis]

    def sent(self, direction: Shape) -> Box:
        return tuple(self.beside(axis, move, 0, 1) for axis, move in enumerate(direction))

    def received(self, direction: Shape) -> Box:
        return tuple(self.beside(axis, move, -1, 0) for axis, move in enumerate(direction))

    def recast(self, job: Job, sides: Sequence[Sides], points: LocalPoints, trim: Trim) -> Job:
        """`job`, for the arrays that it now has, with other sides and other points."""
        scheme, workspace = job.problem.scheme, self.request.workspace
        table = points.table_for(job, self.request.steps, workspace.largest_buffer)
        given = dict(zip(AXES[scheme.rank], sides, strict=True))
        all_sides = tuple(given.get(axis, each) for axis, each in enumerate(scheme.sides))
        arrays = job.fields, job.coefficients, job.outs
        problem = problem_of(workspace.target, scheme.stages, all_sides, *arrays, table)
        if scheme.rank > 1:  # or the first axis has no planes
            problem = problem._replace(trim=trim)
        return job._replace(problem=problem, table=table)
