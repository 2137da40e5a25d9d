"""``Partition``: how a grid is shared out among MPI's ranks."""

import functools
import weakref
from collections.abc import Callable, Iterable
from typing import Any, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.dispatch.parts import Parts, Terms, check_alike
from clcoop.runtime.counts import whole_number
from clcoop.runtime.device import probes
from clcoop.runtime.device.devices import chosen_device, default_device, queue_on
from clcoop.runtime.device.listing import all_devices
from clcoop.runtime.dtypes import refuse_masked
from clcoop.runtime.launch.events import check_queue
from clcoop.runtime.memory.strides import Shape
from clcoop.stencils.mpi.communicator import communicator_of, mpi
from clcoop.stencils.mpi.dims import decomposition_of
from clcoop.stencils.mpi.halo_exchange import exchange_for
from clcoop.stencils.run import copy_array

# The shape of this rank's part in each living partition of several ranks, by that one's id.
PART_SHAPES: dict[int, Shape] = {}


class Partition(Parts):
    """A domain decomposition: it cuts a grid into one part for each MPI rank.

    All ranks of `comm` make the partition together, and pass it as `partition=` to stencils and
    totals, each with its own part of the arrays. Once a partition of several ranks has been made,
    an exception that any rank leaves uncaught ends the whole job.

    Args:
        shape: The shape of the whole grid, with 1 to 3 axes.
        comm: An mpi4py communicator, by default `MPI.COMM_WORLD`.
        dims: The number of ranks along each axis. The product must be the number of all ranks.
            For an entry of 0, clcoop chooses so that the cuts have the least area. Without `dims`,
            only the first axis is cut.
        lengths: The length of each rank's part along the first axis. With `dims`, it has an entry
            for each axis, as in `[(10, 30), None]`, where `None` is an even cut. By default the
            lengths along an axis differ by one at most.
        queue: This rank's queue. By default, the ranks on one node take in turn its devices that
            have the same name as the device of `default_queue()`, unless `PYOPENCL_CTX` names one.

    Raises:
        ImportError: mpi4py or an MPI library is missing.
        TypeError: An argument has the wrong type.
        ValueError: `shape` does not have 1 to 3 axes or is too small for the ranks, `dims` or
            `lengths` does not fit the shape or the number of ranks, or the ranks' arguments differ.
            If one rank's `shape`, `dims`, `lengths` or `queue` is wrong, every rank raises.

    Example:
        >>> parts = clcoop.Partition(4)  # here with one rank
        >>> smooth = clcoop.stencil(lambda u: (u[-1] + u[1]) / 2, boundary="interior")
        >>> start = np.float32([8, 0, 0, 0])
        >>> own = smooth(start[parts.slice], steps=2, partition=parts)
        >>> parts.gather(own).tolist()
        [8.0, 4.0, 2.0, 0.0]
    """

    def __init__(
        self,
        shape: SupportsIndex | Iterable[SupportsIndex],
        *,
        comm: Any = None,
        dims: Iterable[SupportsIndex] | None = None,
        lengths: Iterable[Any] | None = None,
        queue: cl.CommandQueue | None = None,
    ) -> None:
        self._comm = mpi().COMM_WORLD if comm is None else comm
        if not isinstance(self._comm, mpi().Intracomm) or not self._comm:
            raise TypeError(f"comm must be an mpi4py communicator of this rank's, not {comm!r}")
        self._communicator = communicator = communicator_of(self._comm)
        self._rank, self._has_dims = int(communicator.rank), dims is not None

        def checked() -> tuple[cl.CommandQueue, Terms]:
            self._decomposition = cut = decomposition_of(shape, dims, lengths, communicator.size)
            if queue is not None:
                check_queue(queue)
            own_queue = queue or queue_on(device_in_turn(communicator.rank_on_node))
            return own_queue, {"shape": cut.shape, "dims": cut.dims, "lengths": cut.lengths}

        self._queue, notes = communicator.together("Partition", checked)
        check_alike(notes)
        self._exchange_for = functools.lru_cache(maxsize=2)(
            functools.partial(exchange_for, communicator)
        )
        if communicator.size > 1:
            PART_SHAPES[id(self)] = self.local_shape
            weakref.finalize(self, PART_SHAPES.pop, id(self))

    def __repr__(self) -> str:
        slices = self.slice if self._has_dims else [self.slice]
        own = ", ".join(f"{each.start}:{each.stop}" for each in slices)
        return f"<clcoop.Partition of {self.shape}: rank {self.rank} has {own}>"

    @property
    def shape(self) -> Shape:
        """The shape of the whole grid."""
        return self._decomposition.shape

    @property
    def local_shape(self) -> Shape:
        """The shape of this rank's part."""
        return self._decomposition.local_shape(self._rank)

    @property
    def dims(self) -> Shape:
        """The number of ranks along each axis. Ranks are numbered in C order."""
        return self._decomposition.dims

    @property
    def lengths(self) -> Any:
        """The lengths of all parts along the first axis or, with `dims`, a tuple for each axis."""
        lengths = self._decomposition.lengths
        return lengths if self._has_dims else lengths[0]

    @property
    def slice(self) -> Any:
        """The index of this rank's part, as in `whole[partition.slice]`.

        It is one slice of the first axis or, with `dims`, a tuple with a slice for each axis.
        """
        slices = self._decomposition.slices(self._rank)
        return slices if self._has_dims else slices[0]

    @property
    def rank(self) -> int:
        """The rank of this process in `comm`."""
        return self._rank

    @property
    def comm(self) -> Any:
        """The mpi4py communicator whose ranks share the grid."""
        return self._comm

    @property
    def queue(self) -> cl.CommandQueue:
        """The queue on this rank's device."""
        return self._queue

    def scatter(self, whole: npt.ArrayLike | cla.Array | None, *, root: int = 0) -> cla.Array:
        """Send each rank its part of an array that one rank holds.

        All ranks make this call together, and it waits for the transfer.

        Args:
            whole: On `root`, a NumPy array or an `Array` with the shape of the whole grid. The
                other ranks pass `None`.
            root: The rank that holds the array.

        Returns:
            This rank's part, as an `Array` on the partition's queue.

        Raises:
            TypeError: `whole` is not one array, or holds Python objects. Every rank raises.
            ValueError: `whole` has another shape, `root` is not a rank, or the ranks name
                different roots. Every rank raises.

        Example:
            >>> parts = clcoop.Partition(4)  # here with one rank
            >>> whole = np.int32([1, 2, 3, 4]) if parts.rank == 0 else None
            >>> parts.scatter(whole).get().tolist()
            [1, 2, 3, 4]
        """

        def checked() -> tuple[list[npt.NDArray[Any]] | None, Terms]:
            if self._checked_root(root) != self.rank:
                return None, {"root": root}
            host = _on_host("whole", whole, self.shape)
            return [np.ascontiguousarray(host[each]) for each in self._all_slices()], {"root": root}

        parts = self._agreed("scatter", checked)
        with self._communicator.or_abort():
            return cla.to_device(self._queue, self._communicator.comm.scatter(parts, root))

    def gather(self, part: npt.ArrayLike | cla.Array, *, root: int = 0) -> npt.NDArray[Any] | None:
        """Put the parts of all ranks together as one NumPy array on one rank.

        All ranks make this call together, and it waits for the device and for the transfer.

        Args:
            part: This rank's part, as an `Array` or a NumPy array of `local_shape`.
            root: The rank that gets the whole array.

        Returns:
            The whole array on `root`, and `None` on the other ranks.

        Raises:
            TypeError: A rank's `part` is not one array, or holds Python objects. Every rank raises.
            ValueError: A rank's `part` has another shape, `root` is not a rank, or the ranks
                differ in the dtype or in `root`. Every rank raises.

        Example:
            >>> parts = clcoop.Partition(4)  # here with one rank
            >>> parts.gather(np.full(parts.local_shape, parts.rank)).tolist()
            [0, 0, 0, 0]
        """

        def checked() -> tuple[npt.NDArray[Any], Terms]:
            own = _on_host("part", part, self.local_shape)
            return own, {"root": self._checked_root(root), "the dtype": own.dtype}

        own = self._agreed("gather", checked)
        if (parts := self._gathered(own, root)) is None:
            return None
        with self._communicator.or_abort():
            whole = np.empty(self.shape, own.dtype)
            for slices, each in zip(self._all_slices(), parts, strict=True):
                whole[slices] = each
            return whole

    def _all_slices(self) -> Iterable[Any]:
        return map(self._decomposition.slices, range(self._communicator.size))

    def _checked_root(self, root: int) -> int:
        return whole_number("root", root, 0, self._communicator.size - 1)

    def _together(self, action: str, work: Callable[[], Any]) -> Any:
        return self._communicator.together(action, work)

    def _gathered(self, value: Any, root: int = 0) -> Any:
        with self._communicator.or_abort():
            return self._communicator.comm.gather(value, root)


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
