"""Cooperative primitives for your own OpenCL kernels.

The names exported here are the whole public Python interface. Submodules are private.
"""

from clcoop.errors import BuildError, CapacityError, DeviceError, Error, SyncTimeout
from clcoop.runtime import intel_wheel as _intel_wheel
from clcoop.runtime.devices import default_queue
from clcoop.runtime.kernel import Kernel
from clcoop.runtime.program import Program, build
from clcoop.runtime.source import get_include
from clcoop.structures.collect import collect
from clcoop.structures.list import List
from clcoop.version import VERSION as _VERSION

__version__ = _VERSION
__all__ = [
    "BuildError",
    "CapacityError",
    "DeviceError",
    "Error",
    "Kernel",
    "List",
    "Program",
    "SyncTimeout",
    "build",
    "collect",
    "default_queue",
    "get_include",
]

# The OpenCL loader looks for runtimes once, on its first use, so this cannot wait.
_intel_wheel.register()
