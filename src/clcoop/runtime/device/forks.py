"""Refuses the devices that a forked process has inherited in a state that cannot work.

A child has none of its parent's threads. PoCL's CPU driver waits for them for ever, and NVIDIA's
driver refuses every call. Intel's CPU runtime starts new ones, and PoCL's simplest driver has none.
"""

import contextlib
import os
from pathlib import Path

import pyopencl as cl

from clcoop.errors import DeviceError
from clcoop.runtime.device import paths, workarounds

ADVICE = (
    "This process was forked after OpenCL had been used, and the device's runtime does not survive"
    ' that. Start processes with "spawn", as in multiprocessing.get_context("spawn"), or fork'
    " before the first use of OpenCL."
)

is_forked = False
lost: set[cl.Device] = set()
_can_survive: dict[cl.Device, bool] = {}  # of those that this process or an ancestor has started


def note_started(device: cl.Device) -> None:
    if device in _can_survive:
        return
    needs_threads = workarounds.has_lasting_threads(device)
    if is_forked and needs_threads:  # the parent may have started it without clcoop
        with contextlib.suppress(OSError):
            if len(list(Path("/proc/self/task").iterdir())) <= device.max_compute_units:
                lost.add(device)
    _can_survive[device] = not needs_threads and paths.compute_capability(device) is None


def check(target: cl.CommandQueue | cl.Device) -> None:
    """Call this before a command. Where speed matters, only if `is_forked`."""
    if not is_forked:
        return
    try:
        note_started(device := target.device if isinstance(target, cl.CommandQueue) else target)
    except cl.Error as error:
        raise DeviceError(ADVICE) from error
    if device in lost:
        raise DeviceError(ADVICE)


def _after_fork() -> None:
    global is_forked
    is_forked = True
    lost.update(device for device, can_survive in _can_survive.items() if not can_survive)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
