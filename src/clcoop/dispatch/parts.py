"""What algorithms know of a ``Partition``, which lies in a higher layer."""

import abc
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime.memory.strides import Shape
from clcoop.structures.list.list import List

Result = TypeVar("Result")
Terms = dict[str, object]  # what must be the same on all ranks, by its name in a message


class Decomposition(NamedTuple):
    """How a grid is cut. Ranks are numbered in C order, as in a Cartesian communicator."""

    lengths: tuple[Shape, ...]  # of the parts, along each axis

    @property
    def shape(self) -> Shape:
        return tuple(map(sum, self.lengths))

    @property
    def dims(self) -> Shape:
        return tuple(map(len, self.lengths))

    @property
    def cut_axes(self) -> list[int]:
        return [axis for axis, lengths in enumerate(self.lengths) if len(lengths) > 1]

    def coords(self, rank: int) -> Shape:
        return tuple(map(int, np.unravel_index(rank, self.dims)))

    def local_shape(self, rank: int) -> Shape:
        return tuple(each[n] for each, n in zip(self.lengths, self.coords(rank), strict=True))

    def slices(self, rank: int) -> tuple[slice, ...]:
        pairs = zip(self.lengths, self.coords(rank), strict=True)
        return tuple(slice(sum(each[:n]), sum(each[: n + 1])) for each, n in pairs)


class Parts(abc.ABC):
    """All ranks take part in each exchange. If the work of one raises, that is raised on each."""

    _decomposition: Decomposition
    _rank: int
    _queue: cl.CommandQueue

    @abc.abstractmethod
    def _together(
        self, action: str, work: Callable[[], tuple[Result, Any]]
    ) -> tuple[Result, list[Any]]:
        """`work` gives a result to keep and a note. Returns that result, and all ranks' notes."""

    @abc.abstractmethod
    def _gathered(self, value: Any, root: int = 0) -> list[Any] | None:
        """All ranks' values on `root`, and None on the others."""

    def _agreed(self, action: str, work: Callable[[], tuple[Result, Terms]]) -> Result:
        """The result of this rank's `work`, if all ranks' terms agree."""

        def noted() -> tuple[Result, Terms]:
            result, terms = work()
            return result, {"the partition": self._decomposition.lengths, **terms}

        result, notes = self._together(action, noted)
        check_alike(notes)
        return result

    def _merged(self, action: str, own: Any, merge: Callable[[list[Any]], Result]) -> Result:
        """What `merge` makes of each rank's `own`. One rank runs it, so all get the same bits."""
        values = self._gathered(own)
        _, notes = self._together(action, lambda: (None, values and merge(values)))
        result: Result = notes[0]
        return result

    def _queue_for(self, queue: cl.CommandQueue | None, *args: object) -> cl.CommandQueue:
        """That of a call."""
        own = (each.queue for each in args if isinstance(each, (cla.Array, List)) and each.queue)
        return next(own, self._queue) if queue is None else queue


def checked_partition(given: object) -> Parts:
    if not isinstance(given, Parts):
        raise TypeError(f"partition must be a clcoop.Partition, not {type(given).__name__}")
    return given


def check_alike(notes: Sequence[Mapping[str, object]]) -> None:
    """Refuse terms on which the ranks differ. A `Shared` binds only those of its group."""
    firsts: dict[Hashable, tuple[int, object]] = {}
    for rank, note in enumerate(notes):
        for name, term in note.items():
            group, value = term if isinstance(term, Shared) else (None, term)
            other, first = firsts.setdefault((name, group), (rank, value))
            if value != first:
                shown = "" if isinstance(value, bytes) else f": {first} against {value}"
                raise ValueError(
                    f"ranks {other} and {rank} must agree on {name}, and do not{shown}"
                )


class Shared(NamedTuple):
    """An array that lacks a cut axis, so that the ranks along it each hold the same."""

    group: Shape  # the rank's coordinates along the axes that it has
    digest: bytes
