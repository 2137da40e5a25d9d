"""``Partition``: how a grid is shared out among MPI's ranks."""

import functools
import itertools
from collections.abc import Iterable
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.expr.tracer.stages import AXES
from clcoop.runtime.counts import whole_number
from clcoop.runtime.device import probes
from clcoop.runtime.device.devices import all_devices, chosen_device, default_device, queue_on
from clcoop.runtime.dtypes import refuse_masked
from clcoop.runtime.launch.events import check_queue
from clcoop.runtime.memory.strides import Shape
from clcoop.stencils.mpi.communicator import check_alike, communicator_of, mpi
from clcoop.stencils.mpi.halo_exchange import exchange_for
from clcoop.stencils.run import copy_array

_LONGEST_AXIS = 2**62


class Partition:
    """Cuts a grid of `shape` along its first axis, into one part for each rank of `comm`.

    Every rank makes it, and passes it to a stencil with its own part of each array. `comm` is by
    default ``MPI.COMM_WORLD``, and the parts' `lengths` are as even as they can be. Without a
    `queue`, the ranks of a node take its best devices in turn.

    From then on, an exception that any rank leaves uncaught ends the whole job.
    """

    def __init__(
        self,
        shape: SupportsIndex | Iterable[SupportsIndex],
        *,
        comm: Any = None,
        lengths: Iterable[SupportsIndex] | None = None,
        queue: cl.CommandQueue | None = None,
    ) -> None:
        self._comm = mpi().COMM_WORLD if comm is None else comm
        if not isinstance(self._comm, mpi().Intracomm) or not self._comm:
            raise TypeError(f"comm must be an mpi4py communicator of this rank's, not {comm!r}")
        self._communicator = communicator = communicator_of(self._comm)

        def checked() -> tuple[cl.CommandQueue, dict[str, object]]:
            self._shape = _checked_shape(shape)
            self._lengths = _checked_lengths(lengths, self._shape[0], communicator.size)
            if queue is not None:
                check_queue(queue)
            own_queue = queue or queue_on(device_in_turn(communicator.rank_on_node))
            return own_queue, {"shape": self._shape, "lengths": self._lengths}

        self._queue, notes = communicator.together("Partition", checked)
        check_alike(notes)
        self._starts = (0, *itertools.accumulate(self._lengths))
        self._exchange_for = functools.lru_cache(maxsize=2)(
            functools.partial(exchange_for, communicator)
        )

    def __repr__(self) -> str:
        own = self.slice
        return f"<clcoop.Partition of {self._shape}: rank {self.rank} has {own.start}:{own.stop}>"

    @property
    def shape(self) -> Shape:
        """Of the whole grid."""
        return self._shape

    @property
    def local_shape(self) -> Shape:
        """Of this rank's part."""
        return (self._lengths[self.rank], *self._shape[1:])

    @property
    def lengths(self) -> tuple[int, ...]:
        """Of each rank's part, along the first axis."""
        return self._lengths

    @property
    def slice(self) -> slice:
        """``whole[partition.slice]`` is this rank's part."""
        return slice(*self._starts[self.rank : self.rank + 2])

    @property
    def rank(self) -> int:
        return int(self._communicator.rank)

    @property
    def comm(self) -> Any:
        return self._comm

    @property
    def queue(self) -> cl.CommandQueue:
        """On this rank's device."""
        return self._queue

    def scatter(self, whole: npt.ArrayLike | cla.Array | None, *, root: int = 0) -> cla.Array:
        """Give each rank its part of the array that `root` has, on its device."""

        def checked() -> tuple[list[npt.NDArray[Any]] | None, dict[str, object]]:
            if self._checked_root(root) != self.rank:
                return None, {"root": root}
            host = _on_host("whole", whole, self._shape)
            return np.split(host, self._starts[1:-1]), {"root": root}

        parts, notes = self._communicator.together("scatter", checked)
        check_alike(notes)
        with self._communicator.or_abort():
            return cla.to_device(self._queue, self._communicator.comm.scatter(parts, root))

    def gather(self, part: npt.ArrayLike | cla.Array, *, root: int = 0) -> npt.NDArray[Any] | None:
        """The whole array as a NumPy array on `root`, and None on the other ranks."""

        def checked() -> tuple[npt.NDArray[Any], dict[str, object]]:
            own = _on_host("part", part, self.local_shape)
            return own, {"root": self._checked_root(root), "the dtype": own.dtype}

        own, notes = self._communicator.together("gather", checked)
        check_alike(notes)
        with self._communicator.or_abort():
            parts = self._communicator.comm.gather(own, root)
            return np.concatenate(parts) if self.rank == root else None

    def _checked_root(self, root: int) -> int:
        return whole_number("root", root, 0, self._communicator.size - 1)

    def _queue_for(self, queue: cl.CommandQueue | None, *args: object) -> cl.CommandQueue:
        """That of a stencil's call."""
        own = (each.queue for each in args if isinstance(each, cla.Array) and each.queue)
        return next(own, self._queue) if queue is None else queue


def device_in_turn(turn: int) -> cl.Device:
    """One of the devices that are just like the best, unless ``PYOPENCL_CTX`` names one."""
    best = default_device()
    if chosen_device() is not None:
        return best
    alike = [
        each for each in all_devices() if (each.platform, each.name) == (best.platform, best.name)
    ]
    device = alike[turn % len(alike)]
    probes.path_of(device)
    return device


def _checked_shape(shape: SupportsIndex | Iterable[SupportsIndex]) -> Shape:
    axes = shape if isinstance(shape, Iterable) else [shape]
    sides = tuple(whole_number("each side of shape", side, 1, _LONGEST_AXIS) for side in axes)
    if len(sides) not in AXES:
        raise ValueError(f"shape must have 1, 2 or 3 axes, not {len(sides)}")
    return sides


def _checked_lengths(lengths: Iterable[SupportsIndex] | None, whole: int, ranks: int) -> Shape:
    if whole < ranks:
        raise ValueError(f"the first axis has {whole} cells, which is too few for {ranks} ranks")
    if lengths is None:
        return tuple(whole // ranks + (rank < whole % ranks) for rank in range(ranks))
    if not isinstance(lengths, Iterable):
        raise TypeError(f"lengths must be a list of integers, not {type(lengths).__name__}")
    given = tuple(whole_number("each of lengths", length, 1, whole) for length in lengths)
    if (len(given), sum(given)) != (ranks, whole):
        raise ValueError(f"lengths must be {ranks} numbers that add up to {whole}, not {given}")
    return given


def _on_host(label: str, given: Any, shape: Shape) -> npt.NDArray[Any]:
    if given is None or isinstance(given, tuple):
        raise TypeError(f"{label} must be one array, not {'None' if given is None else 'a tuple'}")
    refuse_masked(label, given)
    if np.shape(given) != shape:
        raise ValueError(f"{label} must have shape {shape}, not {np.shape(given)}")
    if isinstance(given, cla.Array):
        given = (given if given.flags.forc else copy_array(given)).get()
    if (array := np.ascontiguousarray(given)).dtype.hasobject:
        raise TypeError(f"{label} must hold numbers, not objects")
    return array
