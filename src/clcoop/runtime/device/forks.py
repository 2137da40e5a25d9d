"""Refuses the devices that a forked process has inherited in a state that cannot work.

A child has none of its parent's threads. PoCL's CPU driver waits for them for ever, and NVIDIA's
driver is unusable. Intel's CPU runtime starts new ones, and PoCL's single-threaded driver has none.
"""

import contextlib
import os
from pathlib import Path

import pyopencl as cl

from clcoop.errors import DeviceError
from clcoop.runtime.device import paths, workarounds

is_forked = False
_started: set[cl.Device] = set()  # in this process or an ancestor
_inherited: set[cl.Device] = set()


def note_started(device: cl.Device) -> None:
    if is_forked:
        _is_dead(device)  # while it can still tell who started it
    _started.add(device)


def check(device: cl.Device) -> None:
    """Call this before a command. Where speed matters, only if `is_forked`."""
    if is_forked and _is_dead(device):
        raise DeviceError(
            f"this process was forked after {device.platform.name} had been used, and that runtime"
            ' does not survive a fork. Start processes with "spawn", as in'
            ' multiprocessing.get_context("spawn"), or fork before the first use of OpenCL'
        )


def _is_dead(device: cl.Device) -> bool:
    if paths.compute_capability(device) is not None:
        return device in _inherited
    if not workarounds.has_lasting_threads(device):
        return False
    if device not in _started:  # but the parent may have started it without clcoop
        with contextlib.suppress(OSError):
            if len(list(Path("/proc/self/task").iterdir())) <= device.max_compute_units:
                _inherited.add(device)
        _started.add(device)
    return device in _inherited


def _after_fork() -> None:
    global is_forked
    is_forked = True
    _inherited.update(_started)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
