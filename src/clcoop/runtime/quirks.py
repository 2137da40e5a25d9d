"""Faults of particular runtimes' compilers, and the cure for each."""

import os
import re
from typing import NamedTuple

import pyopencl as cl


class Cures(NamedTuple):
    options: tuple[str, ...] = ()
    inline_all: bool = False


def is_pocl(device: cl.Device) -> bool:
    return device.platform.name == "Portable Computing Language"


def prepare_compiler(device: cl.Device) -> Cures:
    """Apply the cures that live in the environment, and return those that a build must apply."""
    if device.platform.name == "Oclgrind":
        # It cannot run what inlining leaves of a function that returns a struct.
        return Cures(options=("-cl-opt-disable",))
    if is_pocl(device):
        # Its default method miscompiles barriers under nested conditions. It reads this at each
        # kernel's first launch, so the setting has to stay.
        major = re.match(r"\d+", device.driver_version)
        if major and int(major[0]) >= 5:
            os.environ.setdefault("POCL_WORK_GROUP_METHOD", "cbs")
        # All groups share a local variable that is used by a function which was not inlined.
        return Cures(inline_all=True)
    return Cures()
