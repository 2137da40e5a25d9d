"""Sources and probes, and their table for the kernels."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
import pyopencl.array as cla

from clcoop.dispatch.operands import check_fits
from clcoop.expr.tracer.stages import AXES
from clcoop.runtime.dtypes import DType, refuse_masked
from clcoop.stencils.planning.boundaries import as_items

_POINT = np.dtype(  # as in grid.cl
    [("cell", "i8", 3), ("first", "i8"), ("stride", "i8"), ("field", "i4"), ("is_probe", "i4")]
)
_MOST_POINTS = 2**24
_Kind = TypeVar("_Kind", "Source", "Probe")


def _on_host(label: str, given: Any) -> npt.NDArray[Any]:
    """A copy, which later changes do not reach."""
    refuse_masked(label, given)
    return np.array(given.get() if isinstance(given, cla.Array) else given)


class _Points:
    def __init__(self, points: npt.ArrayLike, field: int | str) -> None:
        if isinstance(field, bool) or not isinstance(field, (int, np.integer, str)):
            raise TypeError(f"field must be a parameter's name or position, not {field!r}")
        if isinstance(points, tuple) and any(
            np.ndim(each) and isinstance(each, np.ndarray) for each in points
        ):
            raise TypeError(
                "points is a tuple of arrays, as from np.nonzero: pass a list of cells, as from"
                " np.argwhere"
            )
        given = _on_host("points", points)
        if given.size and given.dtype.kind not in "iu":
            raise TypeError(f"points must be indices of cells, not {given.dtype}")
        if given.ndim > 2:
            raise ValueError(
                f"points must be one cell or a list of them, not of shape {given.shape}"
            )
        self._points, self._field = given, field

    def _cells(self, shape: tuple[int, ...]) -> tuple[npt.NDArray[np.int64], tuple[int, ...]]:
        """A row for each point, and the shape of one step's values."""
        points, rank = self._points, len(shape)
        if points.shape == (0,) or (rank == 1 and points.ndim < 2):
            points = points.reshape(*points.shape, rank)
        if points.shape[-1:] != (rank,):
            raise ValueError(
                f"each point needs {rank} indices here, and points has shape {points.shape}"
            )
        cells = points.reshape(-1, rank)
        if (is_outside := ((cells < -np.array(shape)) | (cells >= shape)).any(axis=1)).any():
            raise ValueError(
                f"the point {tuple(cells[is_outside][0].tolist())} is outside the grid, {shape}"
            )
        return cells.astype(np.int64) % shape, points.shape[:-1]

    def _field_among(self, names: Sequence[str]) -> int:
        if self._field in names:
            return names.index(str(self._field))
        if isinstance(self._field, str) or not 0 <= self._field < len(names):
            raise ValueError(f"field {self._field!r} is not among the fields: {', '.join(names)}")
        return int(self._field)


class Source(_Points):
    """A source term: values that a stencil adds to chosen cells of a field after each step.

    Pass it to a stencil's call as `sources=`. That call checks it against the grid and the number
    of steps. One call takes at most 2^24 points, in all its sources and probes together.

    Args:
        points: The indices of one cell, or a list of cells, as from `np.argwhere`. Negative
            indices count from the end. A cell may be listed more than once.
        values: What to add, with a row for each step of the call. Its shape is `(steps,)` to add
            the same number at all points, or `(steps, number of points)`. For a field of integers
            or bools, each value must fit the dtype exactly.
        field: The name or the position of the field among the function's parameters.

    Raises:
        TypeError: `points` are not integers, or are a tuple of arrays as from `np.nonzero`;
            `values` are not real numbers; or `field` is neither a name nor a position.
        ValueError: `points` has more than two axes.

    Example:
        >>> shift = clcoop.stencil(lambda u: u[-1], boundary="constant")
        >>> feed = clcoop.Source(0, [1, 2, 3])  # into cell 0, one value a step
        >>> shift(np.zeros(4, np.float32), steps=3, sources=feed).get().tolist()
        [3.0, 2.0, 1.0, 0.0]
    """

    def __init__(self, points: npt.ArrayLike, values: Any, *, field: int | str = 0) -> None:
        super().__init__(points, field)
        self._values = _on_host("values", values)
        if self._values.dtype.kind not in "biuf":
            raise TypeError(f"a source's values must be real numbers, not {self._values.dtype}")

    def _amounts(self, steps: int, count: int) -> npt.NDArray[Any]:
        if self._values.shape not in ((steps,), (steps, count)):
            raise ValueError(
                f"a source at {count} points needs values of shape ({steps},) or ({steps}, {count})"
                f" for {steps} steps, not {self._values.shape}"
            )
        return self._values


