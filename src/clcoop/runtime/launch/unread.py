"""Warns of a failure that nobody has read, when its structure is dropped or the program ends.

Dropping a structure does not wait for its launches. If they are still running, it is kept, and
looked at during a later call.
"""

import atexit
import contextlib
import os
import time
import warnings
import weakref
from collections import deque
from collections.abc import Iterable

import pyopencl as cl

from clcoop.errors import Error
from clcoop.runtime.launch.events import ENQUEUE_LOCK, QUEUE_OF, side_queue
from clcoop.runtime.launch.structure import Structure

_EXIT_SECONDS = 15  # longer than a sync's usual timeout
_MOST_NAMES = 8

dropped: deque[Structure] = deque()
_launched: weakref.WeakSet[Structure] = weakref.WeakSet()


def name_of(kernel: str) -> str:
    return f"kernel '{kernel}'"


def note_launch(structure: Structure, name: str) -> None:
    """The caller holds ENQUEUE_LOCK."""
    if (names := structure._unread) is None:  # which a check on another thread may set it to
        names = structure._unread = {}
        _launched.add(structure)
    names[name] = None


def note_dropped(structure: Structure) -> None:
    """For its finalizer, which may have cut into a launch that is being put together."""
    dropped.append(structure)
    if not ENQUEUE_LOCK._is_owned():  # type: ignore[attr-defined]
        report_dropped()


def report_dropped() -> None:
    """Those that have come to rest, as far as the first that has not from either end."""
    for take, put_back in ((dropped.pop, dropped.append), (dropped.popleft, dropped.appendleft)):
        with contextlib.suppress(IndexError):
            while _report(structure := take()):
                pass
            put_back(structure)


def _report(structure: Structure) -> bool:
    """False if it is still in use on the device."""
    names, queue = structure._unread, structure._queue
    if not names:
        return True
    try:
        if running := [each for each in structure._events if each.command_execution_status > 0]:
            QUEUE_OF.get(running[0], queue).flush()
            return False
        structure._check(side_queue(queue.context, queue.device))
    except Error as error:
        *others, last = (structure._failed_launches() or list(names))[-_MOST_NAMES:]
        launch = f"{', '.join(others)} or {last}" if others else last
        message = f"nobody has read the failure of {structure!r} in {launch}: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    except cl.Error:  # the device is gone, which every other call says too
        pass
    return True


@atexit.register
def _report_all() -> None:
    left, deadline = [*dropped, *_launched], time.monotonic() + _EXIT_SECONDS
    dropped.clear()
    try:
        while (
            left := [each for each in left if not _report(each)]
        ) and time.monotonic() < deadline:
            time.sleep(0.002)
    finally:
        _forget(left)


def _forget(others: Iterable[Structure] = dropped) -> None:
    """So that finalizers have nothing left to report."""
    for each in (*others, *_launched):
        each._unread = None


if hasattr(os, "register_at_fork"):  # the failures are the parent's to report
    os.register_at_fork(after_in_child=_forget)
