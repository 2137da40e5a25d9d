"""Carries a list's failure on to what is computed from it, without a visit to the host.

A List holds its own failures. An Array cannot, so it gets a verdict: a list without items, which
its reads check first.
"""

import numpy as np
import pyopencl.array as cla

from clcoop.dispatch import programs
from clcoop.dispatch.call import Call
from clcoop.dispatch.operands import MOST_ITEMS, Operand
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.target import Target
from clcoop.runtime.launch.prepared import BareKernel
from clcoop.runtime.memory.pools import Memory, Origin, ResultArray, verdict_of
from clcoop.structures.list.list import List


def pass_on(
    call: Call,
    source: List,
    state: Memory,
    target: List,
    *,
    fewest: int = 0,
    most: int = MOST_ITEMS,
    copies_length: bool = False,
) -> None:
    """Make `target` fail if `source` had, in `state`, a fault or a length out of bounds."""
    call.follow(source)
    capacity = target._capacity if copies_length else -1
    call.launch(_kernel(call.target), 1, 1, state, target._state, fewest, most, capacity)


def new_verdict(call: Call) -> List:
    verdict = List._unstarted(call.workspace.pool, np.dtype(np.uint8), 0, None)
    call.restart(verdict)
    return verdict


def verdict_for(call: Call, x: Operand, *, fewest: int = 0, most: int = MOST_ITEMS) -> List | None:
    """For an array that was computed from `x`. None if `x` cannot have failed."""
    if x.verdict is None:
        return None
    state = x.verdict._state_to_read()
    verdict = new_verdict(call)
    pass_on(call, x.verdict, state, verdict, fewest=0 if x.items is None else fewest, most=most)
    return verdict


def give_verdict(call: Call, out: cla.Array, verdict: List | None) -> None:
    """Have reads of the user's `out` check `verdict`, in place of any earlier one."""
    if verdict is None and verdict_of(out) is None:
        return
    if type(out) is cla.Array:
        out.__class__ = ResultArray
    if not isinstance(out, ResultArray):  # a subclass of the user's own
        if verdict is not None:
            verdict.check()
    elif type(out.allocator) is Origin:
        out.allocator = Origin(out.allocator.pool, out.allocator.allocator, verdict)
    else:
        out.allocator = Origin(call.workspace.pool, out.allocator, verdict)


@cached
def _kernel(target: Target) -> BareKernel:
    return programs.compile_source(target, programs.kernel_file("deferred.cl")).kernels["pass_on"]
