"""A stencil's call on a partition: the ranks agree on it, and each runs its part. See fix_up.py."""

import hashlib
import itertools
from collections.abc import Callable
from typing import Any

from clcoop.expr.tracer.stages import AXES
from clcoop.stencils.job import Job, Request
from clcoop.stencils.mpi import partition_points
from clcoop.stencils.mpi.communicator import check_alike
from clcoop.stencils.mpi.fix_up import CUT, FixUp, cuts_of, first_sides, neighbours_of, recast
from clcoop.stencils.mpi.partition import Partition
from clcoop.stencils.mpi.partition_points import LocalPoints, Stretch
from clcoop.stencils.pace import Report, reporter
from clcoop.stencils.planning.choice import MOST_DEPTH, choose, choose_within, fitting, passes_of
from clcoop.stencils.planning.tiling import Tiling, Trim
from clcoop.stencils.run import Run, copy_array

_ACTION = "a stencil's call"
_STRIP_HALOS = 6  # the strips of two cuts, in halos


def run_on_parts(
    partition: Partition, checked: Callable[[], Request], progress: bool | Report, name: str
) -> Any:
    communicator = partition._communicator

    def propose() -> tuple[Request, tuple[dict[str, object], int]]:
        request = checked()
        _check_part(partition, request.job)
        return request, (_terms(partition, request), _best_depth(partition, request))

    request, notes = communicator.together(_ACTION, propose)
    check_alike([terms for terms, _ in notes])
    part = _agreed_part(partition, request, min(depth for _, depth in notes))
    shown = progress if progress is not True else communicator.rank == 0
    with communicator.or_abort(), reporter(shown, name, request.steps) as report:
        result = part.run(report)
    if request.points[1]:
        _, readings = communicator.together(_ACTION, lambda: (None, part.readings()))
        partition_points.assemble(request, partition.shape, itertools.chain(*readings))
    return result


def _agreed_part(partition: Partition, request: Request, depth: int) -> "_Part":
    """For the greatest depth, up to this, that fits on every rank's device. 1 always does."""

    def prepared() -> tuple[_Part, bool]:
        part = _Part(partition, request, depth)
        return part, part.prepare()

    while True:
        part, fits = partition._communicator.together(_ACTION, prepared)
        if all(fits):
            return part
        depth -= 1


class _Part:
    def __init__(self, partition: Partition, request: Request, depth: int) -> None:
        self._request, self._depth = request, depth
        job, own = request.job, partition.slice
        length, halo = own.stop - own.start, depth * _reach(job) * (request.steps > 0)
        neighbours = neighbours_of(partition, job)
        cuts = cuts_of(neighbours, length, halo)
        self._fix_up = FixUp(partition, request, cuts, halo) if cuts else None

        low, high = (0 if each is None else halo for each in neighbours)
        held = Stretch(own.start, length, 0)
        owned = Stretch(own.start + low, length - low - high, low)
        self._points = LocalPoints(request.points, partition.shape, [held], [owned])
        below, above = (
            rule if each is None else CUT
            for rule, each in zip(first_sides(job), neighbours, strict=True)
        )
        self._job = recast(request, job, (below, above), self._points, Trim(length, low, high))
        self._tiling: Tiling | None = None

    def prepare(self) -> bool:
        """Build the kernels, if the depth fits."""
        if not self._request.steps:
            return True
        if (tiling := self._tiling_of(self._job)) is None:
            return False
        if self._fix_up is not None:
            if (strips_tiling := self._tiling_of(self._fix_up.job)) is None:
                return False
            self._fix_up.prepare(strips_tiling)
        passes_of(self._job.problem, tiling, self._request.steps)
        self._tiling = tiling
        return True

    def _tiling_of(self, job: Job) -> Tiling | None:
        """A depth that the user asked for is an error if it does not fit."""
        if self._request.depth is None:
            return fitting(job.problem, self._depth)
        return choose(job.problem, self._depth, self._request.steps)

    def run(self, report: Report | None) -> Any:
        request = self._request
        if self._fix_up is not None:
            self._fix_up.swap_coefficients()
        return Run(request, self._job).take(self._tiling, request.steps, report, self._fix_up)

    def readings(self) -> list[partition_points.Reading]:
        return self._points.readings() + (self._fix_up.points.readings() if self._fix_up else [])


def _check_part(partition: Partition, job: Job) -> None:
    if (shape := job.fields[0].shape) != partition.local_shape:
        raise ValueError(
            f"{job.field_names[0]} has shape {shape}, and this rank's part {partition.local_shape}:"
            " pass whole[partition.slice], or what partition.scatter gives"
        )


def _terms(partition: Partition, request: Request) -> dict[str, object]:
    """What must be the same on all ranks."""
    job, scheme = request.job, request.job.problem.scheme
    points = partition_points.fingerprint(request.points, partition.shape, job, request.steps)
    return {
        "the partition": (partition.shape, partition.lengths),
        "steps": request.steps,
        "depth": request.depth,
        "the arrays' dtypes": [each.name for each in scheme.dtypes],
        "the stencil's function": hashlib.sha256(repr(scheme.stages).encode()).digest(),
        "boundary": scheme.sides,
        "fill": job.fills,
        "the numbers among the arguments": job.scalars,
        "the arrays that lack the first axis": _shared_arrays(request),
        "sources and probes": points,
    }


def _shared_arrays(request: Request) -> bytes:
    """A digest of those that cannot be a part of anything, such as a total."""
    digest = hashlib.sha256()
    for array in request.job.coefficients:
        if array.ndim < request.job.problem.scheme.rank:
            dense = copy_array(array, queue=request.workspace.queue, wait_for=request.wait_for)
            digest.update(dense.get().tobytes())
    return digest.digest()


def _reach(job: Job) -> int:
    """Of one step along the first axis, either way, since a mirror turns reads around."""
    scheme = job.problem.scheme
    return max(max(margins[AXES[scheme.rank][0]]) for margins in scheme.reaches)


def _best_depth(partition: Partition, request: Request) -> int:
    """For this rank's device, with the strips' work counted in."""
    problem, shortest = request.job.problem, min(partition.lengths)
    if not request.steps:
        return 1
    reach = _reach(request.job) if len(partition.lengths) > 1 else 0
    wanted = request.depth or 1
    if shortest <= 2 * wanted * reach:
        raise ValueError(
            f"the shortest part has {shortest} cells along the first axis, and at a depth of"
            f" {wanted} this stencil needs {2 * wanted * reach + 1}: use fewer ranks"
            + (", or a smaller depth" if wanted > 1 else "")
        )
    if request.depth is not None:
        return request.depth
    most = (shortest - 1) // (2 * reach) if reach else MOST_DEPTH
    return choose_within(problem, most, request.steps, _STRIP_HALOS * reach / shortest).depth
