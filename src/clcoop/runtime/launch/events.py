"""Ordering commands by events, and keeping memory until the device is done with it.

Each array and structure has a list of the events that its next use must wait for.
"""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Iterable

import pyopencl as cl

from clcoop.runtime.device import forks

# Held while enqueueing, not while waiting. It guards kernels' arguments, structures' buffers and
# event lists, so threads may share all of these. Take it only by `with ENQUEUE_LOCK`, which Ctrl-C
# cannot cut in two as it can a context manager that is written in Python.
ENQUEUE_LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):  # a child must not find it held by a thread that it lacks
    _release = ENQUEUE_LOCK.release
    os.register_at_fork(
        before=ENQUEUE_LOCK.acquire, after_in_parent=_release, after_in_child=_release
    )

_REMEMBERED_EVENTS = 64
_COMPLETE = cl.command_execution_status.COMPLETE
QUEUE_OF: dict[cl.Event, cl.CommandQueue] = {}  # for clcoop's recent commands
_in_use: deque[tuple[object, cl.Event, object]] = deque()  # the first tells entries apart


def check_queue(queue: object, context: cl.Context | None = None, owner: str = "") -> None:
    """Refuse anything but a queue, and one that is not in `owner`'s `context`."""
    if not isinstance(queue, cl.CommandQueue):
        raise TypeError(
            "queue must be a pyopencl.CommandQueue, such as clcoop.default_queue(),"
            f" not {type(queue).__name__}"
        )
    if context is not None and queue.context != context:
        raise ValueError(f"the queue belongs to another OpenCL context than {owner}")


def is_in_order(queue: cl.CommandQueue) -> bool:
    return not queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE


@functools.lru_cache(maxsize=4)
def side_queue(context: cl.Context, device: cl.Device) -> cl.CommandQueue:
    """For reading what is ready. Its own queue may have later work, or wait for a user event."""
    return cl.CommandQueue(context, device)


def event_list(wait_for: Iterable[cl.Event] | None) -> list[cl.Event]:
    if wait_for is None:
        return []
    if isinstance(wait_for, Iterable):
        events = list(wait_for)
        if all(isinstance(event, cl.Event) for event in events):
            return events
    raise TypeError("wait_for must be a list of pyopencl.Event")


def waits_for(
    queue: cl.CommandQueue, in_order: bool, event_lists: Iterable[list[cl.Event]]
) -> list[cl.Event]:
    """The events that a command on `queue` must name. Each costs drivers microseconds, so those
    that an in-order queue implies are left out."""
    if forks.is_forked:
        forks.check(queue)
    waits = []
    previous = None
    for events in event_lists:
        for event in events:
            if event is previous:  # the arguments of one launch share its event
                continue
            previous = event
            origin = QUEUE_OF.get(event)
            if origin is queue:
                if in_order:
                    continue
            elif origin is not None:
                origin.flush()  # or OpenCL need never start the command that is waited for
            if isinstance(event, cl.NannyEvent):
                keep_until([event], None)  # dropping it would block until its copy ends
            waits.append(event)
    return waits


def attach(queue: cl.CommandQueue, event: cl.Event, event_lists: Iterable[list[cl.Event]]) -> None:
    """Make later uses wait for `event` alone, whose command has waited for the earlier ones."""
    for events in event_lists:
        events[:] = (event,)
    if len(QUEUE_OF) >= _REMEMBERED_EVENTS:
        for forgotten in set(QUEUE_OF.values()):
            forgotten.flush()
        QUEUE_OF.clear()
    QUEUE_OF[event] = queue
    if _in_use:
        _release_finished()


def keep_until(events: Iterable[cl.Event], memory: object) -> None:
    """Hold `memory` while `events` run. A pool would hand it out again at once.

    Finalizers call this, so it takes no lock.
    """
    _in_use.extend((object(), event, memory) for event in events)
    _release_finished()


def cover_unknown_commands(
    queue: cl.CommandQueue, event_lists: list[list[cl.Event]], held: object
) -> None:
    """After an exception such as Ctrl-C, which can come between a command and its event's return:
    let all that is on `queue` stand in for that event."""
    with ENQUEUE_LOCK, contextlib.suppress(cl.Error):
        waits = [*waits_for(queue, False, event_lists), cl.enqueue_marker(queue)]
        attach(queue, marker := cl.enqueue_marker(queue, wait_for=waits), event_lists)
        keep_until([marker], held)


def _release_finished() -> None:
    """Drop entries up to the first that is still running, and send that one to the back."""
    with contextlib.suppress(IndexError, ValueError):  # it is empty, or another thread was quicker
        while (entry := _in_use[0])[1].command_execution_status <= _COMPLETE:
            _in_use.remove(entry)
        _in_use.rotate(-1)
