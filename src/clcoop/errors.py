"""clcoop's exceptions. Wrong arguments raise TypeError or ValueError instead."""

import sys
import traceback
import warnings
from typing import Any


class Error(Exception):
    """The base class of `BuildError`, `CapacityError`, `DeviceError` and `SyncTimeout`.

    Wrong arguments raise Python's own `TypeError` or `ValueError` instead.

    Example:
        >>> try:
        ...     clcoop.build(queue, "not OpenCL C")
        ... except clcoop.Error as error:
        ...     print(type(error).__name__)
        BuildError
    """


class BuildError(Error):
    r"""Kernel source did not compile. The message shows the first error, at your own line.

    Attributes:
        line: The line number of the first error, or `None` if it is not in the source you passed.
        log: The compiler's whole output.

    Example:
        >>> try:
        ...     clcoop.build(queue, "kernel void f(global int *x) {\n *x = missing; }")
        ... except clcoop.BuildError as error:
        ...     print(error.line, "missing" in error.log)
        2 True
    """

    def __init__(self, message: str, line: int | None = None, log: str = "") -> None:
        super().__init__(message)
        self.line = line
        self.log = log


class CapacityError(Error):
    """A structure, such as a list, a heap or a ring, was too small.

    If a kernel ran out of room, the error is deferred until the structure is read or checked.

    Attributes:
        needed: A capacity that would have been enough for what was asked. It counts items, or
            bytes for a heap or an arena, or slots for a ring.

    Example:
        >>> small = clcoop.List(queue, np.int32, capacity=2)
        >>> try:
        ...     clcoop.select(np.int32([4, 5, 6]), "x > 0", out=small).get()
        ... except clcoop.CapacityError as error:
        ...     print(error.needed)
        3
    """

    def __init__(self, message: str, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


class SyncTimeout(Error):
    """A global barrier, which is a sync across work-groups, could not complete.

    The usual cause is a group that returned before the sync, or took longer than the grid's
    `timeout` to reach it. The kernel then gives up, and the error is deferred until the `Grid` or
    `Worklist` is checked, or a list that the kernel could write is read.

    Example:
        >>> grid = clcoop.Grid(queue, timeout=5)
        >>> try:
        ...     grid.check()  # after the launches that take `grid`
        ... except clcoop.SyncTimeout:
        ...     print("the results are incomplete")
    """


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a stencil's run. It is a `KeyboardInterrupt`, and not a `clcoop.Error`.

    A `progress` function that raises `KeyboardInterrupt` has the same effect. The call's probes
    hold their records so far.

    Attributes:
        steps: The number of steps that were done.
        result: The fields after those steps, as a call for only that many would have given them.

    Example:
        >>> smooth = clcoop.stencil(lambda u: (u[-1] + u[1]) / 2, boundary="interior")
        >>> def stop(done, total):
        ...     raise KeyboardInterrupt
        >>> try:
        ...     smooth(np.float32([8, 0, 0, 0]), steps=10**9, progress=stop)
        ... except clcoop.Interrupted as stopped:
        ...     print(stopped.steps < 10**9, stopped.result.shape)
        True (4,)
    """

    def __init__(self, message: str, steps: int = 0, result: Any = None) -> None:
        super().__init__(message)
        self.steps = steps
        self.result = result


class DeviceError(Error):
    """No device works, the driver refused a command, or a kernel found a mistake as it ran.

    Such a mistake is a misused structure, as in a double free, or an index out of range. Its error
    is deferred until the structure or the result is read.

    Example:
        >>> result = clcoop.take(np.int32([4, 5, 6]), cla.to_device(queue, np.int32([3])))
        >>> try:
        ...     result.get()
        ... except clcoop.DeviceError:
        ...     print("an index was out of range")
        an index was out of range
    """


def warn_caller(message: str) -> None:
    """A RuntimeWarning at the line that called into clcoop."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    modules = (frame.f_globals.get("__name__", "") for frame in frames)
    level = next((n for n, name in enumerate(modules, 1) if name.split(".")[0] != "clcoop"), 1)
    warnings.warn(message, RuntimeWarning, stacklevel=level)
