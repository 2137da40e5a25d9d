"""One launch as it is put together, and what a structure must do to take part."""

import threading
from typing import ClassVar

import pyopencl as cl

from clcoop.runtime.dtypes import DType
from clcoop.runtime.ndrange import NDRange

# Held while enqueueing, never while waiting. It guards kernels' arguments, structures' buffers
# and event lists, so threads may share all of these.
ENQUEUE_LOCK = threading.RLock()

# The in-order queue of each recent launch. Waiting for an event costs drivers microseconds, and
# within such a queue it is not needed.
_in_order_queues: dict[cl.Event, cl.CommandQueue] = {}
_REMEMBERED_EVENTS = 64


class Launch:
    __slots__ = ("event_lists", "in_order", "ndrange", "queue", "values", "witness", "written")

    def __init__(
        self, queue: cl.CommandQueue, in_order: bool, ndrange: NDRange, value_count: int
    ) -> None:
        self.queue = queue
        self.in_order = in_order
        self.ndrange = ndrange
        self.values: list[object] = [None] * value_count  # the kernel's real arguments
        self.event_lists: list[list[cl.Event]] = []  # to wait for, and then to add this launch to
        self.written: list[Structure] = []  # each needs its finish kernel
        self.witness: object = None  # where the kernel notes that it read a failed structure

    def add_waits(self, waits: list[cl.Event]) -> None:
        """Add to `waits` what the arguments need this launch to wait for."""
        for events in self.event_lists:
            for event in events:
                if _in_order_queues.get(event) is not self.queue:
                    waits.append(event)

    def attach(self, event: cl.Event) -> None:
        """Make later uses of the arguments wait for `event`, which implies their earlier ones."""
        for events in self.event_lists:
            events[:] = (event,)
        if self.in_order:
            if len(_in_order_queues) >= _REMEMBERED_EVENTS:
                _in_order_queues.clear()
            _in_order_queues[event] = self.queue


class Structure:
    """The host side of a ``COOP_X(name)`` parameter."""

    _kind: ClassVar[str]
    _context: cl.Context
    _dtype: DType
    _events: list[cl.Event]

    def _bind(self, launch: Launch, writable: bool) -> tuple[object, ...]:
        """The kernel's real arguments. Structures that are written are asked first."""
        raise NotImplementedError

    def _finish(self, launch: Launch, after: cl.Event) -> cl.Event:
        """Enqueue the work that must follow a kernel that may have written this structure."""
        raise NotImplementedError

    def _abandon(self) -> None:
        """Note that a kernel may have been enqueued without that work."""
        raise NotImplementedError
