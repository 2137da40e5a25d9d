"""Carries planes between the devices of neighbouring ranks, through the hosts' memory.

Its copies have a queue of their own, so they pass while the device computes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.stencils.team import Team, wait_for_all

_LONGEST_MESSAGE = 2**30  # bytes, since MPI counts in ints


class Crossing(NamedTuple):
    """What passes one cut, as planes of this rank's arrays."""

    neighbour: int
    side: int  # 0 below this rank's part, and 1 above
    sent: int  # the first of the planes that go out
    received: int  # and of those that come in


class _Transfer(NamedTuple):
    crossing: Crossing
    array: cla.Array
    outgoing: npt.NDArray[np.uint8]
    incoming: npt.NDArray[np.uint8]

    def offset_of(self, plane: int) -> int:
        return int(self.array.offset + plane * self.array.strides[0])


class Courier:
    def __init__(self, team: Team, queue: cl.CommandQueue) -> None:
        self._team, self._main_queue = team, queue
        self._queue = cl.CommandQueue(queue.context, queue.device)
        self._staging: npt.NDArray[np.uint8] = np.empty(0, np.uint8)
        self._transfers: list[_Transfer] = []
        self._copies: list[cl.Event] = []  # dropping one would wait for it

    def collect(
        self, arrays: Sequence[cla.Array], crossings: Sequence[Crossing], planes: int
    ) -> None:
        """Begin to fetch the outgoing planes of these dense arrays."""
        pairs = [(crossing, array) for crossing in crossings for array in arrays]
        ends = np.cumsum([planes * array.strides[0] for _, array in pairs]).tolist()
        outgoing, incoming = (np.split(half, ends[:-1]) for half in self._room(ends[-1]))
        self._transfers = [
            _Transfer(*pair, *halves)
            for pair, *halves in zip(pairs, outgoing, incoming, strict=True)
        ]
        self._main_queue.flush()  # or what the copies wait for need never start
        for each in self._transfers:
            offset = each.offset_of(each.crossing.sent)
            self._copy(each.outgoing, each.array.base_data, each.array.events, src_offset=offset)
        self._queue.flush()

    def deliver(self) -> None:
        """Swap them with the neighbours'. Later work on the arrays waits for those to arrive."""
        self._main_queue.flush()
        cl.wait_for_events(self._copies)  # the last pass's uploads among them
        self._copies.clear()
        comm, requests = self._team.comm, []
        for (neighbour, side, _, _), _, outgoing, incoming in self._transfers:
            for start in range(0, outgoing.size, _LONGEST_MESSAGE):
                piece = slice(start, start + _LONGEST_MESSAGE)
                # The tags tell the cuts apart where both neighbours are one rank.
                requests.append(comm.Irecv(incoming[piece], neighbour, tag=1 - side))
                requests.append(comm.Isend(outgoing[piece], neighbour, tag=side))
        wait_for_all(requests)
        for each in self._transfers:
            offset = each.offset_of(each.crossing.received)
            self._copy(each.array.base_data, each.incoming, None, dst_offset=offset)
            each.array.events.append(cl.enqueue_marker(self._queue))
        self._queue.flush()
        self._transfers = []

    def _copy(
        self, target: Any, source: Any, wait_for: list[cl.Event] | None, **place: Any
    ) -> None:
        options = {"wait_for": wait_for, "is_blocking": False, **place}
        self._copies.append(cl.enqueue_copy(self._queue, target, source, **options))

    def _room(self, nbytes: int) -> list[npt.NDArray[np.uint8]]:
        """For the way out and the way in. A GPU copies a mapped buffer's memory fastest."""
        if self._staging.size < 2 * nbytes:
            self._queue.finish()
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
            buffer = cl.Buffer(self._queue.context, flags, 2 * nbytes)
            access: Any = cl.map_flags.READ | cl.map_flags.WRITE
            mapped: Any = cl.enqueue_map_buffer(
                self._queue, buffer, access, 0, (2 * nbytes,), np.uint8
            )
            self._staging = mapped[0]
        return [self._staging[:nbytes], self._staging[self._staging.size - nbytes :]]
