"""Carries planes between the devices of neighbouring ranks, through the hosts' memory.

Its commands have a queue of their own, so that they pass while the device computes.
"""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime.device import paths
from clcoop.stencils.mpi.communicator import Communicator, mpi, wait_for_all

Bytes = Any  # a NumPy array of them, in mapped memory


class Crossing(NamedTuple):
    """What passes one cut, as planes of this rank's arrays."""

    neighbour: int
    side: int  # 0 below this rank's part, and 1 above
    sent: int  # the first of the planes that go out
    received: int  # and of those that come in


class _Swap(NamedTuple):
    crossing: Crossing
    array: cla.Array
    nbytes: int

    def offset_of(self, plane: int) -> int:
        return int(self.array.offset + plane * self.array.strides[0])


class HaloExchange(abc.ABC):
    _message_bytes: ClassVar[int]  # at most

    def __init__(self, communicator: Communicator, queue: cl.CommandQueue) -> None:
        self._communicator, self._main_queue = communicator, queue
        self._queue = cl.CommandQueue(queue.context, queue.device)
        self._swaps: list[_Swap] = []
        self._memory: list[tuple[Bytes, Bytes]] = []  # outgoing and incoming, for each swap
        self._ready: list[cl.Event] = []  # before which MPI must not touch that
        self._requests: list[Any] = []

    def begin(
        self, arrays: Sequence[cla.Array], crossings: Sequence[Crossing], planes: int
    ) -> None:
        """Start to swap so many planes of these dense arrays."""
        self._main_queue.flush()  # or what the swaps wait for need never start
        self._swaps = [
            _Swap(crossing, array, planes * array.strides[0])
            for crossing in crossings
            for array in arrays
        ]
        self._requests = []
        self._send_off()

    def end(self) -> None:
        """Wait for the neighbours. Later work on the arrays waits for their planes to arrive."""
        self._main_queue.flush()
        self._exchange()
        for swap, memory in zip(self._swaps, self._memory, strict=True):
            swap.array.events.extend(self._take_in(swap, *memory))
        self._queue.flush()
        self._swaps, self._memory = [], []

    @abc.abstractmethod
    def _send_off(self) -> None:
        """Find `_memory` for the swaps, and begin to bring the outgoing planes there."""

    @abc.abstractmethod
    def _exchange(self) -> None:
        """Wait until all messages have gone and come."""

    @abc.abstractmethod
    def _take_in(self, swap: _Swap, outgoing: Bytes, incoming: Bytes) -> list[cl.Event]: ...

    def _post(self) -> None:
        for event in self._ready:  # Intel's runtime would spin in finish(), beside the kernel
            event.wait()
        self._ready.clear()
        comm = self._communicator.comm
        for swap, (outgoing, incoming) in zip(self._swaps, self._memory, strict=True):
            neighbour, side, _, _ = swap.crossing
            for start in range(0, swap.nbytes, self._message_bytes):
                piece = slice(start, start + self._message_bytes)
                # The tags tell the cuts apart where both neighbours are one rank.
                self._requests.append(comm.Irecv(incoming[piece], neighbour, tag=1 - side))
                self._requests.append(comm.Isend(outgoing[piece], neighbour, tag=side))

    def _map(self, memory: Any, access: Any, offset: int, nbytes: int, **options: Any) -> Bytes:
        place: Any = offset, (nbytes,), np.uint8
        mapped, event = cl.enqueue_map_buffer(self._queue, memory, access, *place, **options)
        self._ready.append(event)
        return mapped


class _InPlace(HaloExchange):
    """A CPU's arrays lie in the host's memory, so MPI can work on them."""

    _message_bytes = 2**17  # small, so that a wait can see that they are moving

    def _send_off(self) -> None:
        def mapped(swap: _Swap, plane: int, access: Any) -> Bytes:
            place = swap.array.base_data, access, swap.offset_of(plane), swap.nbytes
            return self._map(*place, wait_for=swap.array.events, is_blocking=False)

        self._memory = [
            (
                mapped(swap, swap.crossing.sent, cl.map_flags.READ),
                mapped(swap, swap.crossing.received, cl.map_flags.WRITE),
            )
            for swap in self._swaps
        ]
        self._post()  # now, since the maps could be left to wait behind the next kernel

    def _exchange(self) -> None:
        wait_for_all(self._requests)

    def _take_in(self, swap: _Swap, outgoing: Bytes, incoming: Bytes) -> list[cl.Event]:
        return [each.base.release(self._queue) for each in (outgoing, incoming)]


class _Staged(HaloExchange):
    """A GPU copies to and from the memory of one mapped buffer, which drivers pin."""

    _message_bytes = 2**30  # since MPI counts in ints
    _staging: Bytes = np.empty((2, 0), np.uint8)

    def _send_off(self) -> None:
        ends = np.cumsum([swap.nbytes for swap in self._swaps]).tolist()
        if self._staging.shape[1] < ends[-1]:
            self._queue.finish()
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
            buffer = cl.Buffer(self._queue.context, flags, 2 * ends[-1])
            access = cl.map_flags.READ | cl.map_flags.WRITE
            self._staging = self._map(buffer, access, 0, buffer.size).reshape(2, -1)
        self._memory = [tuple(each) for each in np.split(self._staging, ends, axis=1)[:-1]]
        for swap, (outgoing, _) in zip(self._swaps, self._memory, strict=True):
            place = {"src_offset": swap.offset_of(swap.crossing.sent)}
            self._copy(outgoing, swap.array.base_data, wait_for=swap.array.events, **place)
        self._queue.flush()

    def _exchange(self) -> None:
        self._post()
        mpi().Request.Waitall(self._requests)

    def _take_in(self, swap: _Swap, outgoing: Bytes, incoming: Bytes) -> list[cl.Event]:
        self._copy(
            swap.array.base_data, incoming, dst_offset=swap.offset_of(swap.crossing.received)
        )
        return [cl.enqueue_marker(self._queue)]  # dropping a copy's own event would wait for it

    def _copy(self, target: Any, source: Any, **options: Any) -> None:
        self._ready.append(
            cl.enqueue_copy(self._queue, target, source, is_blocking=False, **options)
        )


def exchange_for(communicator: Communicator, queue: cl.CommandQueue) -> HaloExchange:
    return (_InPlace if paths.is_cpu(queue.device) else _Staged)(communicator, queue)
