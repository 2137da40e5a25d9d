"""Cooperative primitives for your own OpenCL kernels.

The names exported here are the whole public Python interface. Submodules are private.
"""

from clcoop.algorithms.append.append import append
from clcoop.algorithms.fuse import masks as _masks
from clcoop.algorithms.fuse.fuse import Fused, fuse
from clcoop.algorithms.keyed.counting import bincount, group_by
from clcoop.algorithms.keyed.histogram import histogram
from clcoop.algorithms.keyed.scatter import scatter_reduce
from clcoop.algorithms.loop.loop import Loop
from clcoop.algorithms.loop.run import LoopResult
from clcoop.algorithms.radix_select.quantile import quantile
from clcoop.algorithms.radix_select.top_k import top_k
from clcoop.algorithms.reduce.reduce import argmax, argmin, reduce
from clcoop.algorithms.runs.runs import runs
from clcoop.algorithms.scan.scan import scan
from clcoop.algorithms.search.search import searchsorted
from clcoop.algorithms.select.select import select
from clcoop.algorithms.sort.sort import argsort, sort, sort_by_key
from clcoop.algorithms.take.take import take
from clcoop.algorithms.unique.unique import unique
from clcoop.containers.hash.tables import HashMap, HashSet
from clcoop.containers.ragged.ragged import Ragged
from clcoop.dispatch.creation import asarray, empty, full, zeros
from clcoop.errors import BuildError, CapacityError, DeviceError, Error, Interrupted, SyncTimeout
from clcoop.expr.operators import Op
from clcoop.expr.phases import Phase
from clcoop.measure.roofline import Roofline, roofline
from clcoop.rings.plan import RingPlan
from clcoop.rings.planner import plan_ring
from clcoop.runtime.build.source import get_include
from clcoop.runtime.device import intel_wheel as _intel_wheel
from clcoop.runtime.device.devices import default_queue
from clcoop.runtime.launch.kernel import Kernel
from clcoop.runtime.launch.plain import bind
from clcoop.runtime.launch.program import Program, build
from clcoop.runtime.memory.pools import free_held
from clcoop.stencils.mpi.partition import Partition
from clcoop.stencils.points import Probe, Source
from clcoop.stencils.stencil import Stencil, stencil
from clcoop.structures.arena.arena import Arena, ArenaMark
from clcoop.structures.grid.grid import Grid
from clcoop.structures.heap.heap import Heap
from clcoop.structures.heap.statistics import HeapStatistics
from clcoop.structures.list.collect import collect
from clcoop.structures.list.list import List
from clcoop.structures.worklist.drain import drain
from clcoop.structures.worklist.worklist import Worklist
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
    "HashMap",
    "HashSet",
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
    "append",
    "argmax",
    "argmin",
    "argsort",
    "asarray",
    "bincount",
    "bind",
    "build",
    "collect",
    "default_queue",
    "drain",
    "empty",
    "free_held",
    "full",
    "fuse",
    "get_include",
    "group_by",
    "histogram",
    "plan_ring",
    "quantile",
    "reduce",
    "roofline",
    "runs",
    "scan",
    "scatter_reduce",
    "searchsorted",
    "select",
    "sort",
    "sort_by_key",
    "stencil",
    "take",
    "top_k",
    "unique",
    "zeros",
]

# The OpenCL loader looks for runtimes once, on its first use, so this cannot wait.
_intel_wheel.register()
_masks.install()
