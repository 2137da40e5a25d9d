"""A shortcut for a reduce that is just like an earlier one, on whichever array.

A GPU sums a gigabyte in a quarter of a millisecond, and idles through all that Python does before
the launch. So the commonest call keeps what the first one worked out, and repeats only the checks
that the next array could fail. If one does fail, the full call takes over and says why.
"""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.dispatch.call import result_array
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.programs import Tiled
from clcoop.dispatch.workspace import Workspace, workspace_of
from clcoop.runtime.device.probes import portable_is_forced
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.events import ENQUEUE_LOCK, attach, waits_for
from clcoop.runtime.memory.pools import Memory, verdict_of
from clcoop.runtime.memory.strides import AT_START

_MOST_SHORTCUTS = 256
_SPELLINGS = (type(None), type, str, np.dtype)  # of a dtype, such that it can be part of a key
_X, _OUT = 0, 4  # places among ARRAY_PARAMETERS


class _Shortcut(NamedTuple):
    kernel: cl.Kernel  # its own, with all other arguments set
    global_size: tuple[int]
    local_size: tuple[int]
    end: int  # the size that x's buffer needs
    result: DType
    kept_alive: object


def remember(
    workspace: Workspace, x: Operand, op: Hashable, dtype: object, tiled: Tiled, result: DType
) -> None:
    """Call this after the launch, when the workspace's scratch is large enough for it."""
    array = x.array
    has_one_launch = "reduce_spans" in tiled.kernels and workspace.in_order
    if not has_one_launch or array is None or not array.size or not isinstance(dtype, _SPELLINGS):
        return
    key = (op, dtype, array.dtype, array.shape, array.strides, array.offset)
    if key not in workspace.shortcuts:
        if len(workspace.shortcuts) >= _MOST_SHORTCUTS:
            workspace.shortcuts.clear()
        workspace.shortcuts[key] = None  # making one costs more than it saves on a single repeat
    elif workspace.shortcuts[key] is None:
        workspace.shortcuts[key] = _shortcut(workspace, x, tiled, result)


def _shortcut(workspace: Workspace, x: Operand, tiled: Tiled, result: DType) -> _Shortcut:
    kernel, totals = (
        cl.Kernel(tiled.kernels["reduce_spans"].program, "reduce_spans"),
        workspace.totals.memory,
    )
    for place, value in enumerate(
        (None, x.layout.words, None, np.uint64(x.size), None, AT_START, totals)
    ):
        kernel.set_arg(place, value)
    sizes = (tiled.spans(x.size) * tiled.group_size,), (tiled.group_size,)
    return _Shortcut(kernel, *sizes, x.layout.high, result, (tiled, totals))


def reduce_again(x: cla.Array, op: Hashable, dtype: object) -> cla.Array | None:
    """The result, or None if this call needs the full treatment."""
    memory: Memory = x.base_data
    if x.queue is None or memory is None or (x.allocator is not None and verdict_of(x) is not None):
        return None
    workspace = workspace_of(x.queue, portable_is_forced())
    queue = workspace.queue
    try:
        shortcut = workspace.shortcuts[op, dtype, x.dtype, x.shape, x.strides, x.offset]
        if shortcut is None:
            return None
        kernel, global_size, local_size, end, result, _ = shortcut
        is_at_home = x.context is workspace.accepted_context or x.context == workspace.context
        if not is_at_home or memory.size < end:
            return None
        data = workspace.pool.blocks.allocate(result.itemsize)
        with ENQUEUE_LOCK:
            kernel.set_arg(_X, memory)
            kernel.set_arg(_OUT, data)
            waits = waits_for(queue, True, (x.events,)) or None
            event = cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size, None, waits)
            attach(queue, event, (x.events,))
    except (KeyError, TypeError, cl.Error):
        return None
    return result_array(workspace, workspace.origin, data, (), result, [event])
