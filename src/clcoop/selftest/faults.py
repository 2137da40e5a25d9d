"""The known faults of runtimes, for ``clcoop check``. The manual has the same table."""

import re
from typing import NamedTuple

import pyopencl as cl

from clcoop.runtime.device import paths, workarounds


class KnownFault(NamedTuple):
    runtime: str  # with the major versions, unless all have it
    fault: str
    workaround: str


def faults_of(device: cl.Device) -> list[KnownFault]:
    runtime, version = _runtime(device), device.driver_version.split(".")[0]
    return [
        each
        for each in FAULTS
        if each.runtime.split()[0] == runtime
        and version in (re.findall(r"\d+", each.runtime) or [version])
    ]


def _runtime(device: cl.Device) -> str:
    if workarounds.is_pocl(device):
        return "PoCL"
    if paths.compute_capability(device) is not None:
        return "NVIDIA"
    return "Intel" if workarounds.is_intel_cpu(device) else device.platform.name


FAULTS = (
    KnownFault(
        "PoCL",
        "Carries values of plain `local` variables across barriers, and mishandles the code"
        " after a loop or `if` that holds one",
        "Follows two rules, as your kernels should",
    ),
    KnownFault(
        "PoCL",
        "Shares a `local` variable among all groups if a `static` function that uses it is not"
        " inlined",
        "Inlines your functions and its own",
    ),
    KnownFault(
        "PoCL 3",
        "Can skip leader-only code that follows a barrier after divergent code",
        "Puts a second barrier there in its own calls, `coop_leader_write` among them",
    ),
    KnownFault(
        "PoCL 3",
        "Can skip, or abort on, a loop that the compiler has shrunk to leader-only code",
        "Hides the count of its loops over a tile or a ring's step",
    ),
    KnownFault(
        "PoCL",
        "On vectors, `sin`, `cos`, `tan`, `pow` and `fmod` can be wrong, or never end",
        "Computes a fused function or stencil that has them item by item",
    ),
    KnownFault(
        "PoCL 3",
        "Takes twice as long to build for each barrier that lies in a branch, and can abort",
        "Builds a grid's kernel again without barriers for groups of one work-item. With a"
        " larger `local_size`, a dozen syncs in branches can take minutes",
    ),
    KnownFault(
        "PoCL 5",
        "Its compiler can crash on barriers in loops",
        "Shapes a tile's and a ring's barriers to avoid that, and a sync's on the `cpu` path."
        " On the portable one, run a drain with `local_size=None`, which needs no barriers",
    ),
    KnownFault(
        "PoCL 5 and 6",
        "Crash on assembly in a kernel's body",
        "Keeps its own in functions that are not inlined",
    ),
    KnownFault(
        "PoCL",
        "Starts a thread for each core, whatever the affinity mask",
        "Launches a grid with no more groups than the mask and the container's quota allow",
    ),
    KnownFault(
        "PoCL 7",
        "Miscompiles barriers under nested conditions",
        "Sets `POCL_WORK_GROUP_METHOD=cbs` for the process, unless you have set it",
    ),
    KnownFault(
        "PoCL 7",
        "Its compiler crashes on some kernels",
        "Sets `POCL_PREGION_VALUE_REMAT=0` likewise",
    ),
    KnownFault(
        "PoCL 5 and 6",
        "Do not check the local memory that a kernel declares",
        "Checks each stage's size; the sum and your own arrays go unchecked",
    ),
    KnownFault(
        "NVIDIA",
        "Cannot describe a kernel without parameters",
        "Gives it a hidden one",
    ),
    KnownFault(
        "NVIDIA",
        "Ignores a limit on registers for a kernel that states its group's size",
        "Leaves the size out of a stencil's smaller groups",
    ),
    KnownFault(
        "NVIDIA",
        "`mem_fence` does not reach other groups",
        "Offers `coop_fence`",
    ),
    KnownFault(
        "NVIDIA",
        "Its compiler can hang on a struct that is passed to a function straight from local memory",
        "Copies it to a variable first, as your kernels should",
    ),
    KnownFault(
        "NVIDIA",
        "Can crash on a buffer migration, as made by PyOpenCL's `ImmediateAllocator`, that"
        " waits behind a user event",
        "Its own pools make none",
    ),
    KnownFault(
        "NVIDIA",
        "Its assembler takes a mask from `activemask` to be the same in all lanes that later"
        " run together",
        "Hides where the mask came from",
    ),
    KnownFault(
        "Intel",
        "Takes seconds to vectorise a kernel that calls `coop_malloc`",
        "Marks kernels that allocate or free as scalar, unless the source names a vector width"
        " or sub-group size",
    ),
    KnownFault(
        "Intel",
        "Takes seconds to vectorise a stencil's kernel, though its groups have one work-item",
        "Marks it as scalar",
    ),
    KnownFault(
        "Intel",
        "Reorders floating-point sums and products in loops",
        "Forbids that where the order matters",
    ),
    KnownFault(
        "Intel",
        "Counts the host's thread among its own, and has its help only while the host waits for"
        " that queue",
        "Waits there in a grid's reads. Otherwise a join may wait 20 ms and find one group fewer",
    ),
    KnownFault(
        "Oclgrind",
        "Cannot run some optimised code",
        "Builds without optimisation",
    ),
)