class Probe(_Points):
    """A receiver: it records chosen cells of a field after each step of a stencil.

    Pass it to a stencil's call as `probes=`. That call checks it against the grid. In each step,
    a probe records after the sources have added their values.

    Args:
        points: The indices of one cell, or a list of cells, as from `np.argwhere`. Negative
            indices count from the end.
        field: The name or the position of the field among the function's parameters.

    Raises:
        TypeError: `points` are not integers, or are a tuple of arrays as from `np.nonzero`; or
            `field` is neither a name nor a position.
        ValueError: `points` has more than two axes.

    Example:
        >>> shift = clcoop.stencil(lambda u: u[-1], boundary="constant")
        >>> last = clcoop.Probe(-1)
        >>> result = shift(np.float32([1, 2, 3, 4]), steps=3, probes=last)
        >>> last.get().tolist()
        [3.0, 2.0, 1.0]
    """

    def __init__(self, points: npt.ArrayLike, *, field: int | str = 0) -> None:
        super().__init__(points, field)
        self._record: cla.Array | None = None

    def array(self) -> cla.Array:
        """Give the record of the latest call as an array on the device, without waiting.

        Returns:
            An `Array` of the field's dtype. Its shape is `(steps, number of points)` for a list
            of cells, and `(steps,)` for one cell.

        Raises:
            ValueError: The probe has not yet been passed to a stencil.

        Example:
            >>> shift = clcoop.stencil(lambda u: u[-1], boundary="constant")
            >>> ends = clcoop.Probe([0, -1])
            >>> result = shift(np.float32([1, 2, 3, 4]), steps=3, probes=ends)
            >>> ends.array().shape
            (3, 2)
        """
        if self._record is None:
            raise ValueError("the probe has recorded nothing: pass it to a stencil in probes=")
        return self._record

    def get(self) -> npt.NDArray[Any]:
        """Wait for the latest call, and copy its record to the host.

        Returns:
            A NumPy array with a row for each step, in the shape that `array` gives.

        Raises:
            ValueError: The probe has not yet been passed to a stencil.

        Example:
            >>> shift = clcoop.stencil(lambda u: u[-1], boundary="constant")
            >>> ends = clcoop.Probe([0, -1])
            >>> result = shift(np.float32([1, 2, 3, 4]), steps=3, probes=ends)
            >>> ends.get().tolist()
            [[0.0, 3.0], [0.0, 2.0], [0.0, 1.0]]
        """
        record: npt.NDArray[Any] = self.array().get()
        return record


Points = tuple[list[Source], list[Probe]]


class Record(NamedTuple):
    probe: Probe
    first: int  # item, among all probes' records
    step_shape: tuple[int, ...]


class PointTable(NamedTuple):
    points: npt.NDArray[np.void]
    plane_starts: npt.NDArray[np.uint32]
    amounts: npt.NDArray[Any]
    records: list[Record]
    record_items: int = 0
    sourced: frozenset[int] = frozenset()  # the fields
    probed: frozenset[int] = frozenset()


_NO_POINTS = PointTable(np.zeros(0, _POINT), np.zeros(0, np.uint32), np.zeros(0), [])


def listed(label: str, given: _Kind | Iterable[_Kind] | None, kind: type[_Kind]) -> list[_Kind]:
    each = [] if given is None else list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(one, kind) for one in each):
        raise TypeError(f"{label} must be a clcoop.{kind.__name__}, or a list of them")
    return each


def table_of(
    sources: list[Source],
    probes: list[Probe],
    names: Sequence[str],
    shape: tuple[int, ...],
    dtype: DType,
    steps: int,
    largest_buffer: int,
) -> PointTable:
    if not sources and not probes:
        return _NO_POINTS
    parts, amounts, records = [np.zeros(0, _POINT)], [np.zeros(0, dtype)], []
    firsts = [0, 0]  # the next of the amounts, and of the records
    for each in [*sources, *probes]:
        cells, step_shape = each._cells(shape)
        is_probe = isinstance(each, Probe)
        stride = len(cells)
        if isinstance(each, Source):
            values = each._amounts(steps, len(cells))
            stride = 1 if values.ndim == 1 else stride
            amounts.append(as_items("a source", values, dtype).reshape(-1))
        elif isinstance(each, Probe):
            records.append(Record(each, firsts[is_probe], step_shape))
        part = np.zeros(len(cells), _POINT)
        part["cell"][:, AXES[len(shape)]] = cells
        part["first"] = firsts[is_probe] + np.arange(len(cells)) % max(stride, 1)
        part["stride"], part["field"], part["is_probe"] = stride, each._field_among(names), is_probe
        firsts[is_probe] += steps * stride
        parts.append(part)
    points = np.concatenate(parts)
    if len(points) > _MOST_POINTS:
        raise ValueError(f"there are {len(points)} sources and probes, and the most is 2^24")
    points = points[np.lexsort(points["cell"].T[::-1])]  # stable, so sources stay first
    planes = np.arange(shape[0] + 1 if len(shape) > 1 else 2) if len(points) else np.arange(0)
    plane_starts = np.searchsorted(points["cell"][:, 0], planes).astype(np.uint32)
    for label, items in zip(("sources' values", "probes' records"), firsts, strict=True):
        check_fits(f"the table of {label}", items, dtype, largest_buffer)
    fields = (frozenset(points["field"][points["is_probe"] == kind].tolist()) for kind in (0, 1))
    return PointTable(points, plane_starts, np.concatenate(amounts), records, firsts[True], *fields)
