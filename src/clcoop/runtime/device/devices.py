"""Finding devices and choosing the best."""

import functools
import os
import platform
import sys

import pyopencl as cl

from clcoop.errors import DeviceError
from clcoop.runtime.device import forks, intel_wheel, paths, probes
from clcoop.runtime.device.listing import all_devices


def default_queue() -> cl.CommandQueue:
    """Give a command queue on the best OpenCL device that works.

    It prefers a GPU, then Intel's CPU runtime, then PoCL, and takes Mesa's llvmpipe last. The
    environment variable `PYOPENCL_CTX` chooses the device instead, as in PyOpenCL.

    Returns:
        An in-order `pyopencl.CommandQueue`, the same one at each call.

    Raises:
        DeviceError: No device works, and the message says what to install; or `PYOPENCL_CTX`
            matches no device.

    Example:
        >>> queue = clcoop.default_queue()
        >>> queue is clcoop.default_queue()
        True
    """
    if forks.is_forked:
        return queue_on(default_device())
    return _chosen_queue(os.environ.get("PYOPENCL_CTX"), probes.portable_is_forced())


@functools.cache
def _chosen_queue(choice: str | None, is_portable: bool) -> cl.CommandQueue:
    """The arguments are what the choice depends on. Making it takes longer than a launch."""
    return queue_on(default_device())


def queue_on(device: cl.Device) -> cl.CommandQueue:
    return _open(device)[1]


@functools.cache
def _open(device: cl.Device) -> tuple[cl.Context, cl.CommandQueue]:
    """The context is kept too: on Intel's runtime, a queue does not keep it alive."""
    context = cl.Context([device])
    return context, cl.CommandQueue(context)


def chosen_device() -> cl.Device | None:
    """The one that ``PYOPENCL_CTX`` names, whether or not it works."""
    choice = os.environ.get("PYOPENCL_CTX")
    if not choice or not (devices := all_devices()):
        return None
    try:
        return cl.choose_devices(interactive=False, answers=choice.split(":"))[0]
    except (cl.Error, RuntimeError) as error:
        if forks.lost:
            raise DeviceError(forks.ADVICE) from error
        found = "; ".join(f"{device.platform.name}: {device.name}" for device in devices)
        raise DeviceError(
            f"PYOPENCL_CTX={choice} matches no device ({error}). Found {found}."
        ) from error


def default_device() -> cl.Device:
    if (chosen := chosen_device()) is not None:
        probes.path_of(chosen)
        return chosen

    devices = all_devices()
    problems = []
    for device in sorted(devices, key=_preference, reverse=True):
        probed = probes.examine(device)
        if probed.path is not None:
            return device
        problems.append(f"  {device.name} ({device.platform.name}): {probed.failures[-1]}")
    headline = "No OpenCL device works:" if problems else "No OpenCL device was found."
    advice = forks.ADVICE if forks.lost else _advice(devices)
    raise DeviceError("\n".join([headline, *problems, advice]))


def _preference(device: cl.Device) -> tuple[int, ...]:
    """GPUs first, and those with their own memory before the rest. PoCL yields to other runtimes
    for the same processor, since it miscompiles some barrier code. Mesa's llvmpipe, which
    is made for drawing, comes last."""
    return (
        not paths.is_llvmpipe(device),
        not paths.is_cpu(device),
        not device.host_unified_memory,
        not paths.is_pocl(device),
        device.max_compute_units * device.max_clock_frequency,
    )


def _advice(devices: dict[cl.Device, str]) -> str:
    sees_intel = any("Intel" in device.platform.name for device in devices)
    if intel_wheel.find_library() is not None and not sees_intel:
        return (
            "Intel's CPU runtime is installed but was not loaded. Import clcoop before anything"
            " calls pyopencl.get_platforms() or creates a context: the first such call, even a"
            " failed one, fixes the list of runtimes."
        )
    return installation_advice(sys.platform, platform.machine())


def installation_advice(system: str, machine: str) -> str:
    """What to install on `system`, which is a value of ``sys.platform``."""
    if system == "darwin":
        return "macOS includes OpenCL, but not in virtual machines. Install PoCL from conda-forge."
    advice = ["For a GPU, install its vendor's driver with OpenCL support."]
    if machine.lower() in ("x86_64", "amd64") and system in ("linux", "win32"):
        advice.append(
            "For the CPU, install clcoop's cpu extra, which is Intel's runtime:\n"
            "    pip install intel-opencl-rt intel-cmplr-lib-rt"
        )
    if system != "win32":
        advice.append(
            "The open CPU runtime is PoCL: pocl-opencl-icd on Debian and Ubuntu, pocl on Fedora,"
            " Arch and conda-forge."
        )
    return "\n".join(advice)
