"""What a program is built for."""

import functools
from dataclasses import dataclass

import pyopencl as cl

from clcoop.runtime.device import probes
from clcoop.runtime.device.paths import DevicePath


@dataclass(frozen=True, eq=False)
class Target:
    """There is one of each, so it hashes quickly, by identity."""

    context: cl.Context
    device: cl.Device
    path: DevicePath
    has_double: bool


def target_of(queue: cl.CommandQueue) -> Target:
    return _target(queue.context, queue.device, probes.portable_is_forced())


@functools.lru_cache(maxsize=16)
def _target(context: cl.Context, device: cl.Device, is_portable: bool) -> Target:
    has_double = "cl_khr_fp64" in device.extensions.split()
    return Target(context, device, probes.path_of(device), has_double)
