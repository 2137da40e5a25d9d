"""Carries totals between the ranks' devices and the host that combines them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.take.gather import copy_items
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import Operand, dense_array
from clcoop.dispatch.parts import Decomposition, Parts
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.workspace import workspace_of
from clcoop.runtime.memory.pools import Allocator
from clcoop.runtime.memory.results import result_memory
from clcoop.structures.list.list import List

Host = npt.NDArray[Any]
Cuts = Mapping[int, int]  # for each axis of an array that is cut, that axis of the grid

_UFUNCS: dict[str, Any] = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
_WIDEST = {"f": np.longdouble, "c": np.clongdouble}


def check_part(parts: Parts, x: object, needs_axes: bool = False) -> None:
    """A slice of a part, such as ``x[1:-1]``, would lose items at each cut. Unless a call
    `needs_axes`, a List just holds the rank's items, as does a 1D array on a 2D or 3D grid."""
    cut = parts._decomposition
    local = cut.local_shape(parts._rank)
    if isinstance(x, List) and needs_axes:
        raise TypeError("x is a List, and this call needs the axes of a part: pass that array")
    if not isinstance(x, (cla.Array, np.ndarray)):
        return
    if x.ndim < min(2, len(local)) and not needs_axes:
        return
    if any(axis >= x.ndim or x.shape[axis] != local[axis] for axis in cut.cut_axes):
        raise ValueError(
            f"x has shape {x.shape}, and must have that of this rank's part, {local}, along each"
            " axis that is cut: pass any other items as a List"
        )


def to_host(x: Any, queue: cl.CommandQueue, wait_for: list[cl.Event] | None = None) -> Host:
    """Any view. It raises the array's deferred errors."""
    if isinstance(x, cla.Array):
        if wait_for or not x.flags.forc or x.queue is None:
            x = call(_plan_copy, (), ("x",), (x,), queue, None, wait_for)
        x = x.get()
    return np.asarray(x)


def delivered(
    parts: Parts, host: Host, queue: cl.CommandQueue, allocator: Allocator | None
) -> cla.Array:
    """On this rank's device. If any has no room for it, all ranks raise."""
    return parts._together("a total", lambda: (_to_device(host, queue, allocator), None))[0]


def _to_device(host: Host, queue: cl.CommandQueue, allocator: Allocator | None) -> cla.Array:
    workspace = workspace_of(queue)
    memory = result_memory(workspace.pool, allocator, host.nbytes) if host.size else None
    array = dense_array(workspace, host.shape, host.dtype, memory, allocator)
    array.set(np.asarray(host, order="C"))
    return array


def overwrite(out: cla.Array, host: Host, queue: cl.CommandQueue) -> None:
    call(_plan_copy, (), ("x", "out"), (host, out), queue, None, None)


def _plan_copy(plan: Plan, x: Operand, out: Operand | None = None) -> Operand:
    target = plan.new_array(x.shape, x.dtype) if out is None else plan.write(out)
    copy_items(plan, plan.read(x), target)
    return target


def combined(op: str, items: Host, axis: int | tuple[int, ...], keepdims: bool = False) -> Host:
    """Floats are rounded once, so that more ranks cost no digits."""
    wide = _WIDEST.get(items.dtype.kind, items.dtype)
    with np.errstate(all="ignore"):
        return np.asarray(_UFUNCS[op].reduce(items, axis, wide, keepdims=keepdims), items.dtype)


def joined(cut: Decomposition, cuts: Cuts, parts: Sequence[Host]) -> Host:
    """The ranks' arrays side by side. Along the grid's other axes they are all the same."""
    blocks = list(parts)
    for grid_axis, ranks in reversed(list(enumerate(cut.dims))):
        axis = next((own for own, each in cuts.items() if each == grid_axis), None)
        rows = (blocks[start : start + ranks] for start in range(0, len(blocks), ranks))
        blocks = [row[0] if axis is None else _concatenated(row, axis) for row in rows]
    return blocks[0]


def _concatenated(parts: Sequence[Host], axis: int) -> Host:
    """NumPy would otherwise drop the gaps of a struct."""
    return np.concatenate(parts, axis, dtype=parts[0].dtype)


def own_part(cut: Decomposition, rank: int, cuts: Cuts, whole: Host) -> Host:
    slices = cut.slices(rank)
    key = tuple(slices[cuts[n]] if n in cuts else slice(None) for n in range(whole.ndim))
    return whole[key] if key else whole
