"""The boundary fix-up: puts right the cuts of one rank's part, pass by pass.

A pass first runs on the part alone, as if its cuts were fixed sides. That spoils `halo` planes at
each: the steps of the pass times the reach of one. Meanwhile the neighbours' planes arrive in a
small second grid, the strips, which has three halos' planes for each cut:

    the lower neighbour's | own, to mend | own || own | own, to mend | the upper neighbour's

The same pass on the strips leaves the middle third of each right, and that is copied back.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyopencl as cl
import pyopencl.array as cla

from clcoop.expr.tracer.stages import AXES
from clcoop.runtime.launch import commands
from clcoop.stencils.job import Fields, Job, Request, problem_of
from clcoop.stencils.mpi.halo_exchange import Crossing
from clcoop.stencils.mpi.partition import Partition
from clcoop.stencils.mpi.partition_points import LocalPoints, Stretch
from clcoop.stencils.planning.boundaries import Sides
from clcoop.stencils.planning.tiling import Tiling, Trim
from clcoop.stencils.run import copy_array
from clcoop.stencils.stepper import Stepper, new_array

CUT = "fixed"


class Cut(NamedTuple):
    crossing: Crossing
    # The first plane of each stretch: in the part, and in the strips.
    own: tuple[int, int]  # two halos' planes
    mended: tuple[int, int]  # one's


def first_sides(job: Job) -> Sides:
    scheme = job.problem.scheme
    return scheme.sides[AXES[scheme.rank][0]]


def neighbours_of(partition: Partition, job: Job) -> list[int | None]:
    """The lower and the upper."""
    ranks, wraps = len(partition.lengths), "periodic" in first_sides(job)
    beside = (partition.rank - 1, partition.rank + 1)
    return [each % ranks if 0 <= each < ranks or (wraps and ranks > 1) else None for each in beside]


def cuts_of(neighbours: Sequence[int | None], length: int, halo: int) -> list[Cut]:
    lower, upper = neighbours if halo else (None, None)
    cuts = []
    if lower is not None:
        cuts.append(Cut(Crossing(lower, 0, halo, 0), (0, halo), (0, halo)))
    if upper is not None:
        first = 3 * halo * len(cuts)
        crossing = Crossing(upper, 1, first + halo, first + 2 * halo)
        cuts.append(Cut(crossing, (length - 2 * halo, first), (length - halo, first + halo)))
    return cuts


def recast(request: Request, job: Job, sides: Sides, points: LocalPoints, trim: Trim) -> Job:
    """`job`, for the arrays that it now has, with other first sides and other points."""
    scheme, workspace = job.problem.scheme, request.workspace
    axis = AXES[scheme.rank][0]
    table = points.table_for(job, request.steps, workspace.largest_buffer)
    all_sides = (*scheme.sides[:axis], sides, *scheme.sides[axis + 1 :])
    arrays = job.fields, job.coefficients, job.outs
    problem = problem_of(workspace.target, scheme.stages, all_sides, *arrays, table)
    if scheme.rank > 1:  # or the first axis has no planes
        problem = problem._replace(trim=trim)
    return job._replace(problem=problem, table=table)


class FixUp:
    def __init__(self, partition: Partition, request: Request, cuts: list[Cut], halo: int) -> None:
        self._request, self._cuts, self._halo = request, cuts, halo
        self._queue = request.workspace.queue
        self._exchange = partition._exchange_for(self._queue)
        shape = (3 * halo * len(cuts), *partition.shape[1:])
        start, job = partition.slice.start, request.job

        def strips_of(arrays: Fields) -> Fields:
            return [new_array(request, shape, each.dtype) for each in arrays]

        self._results = strips_of(job.fields)
        mended = [Stretch(start + cut.mended[0], halo, cut.mended[1]) for cut in cuts]
        held = [Stretch(each.start - halo, 3 * halo, each.local_start - halo) for each in mended]
        self.points = LocalPoints(request.points, partition.shape, held, mended)
        job = job._replace(
            fields=strips_of(job.fields), coefficients=strips_of(job.coefficients), outs=[]
        )
        self.job = recast(request, job, (CUT, CUT), self.points, Trim(3 * halo, halo, halo))
        self._stepper = Stepper(request, self.job)

    def prepare(self, tiling: Tiling) -> None:
        """All that needs no other rank."""
        self._stepper.prepare(tiling, self._request.steps)
        options: dict[str, Any] = {"queue": self._queue, "wait_for": self._request.wait_for}
        planes, rank = 2 * self._halo, self.job.problem.scheme.rank
        for given, strips in zip(
            self._request.job.coefficients, self.job.coefficients, strict=True
        ):
            for source, target in (cut.own for cut in self._cuts):
                varies = given.ndim == rank and given.shape[0] > 1
                edge = given[source : source + planes] if varies else given
                copy_array(edge, out=strips[target : target + planes], **options)

    def swap_coefficients(self) -> None:
        if self.job.coefficients:
            self._begin_swap(self.job.coefficients)
            self._exchange.end()

    def before_pass(self, old: Fields) -> None:
        for field, strips in zip(old, self.job.fields, strict=True):
            for source, target in (cut.own for cut in self._cuts):
                self._copy_planes(strips, target, field, source, 2 * self._halo)
        self._begin_swap(self.job.fields)

    def after_pass(self, done: int, count: int, new: Fields) -> cl.Event:
        self._exchange.end()
        event = self._stepper.launch(done, count, self.job.fields, self._results)
        for field, strips in zip(new, self._results, strict=True):
            for target, source in (cut.mended for cut in self._cuts):
                event = self._copy_planes(field, target, strips, source, self._halo)
        if done + count == self._request.steps:
            self._stepper.hand_over_records(done + count)
        return event

    def _begin_swap(self, arrays: Fields) -> None:
        self._exchange.begin(arrays, [cut.crossing for cut in self._cuts], self._halo)

    def _copy_planes(
        self, target: cla.Array, to: int, source: cla.Array, start: int, planes: int
    ) -> cl.Event:
        """Both arrays are dense."""
        plane_bytes = self._results[0].strides[0]
        places = ((target, to), (source, start))
        ends = [(each.base_data, each.offset + plane * plane_bytes) for each, plane in places]
        event_lists = [target.events, source.events, list(self._request.wait_for or ())]
        return commands.copy(self._queue, event_lists, ends[0], ends[1], planes * plane_bytes)
