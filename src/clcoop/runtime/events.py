"""Checks of queues and events, and keeping pooled memory until the device is done with it."""

from collections import deque
from collections.abc import Iterable

import pyopencl as cl

_in_use: deque[tuple[cl.Event, object]] = deque()


def check_queue(queue: object, context: cl.Context | None = None, owner: str = "") -> None:
    """Refuse anything but a queue, and one that is not in `owner`'s `context`."""
    if not isinstance(queue, cl.CommandQueue):
        raise TypeError(
            f"queue must be a pyopencl.CommandQueue, such as clcoop.default_queue(),"
            f" not {type(queue).__name__}"
        )
    if context is not None and queue.context != context:
        raise ValueError(f"the queue belongs to another OpenCL context than {owner}")


def event_list(wait_for: Iterable[cl.Event] | None) -> list[cl.Event]:
    if wait_for is None:
        return []
    events = list(wait_for) if isinstance(wait_for, Iterable) else [None]
    if not all(isinstance(event, cl.Event) for event in events):
        raise TypeError("wait_for must be a list of pyopencl.Event")
    return events


def is_in_order(queue: cl.CommandQueue) -> bool:
    return not queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE


def keep_until(events: Iterable[cl.Event], memory: object) -> None:
    """Hold `memory` while `events` run. A pool would hand it out again at once.

    Finished entries are dropped at later calls. Finalizers call this, so it takes no lock.
    """
    _in_use.extend((event, memory) for event in events)
    for _ in range(len(_in_use)):
        try:
            entry = _in_use.popleft()
        except IndexError:
            return
        if entry[0].command_execution_status > cl.command_execution_status.COMPLETE:
            _in_use.append(entry)
