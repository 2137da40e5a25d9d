"""Cooperative primitives for your own OpenCL kernels.

The names exported here are the whole public Python interface. Submodules are private.
"""

from clcoop.algorithms.fuse import Fused, fuse
from clcoop.algorithms.loop import Loop
from clcoop.algorithms.loop_run import LoopResult
from clcoop.algorithms.ragged import Ragged
from clcoop.algorithms.reduce import reduce
from clcoop.algorithms.roofline import Roofline, roofline
from clcoop.algorithms.scan import scan
from clcoop.algorithms.select import select
from clcoop.errors import BuildError, CapacityError, DeviceError, Error, Interrupted, SyncTimeout
from clcoop.expr.operators import Op
from clcoop.expr.phases import Phase
from clcoop.runtime import intel_wheel as _intel_wheel
from clcoop.runtime.devices import default_queue
from clcoop.runtime.kernel import Kernel
from clcoop.runtime.memory import free_held
from clcoop.runtime.program import Program, build
from clcoop.runtime.source import get_include
from clcoop.stencils.partition import Partition
from clcoop.stencils.points import Probe, Source
from clcoop.stencils.ring_plan import RingPlan
from clcoop.stencils.ring_planner import plan_ring
from clcoop.stencils.stencil import Stencil, stencil
from clcoop.structures.arena import Arena, ArenaMark
from clcoop.structures.collect import collect
from clcoop.structures.grid import Grid
from clcoop.structures.heap import Heap
from clcoop.structures.heap_statistics import HeapStatistics
from clcoop.structures.list import List
from clcoop.structures.worklist import Worklist
from clcoop.version import VERSION as _VERSION

__version__ = _VERSION
__all__ = [
    "Arena",
    "ArenaMark",
    "BuildError",
    "CapacityError",
    "DeviceError",
    "Error",
    "Fused",
    "Grid",
    "Heap",
    "HeapStatistics",
    "Interrupted",
    "Kernel",
    "List",
    "Loop",
    "LoopResult",
    "Op",
    "Partition",
    "Phase",
    "Probe",
    "Program",
    "Ragged",
    "RingPlan",
    "Roofline",
    "Source",
    "Stencil",
    "SyncTimeout",
    "Worklist",
    "build",
    "collect",
    "default_queue",
    "free_held",
    "fuse",
    "get_include",
    "plan_ring",
    "reduce",
    "roofline",
    "scan",
    "select",
    "stencil",
]

# The OpenCL loader looks for runtimes once, on its first use, so this cannot wait.
_intel_wheel.register()
