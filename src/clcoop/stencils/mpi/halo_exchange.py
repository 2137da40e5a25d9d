"""Carries halos between the devices of neighbouring ranks, through the hosts' memory.

Its commands have a queue of their own, so that they pass while the device computes.
"""

import abc
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime.device import paths
from clcoop.stencils.mpi.communicator import Communicator, mpi, wait_for_all

Bytes = Any  # a NumPy array of them, in mapped memory
_COMPLETE = cl.command_execution_status.COMPLETE


class Swap(NamedTuple):
    """Two dense views of one size. The main queue has already had work on the one that is sent."""

    neighbour: int
    direction: tuple[int, ...]  # in which it lies: -1, 0 or 1 along each axis
    sent: cla.Array
    received: cla.Array

    def tag(self, sign: int) -> int:
        """Tells the messages apart where one rank is the neighbour in several directions."""
        return sum((1 + sign * move) * 3**axis for axis, move in enumerate(self.direction))


class HaloExchange(abc.ABC):
    _message_bytes: ClassVar[int]  # at most

    def __init__(self, communicator: Communicator, queue: cl.CommandQueue) -> None:
        self._communicator, self._main_queue = communicator, queue
        self._queue = cl.CommandQueue(queue.context, queue.device)
        self._swaps: list[Swap] = []
        self._memory: list[tuple[Bytes, Bytes]] = []  # outgoing and incoming, for each swap
        self._ready: list[cl.Event] = []  # before which MPI must not touch that
        self._requests: list[Any] = []

    def begin(self, swaps: list[Swap]) -> None:
        self._main_queue.flush()  # or what the swaps wait for need never start
        self._swaps = swaps
        self._requests = []
        self._send_off()

    def end(self, meanwhile: cl.Event | None = None) -> None:
        """Wait for the neighbours, while the device may be at work on that event's command. Later
        work on the arrays waits for their cells to arrive."""
        self._main_queue.flush()
        self._exchange(meanwhile)
        self._take_in()
        self._queue.flush()
        self._swaps, self._memory = [], []

    @abc.abstractmethod
    def _send_off(self) -> None:
        """Find `_memory` for the swaps, and begin to bring the outgoing cells there."""

    @abc.abstractmethod
    def _exchange(self, meanwhile: cl.Event | None) -> None:
        """Wait until all messages have gone and come."""

    @abc.abstractmethod
    def _take_in(self) -> None:
        """Hand the incoming cells to the device."""

    def _post(self) -> None:
        for event in self._ready:  # Intel's runtime would spin in finish(), beside the kernel
            event.wait()
        self._ready.clear()
        comm = self._communicator.comm
        for swap, (outgoing, incoming) in zip(self._swaps, self._memory, strict=True):
            neighbour, there, back = swap.neighbour, swap.tag(1), swap.tag(-1)
            for start in range(0, len(outgoing), self._message_bytes):
                piece = slice(start, start + self._message_bytes)
                self._requests.append(comm.Irecv(incoming[piece], neighbour, tag=back))
                self._requests.append(comm.Isend(outgoing[piece], neighbour, tag=there))

    def _map(self, memory: Any, **options: Any) -> Bytes:
        place: Any = cl.map_flags.READ | cl.map_flags.WRITE, 0, (memory.size,), np.uint8
        mapped, event = cl.enqueue_map_buffer(self._queue, memory, *place, **options)
        self._ready.append(event)
        return mapped


class _InPlace(HaloExchange):
    """A CPU's arrays lie in the host's memory, so MPI can work on them."""

    _message_bytes = 2**18  # small, so that a wait can see that they are moving
    _mapped: dict[int, tuple[cla.Array, Bytes]]  # by the buffer's id: a view of it, and its bytes

    def _send_off(self) -> None:
        """Each command costs the core a switch of threads, so a buffer is mapped only once."""
        self._mapped = {}

        def bytes_of(view: cla.Array) -> Bytes:
            memory: Any = view.base_data
            if id(memory) not in self._mapped:
                options = {"wait_for": view.events, "is_blocking": False}
                self._mapped[id(memory)] = view, self._map(memory, **options)
            return self._mapped[id(memory)][1][view.offset : view.offset + view.nbytes]

        self._memory = [(bytes_of(swap.sent), bytes_of(swap.received)) for swap in self._swaps]
        self._post()  # now, since the maps could be left to wait behind the next kernel

    def _exchange(self, meanwhile: cl.Event | None) -> None:
        def is_busy() -> bool:
            return meanwhile is not None and meanwhile.command_execution_status > _COMPLETE

        wait_for_all(self._requests, is_busy)

    def _take_in(self) -> None:
        while self._mapped:
            view, mapped = self._mapped.popitem()[1]
            view.events.append(mapped.base.release(self._queue))


class _Staged(HaloExchange):
    """A GPU copies to and from the memory of one mapped buffer, which drivers pin."""

    _message_bytes = 2**30  # since MPI counts in ints
    _staging: Bytes = np.empty((2, 0), np.uint8)

    def _send_off(self) -> None:
        ends = np.cumsum([swap.sent.nbytes for swap in self._swaps]).tolist()
        if self._staging.shape[1] < ends[-1]:
            self._queue.finish()
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
            buffer = cl.Buffer(self._queue.context, flags, 2 * ends[-1])
            self._staging = self._map(buffer).reshape(2, -1)
        self._memory = [tuple(each) for each in np.split(self._staging, ends, axis=1)[:-1]]
        for swap, (outgoing, _) in zip(self._swaps, self._memory, strict=True):
            view = swap.sent
            self._copy(outgoing, view.base_data, wait_for=view.events, src_offset=view.offset)
        self._queue.flush()

    def _exchange(self, meanwhile: cl.Event | None) -> None:
        self._post()
        mpi().Request.Waitall(self._requests)

    def _take_in(self) -> None:
        for (*_, view), (_, incoming) in zip(self._swaps, self._memory, strict=True):
            self._copy(view.base_data, incoming, wait_for=view.events, dst_offset=view.offset)
        done = cl.enqueue_marker(self._queue)  # dropping a copy's own event would wait for it
        for swap in self._swaps:
            swap.received.events.append(done)

    def _copy(self, target: Any, source: Any, **options: Any) -> None:
        self._ready.append(
            cl.enqueue_copy(self._queue, target, source, is_blocking=False, **options)
        )


def exchange_for(communicator: Communicator, queue: cl.CommandQueue) -> HaloExchange:
    return (_InPlace if paths.is_cpu(queue.device) else _Staged)(communicator, queue)
