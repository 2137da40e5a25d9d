"""``select``. Its kernels are in select.cl and the files that job.cl names."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.select.keep_args import KeepArgs
from clcoop.algorithms.select.keep_function import KeepFunction
from clcoop.algorithms.select.program import INDEX, select_program
from clcoop.dispatch.call import Call
from clcoop.dispatch.deferred import pass_on
from clcoop.dispatch.operands import ArrayInput, Operand, Side
from clcoop.dispatch.passes import ordered_passes
from clcoop.expr.predicates import Keep
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory import strides
from clcoop.runtime.memory.pools import Allocator
from clcoop.runtime.memory.strides import AT_START
from clcoop.structures.list.list import List
from clcoop.structures.list.stripes import setup_for


def select(
    x: ArrayInput | List,
    keep: str | Callable[..., Any] | ArrayInput,
    *,
    args: Mapping[str, object] | None = None,
    ordered: bool = True,
    indices: bool = False,
    out: List | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> List:
    """A List of the items of `x`, in C order, that `keep` holds for. It does not wait.

    `keep` is a mask, an OpenCL C expression in the item ``x``, its index ``i`` and the names in
    `args`, or a function as for `fuse`, which is called as ``keep(x, **args)``. Unless `ordered`,
    the items come in any order, sooner. With `indices`, the list holds their int64 indices instead.
    It has room for all of `x`, or all that a buffer holds, unless `out` is given: that list's items
    are then replaced, and it may be `x`.
    """
    args = _checked_args(keep, args)
    call = Call(queue, allocator, wait_for, x, keep, out, *args.values())
    source = call.operand("x", x)
    test: Side | Keep
    if isinstance(keep, str) or callable(keep):
        named = (
            KeepArgs(call, keep, args, source.dtype)
            if isinstance(keep, str)
            else KeepFunction(call, keep, args, source)
        )
        test, inputs = named.keep, [source, *named.arrays]
        mask_arguments, values = (None, AT_START), named.values
        most = _most_items(source, named.indexed) if named.indexed else source.size
    else:
        mask = _checked_mask(call.operand("keep", keep), source)
        test, inputs = mask.side, [source, mask]
        mask_arguments, values = mask.reading()[:2], []
        most = min(source.size, mask.size)
    tiled = select_program(call.target, source.side, test, bool(ordered), bool(indices))
    items = _result_list(call, source, INDEX if indices else source.dtype, out)

    with call:
        reading = (*source.reading(), most)
        verdicts = [
            (each.verdict, each.verdict._state_to_read(), most if each.items is not None else 0)
            for each in inputs
            if each.verdict is not None
        ]
        if out is not None and _is_read(out, inputs):
            call.move(out)  # an earlier tile may still have to read what a later one would replace
        call.restart(items)
        writing = (items._items, AT_START, *mask_arguments, items._state, items._capacity)
        job = (*reading, *writing, items._blank, *values)
        if ordered:
            ordered_passes(call, tiled, most, job)
        else:
            call.launch(tiled.kernels["unordered_pass"], tiled.tiles(most), tiled.group_size, *job)
        items._blank_is_ready = True
        for verdict, state, longest in verdicts:
            pass_on(call, verdict, state, items, most=longest)
    return items


def _checked_args(keep: object, args: Mapping[str, object] | None) -> Mapping[str, object]:
    if not isinstance(keep, (str, cla.Array, np.ndarray)) and not callable(keep):
        raise TypeError(
            "keep must be an OpenCL C expression such as 'x > 0', a function, or an array of"
            f" bools, not {type(keep).__name__}"
        )
    if args is None:
        return {}
    if not isinstance(args, (dict, Mapping)):
        raise TypeError(f"args must be a dict of names and values, not {type(args).__name__}")
    if args and isinstance(keep, (cla.Array, np.ndarray)):
        raise ValueError("args are for an expression or a function, and keep is a mask")
    return args


def _checked_mask(mask: Operand, x: Operand) -> Operand:
    assert mask.array is not None
    if x.array is None:
        if mask.array.ndim != 1:
            raise ValueError(f"keep must have one dimension, as a List has, not {mask.array.ndim}")
    elif mask.array.shape not in (x.array.shape, (x.size,)):
        raise ValueError(f"keep has shape {mask.array.shape}, and x has shape {x.array.shape}")
    return mask


def _most_items(x: Operand, indexed: Mapping[str, Operand]) -> int:
    """How many items x may have. A list's length is checked against this on the device."""
    for label, array in indexed.items():
        if x.items is None and array.size < x.size:
            raise ValueError(
                f"{label} has {array.size} items, and keep reads it at {x.size} places"
            )
    return min([x.size, *(array.size for array in indexed.values())])


def _result_list(call: Call, x: Operand, dtype: DType, out: List | None) -> List:
    if out is None:
        return call.result_list(
            dtype, min(x.size, setup_for(call.workspace.queue, dtype.itemsize).limit)
        )
    if not isinstance(out, List):
        raise TypeError(f"out must be a clcoop.List, not {type(out).__name__}")
    if out._dtype != dtype:
        wanted, given = dtypes.describe(dtype), dtypes.describe(out._dtype)
        raise TypeError(f"out must be a List of {wanted}, not of {given}")
    if out._context is not call.workspace.accepted_context:
        call.workspace.check_context("out", out._context)
    return out


def _is_read(out: List, inputs: list[Operand]) -> bool:
    for each in inputs:
        is_near = strides.share_allocation(each.reading()[0], out._items)
        if is_near and strides.may_overlap(each.whole_array(), out._whole_array()):
            return True
    return False
