"""clcoop's exceptions. Wrong arguments raise TypeError or ValueError instead."""

import sys
import traceback
import warnings
from typing import Any


class Error(Exception):
    """The base of clcoop's exceptions."""


class BuildError(Error):
    """Kernel source did not build.

    ``line`` is the first error's line in your source, or None if it has none. ``log`` is all that
    the compiler said.
    """

    def __init__(self, message: str, line: int | None = None, log: str = "") -> None:
        super().__init__(message)
        self.line = line
        self.log = log


class CapacityError(Error):
    """Something was too small. A capacity of ``needed`` would have been enough."""

    def __init__(self, message: str, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


class SyncTimeout(Error):
    """A barrier across work-groups could not complete."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a stencil. ``result`` is what a call for only ``steps`` would have given."""

    def __init__(self, message: str, steps: int = 0, result: Any = None) -> None:
        super().__init__(message)
        self.steps = steps
        self.result = result


class DeviceError(Error):
    """No device works, the driver refused a command, or a kernel misused a structure."""


def warn_caller(message: str) -> None:
    """A RuntimeWarning at the line that called into clcoop."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    modules = (frame.f_globals.get("__name__", "") for frame in frames)
    level = next((n for n, name in enumerate(modules, 1) if name.split(".")[0] != "clcoop"), 1)
    warnings.warn(message, RuntimeWarning, stacklevel=level)
