"""A shortcut for a reduce that is just like an earlier one, on whichever array.

A GPU sums a gigabyte in a quarter of a millisecond, and idles through all that Python does before
the launch. So the commonest call keeps what the first one worked out, and repeats only the checks
that the next array could fail. If one does fail, the full call takes over and says why.
"""

import contextlib
from collections.abc import Hashable

import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.call import result_array
from clcoop.algorithms.operands import Operand
from clcoop.algorithms.programs import Tiled
from clcoop.algorithms.workspace import Workspace, workspace_of
from clcoop.runtime.dtypes import DType
from clcoop.runtime.events import ENQUEUE_LOCK, attach, waits_for
from clcoop.runtime.memory import Memory, verdict_of
from clcoop.runtime.probes import portable_is_forced
from clcoop.runtime.strides import AT_START

_MOST_SHORTCUTS = 256


def remember(
    workspace: Workspace, x: Operand, op: Hashable, dtype: object, tiled: Tiled, result: DType
) -> None:
    """Call this after the launch, when the workspace's scratch is large enough for it."""
    kernel, array = tiled.kernels.get("reduce_spans"), x.array
    if kernel is None or array is None or not array.size or not workspace.in_order:
        return
    if len(workspace.shortcuts) >= _MOST_SHORTCUTS:
        workspace.shortcuts.clear()
    sizes = (tiled.spans(x.size) * tiled.group_size,), (tiled.group_size,)
    key = (op, dtype, array.dtype, array.shape, array.strides, array.offset)
    with contextlib.suppress(TypeError):  # a dtype that is spelt as a list cannot be a key
        workspace.shortcuts[key] = (tiled, kernel, *sizes, x.layout.words, x.layout.high, result)


def reduce_again(x: cla.Array, op: Hashable, dtype: object) -> cla.Array | None:
    """The result, or None if this call needs the full treatment."""
    queue = x.queue
    memory: Memory = x.base_data
    if queue is None or memory is None or (x.allocator is not None and verdict_of(x) is not None):
        return None
    workspace = workspace_of(queue, portable_is_forced())
    try:
        key = (op, dtype, x.dtype, x.shape, x.strides, x.offset)
        _, kernel, global_size, local_size, view, end, result = workspace.shortcuts[key]
        is_usual = queue is workspace.queue and x.context is workspace.accepted_context
        if not is_usual or memory.size < end:
            return None
        data = workspace.pool.blocks.allocate(result.itemsize)
        with ENQUEUE_LOCK:
            kernel.set_args(memory, view, None, x.size, data, AT_START, workspace.totals.memory)
            waits = waits_for(queue, True, (x.events,)) or None
            event = cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size, None, waits)
            attach(queue, event, (x.events,))
    except (KeyError, TypeError, cl.Error):
        return None
    return result_array(workspace, workspace.origin, data, (), result, [event])
