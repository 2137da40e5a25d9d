"""Sources and probes of a whole grid, as they fall on one rank's arrays."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyopencl.array as cla

from clcoop.runtime.memory.strides import Shape
from clcoop.stencils.job import Job, Request
from clcoop.stencils.mpi.boxes import Window, shape_of
from clcoop.stencils.mpi.partition import Partition
from clcoop.stencils.points import Points, PointTable, Probe, Source, table_of

Indices = npt.NDArray[np.int64]


class Reading(NamedTuple):
    probe: int  # its place among the call's
    points: Indices  # which of that one's
    values: npt.NDArray[Any]


class LocalPoints:
    """The sources within `held`, and the probes within `owned`."""

    def __init__(
        self, points: Points, partition: Partition, held: Sequence[Window], owned: Sequence[Window]
    ) -> None:
        sources, probes = points
        self._sources = [
            Source(cells, values if values.ndim == 1 else values[:, chosen], field=source._field)
            for source in sources
            for values in [source._values]
            for chosen, cells in _within(source, partition, held)
        ]
        self._probes = [
            (number, chosen, Probe(cells, field=probe._field))
            for number, probe in enumerate(probes)
            for chosen, cells in _within(probe, partition, owned)
        ]

    def table_for(self, job: Job, steps: int, largest_buffer: int) -> PointTable:
        probes, field = [probe for _, _, probe in self._probes], job.fields[0]
        grid = job.field_names, field.shape, field.dtype
        return table_of(self._sources, probes, *grid, steps, largest_buffer)

    def readings(self) -> list[Reading]:
        return [Reading(number, chosen, probe.get()) for number, chosen, probe in self._probes]


def _within(
    points: Source | Probe, partition: Partition, windows: Iterable[Window]
) -> Iterator[tuple[Indices, Indices]]:
    """For each window that has any: which points, and their cells in its array. A window may wrap
    around the grid's end."""
    cells, _ = points._cells(partition.shape)
    cells = cells - [each.start for each in partition._decomposition.slices(partition.rank)]
    for box, origin in windows:
        starts = np.array([each.start for each in box])
        places = (cells - starts) % partition.shape
        if (chosen := np.flatnonzero((places < shape_of(box)).all(axis=1))).size:
            yield chosen, places[chosen] + starts + origin


def fingerprint(points: Points, shape: Shape, job: Job, steps: int) -> bytes:
    """Checks them against the whole grid, and gives what is equal if two ranks' points are."""
    digest = hashlib.sha256()
    for each in [*points[0], *points[1]]:
        cells, _ = each._cells(shape)
        digest.update(repr((type(each), each._field_among(job.field_names), len(cells))).encode())
        digest.update(cells.tobytes())
        if isinstance(each, Source):
            digest.update(each._amounts(steps, len(cells)).astype(job.fields[0].dtype).tobytes())
    return digest.digest()


def assemble(request: Request, shape: Shape, readings: Iterable[Reading]) -> None:
    """Give each probe its whole record. Of two readings of one point, the later holds."""
    probes, steps, dtype = request.points[1], request.steps, request.job.fields[0].dtype
    layouts = [probe._cells(shape) for probe in probes]
    records = [np.empty((steps, len(cells)), dtype) for cells, _ in layouts]
    for number, points, values in readings:
        records[number][:, points] = values
    for probe, record, (_, step_shape) in zip(probes, records, layouts, strict=True):
        probe._record = cla.to_device(request.workspace.queue, record.reshape(steps, *step_shape))
