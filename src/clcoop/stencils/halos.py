"""Carries planes between the devices of neighbouring ranks.

MPI sends from and receives into mapped memory, which on a CPU is the array's own. The maps have a
queue of their own, so a GPU's copies pass while it computes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.runtime import paths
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
    outgoing: Any  # mapped bytes
    incoming: Any


class Courier:
    def __init__(self, team: Team, queue: cl.CommandQueue) -> None:
        self._team, self._main_queue = team, queue
        self._queue = cl.CommandQueue(queue.context, queue.device)
        self._transfers: list[_Transfer] = []
        self._requests: list[Any] = []

    def begin(
        self, arrays: Sequence[cla.Array], crossings: Sequence[Crossing], planes: int
    ) -> None:
        """Start to swap so many planes of these dense arrays."""
        self._main_queue.flush()  # or what the maps wait for need never start
        self._requests = []
        self._transfers = [
            _Transfer(
                crossing,
                array,
                self._map(array, crossing.sent, planes, cl.map_flags.READ),
                self._map(array, crossing.received, planes, cl.map_flags.WRITE_INVALIDATE_REGION),
            )
            for crossing in crossings
            for array in arrays
        ]
        self._queue.flush()
        if paths.is_cpu(self._queue.device):  # where a map could wait behind the next kernel
            self._post()

    def end(self) -> None:
        """Wait for the neighbours. Later work on the arrays waits for their planes to arrive."""
        self._main_queue.flush()
        wait_for_all(self._requests or self._post())
        for _, array, *maps in self._transfers:
            array.events.extend(each.base.release(self._queue) for each in maps)
        self._queue.flush()
        self._transfers = []

    def _map(self, array: cla.Array, first: int, planes: int, access: Any) -> Any:
        memory: Any = array.base_data
        plane_bytes = array.strides[0]
        place: Any = array.offset + first * plane_bytes, (planes * plane_bytes,), np.uint8
        options: dict[str, Any] = {"wait_for": array.events, "is_blocking": False}
        mapped, self._mapped = cl.enqueue_map_buffer(self._queue, memory, access, *place, **options)
        return mapped

    def _post(self) -> list[Any]:
        self._mapped.wait()  # Intel's runtime would spin in finish(), beside the running kernel
        comm = self._team.comm
        for (neighbour, side, _, _), _, outgoing, incoming in self._transfers:
            for start in range(0, outgoing.size, _LONGEST_MESSAGE):
                piece = slice(start, start + _LONGEST_MESSAGE)
                # The tags tell the cuts apart where both neighbours are one rank.
                self._requests.append(comm.Irecv(incoming[piece], neighbour, tag=1 - side))
                self._requests.append(comm.Isend(outgoing[piece], neighbour, tag=side))
        return self._requests
