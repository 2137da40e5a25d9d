"""``select``. Its kernels are in select.cl."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.fuse.fuse import traced
from clcoop.algorithms.select.expression import expression_values
from clcoop.algorithms.select.keep import KeepValues, function_values
from clcoop.algorithms.select.program import INDEX, select_program
from clcoop.dispatch.call import SHARED_PLANS
from clcoop.dispatch.operands import ArrayInput, Operand
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.tiling import ordered_passes
from clcoop.expr.tracer.tracer import Tracer
from clcoop.runtime import dtypes
from clcoop.runtime.memory.allocation import may_overlap
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List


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
    if out is not None and not isinstance(out, List):
        raise TypeError(f"out must be a clcoop.List, not {type(out).__name__}")
    names, values = ((), ()) if args is None else _names_and_values(keep, args)
    test: Any = keep
    mask, plans = None, SHARED_PLANS
    if isinstance(keep, (cla.Array, np.ndarray)):
        test, mask = None, keep
    elif callable(keep):
        test, plans = traced(keep)
    elif not isinstance(keep, str):
        raise TypeError(
            "keep must be an OpenCL C expression such as 'x > 0', a function, or an array of"
            f" bools, not {type(keep).__name__}"
        )
    options, given = (test, names, bool(ordered), bool(indices)), (x, mask, out, *values)
    kept: List = plans.call(_plan, options, _labels(names), given, queue, allocator, wait_for)
    return kept


def _plan(
    plan: Plan,
    test: str | Tracer | None,
    names: tuple[str, ...],
    ordered: bool,
    indices: bool,
    given: Argument,
    mask: Operand | None,
    out: Operand | None,
    *values: Argument,
) -> Operand:
    x, args = as_operand(given), dict(zip(names, values, strict=True))
    if test is None:
        assert mask is not None
        _check_mask(mask, x)
        keep = KeepValues(None, [], [mask], [mask])
    elif isinstance(test, str):
        keep = expression_values(plan, test, args, x)
    else:
        keep = function_values(plan, test, args, x)
    most = _most_items(x, keep.indexed)
    inputs = [plan.read(x, most=most), *map(plan.read, keep.arrays)]
    tiled = select_program(plan.target, x.side, mask.side if mask else keep.code, ordered, indices)

    dtype = INDEX if indices else x.dtype
    if out is not None and out.dtype != dtype:
        wanted, found = dtypes.describe(dtype), dtypes.describe(out.dtype)
        raise TypeError(f"out must be a List of {wanted}, not of {found}")
    # An earlier tile may still have to read what a later one would replace.
    is_read = out is not None and any(may_overlap(each.array, out.array) for each in inputs)
    out = out or plan.new_list(dtype, x.size)
    blank = plan.refill(out, is_read=is_read)
    mask_view = (mask,) if mask else (None, 0, out.kind.axes)
    job = (x, x.length, most, out, *mask_view, out.length, out.size, blank, *keep.arguments)
    if ordered:
        ordered_passes(plan, tiled, most, *job)
    else:
        plan.launch(tiled.kernels["unordered_pass"], tiled.tiles(most), tiled.group_size, *job)
    return out


def _names_and_values(
    keep: object, args: Mapping[str, Any]
) -> tuple[tuple[str, ...], Iterable[Any]]:
    if not isinstance(args, (dict, Mapping)):
        raise TypeError(f"args must be a dict of names and values, not {type(args).__name__}")
    if not isinstance(keep, str):
        if args and isinstance(keep, (cla.Array, np.ndarray)):
            raise ValueError("args are for an expression or a function, and keep is a mask")
        return tuple(args), args.values()
    # An expression takes a NumPy array of no dimensions by value.
    values = [
        each[()] if type(each) is np.ndarray and not each.ndim else each for each in args.values()
    ]
    return tuple(args), values


@functools.lru_cache(maxsize=256)
def _labels(names: tuple[str, ...]) -> tuple[str, ...]:
    return "x", "keep", "out", *(f"args[{name!r}]" for name in names)


def _check_mask(mask: Operand, x: Operand) -> None:
    if x.is_list and len(mask.shape) != 1:
        raise ValueError(f"keep must have one dimension, as a List has, not {len(mask.shape)}")
    if not x.is_list and mask.shape not in (x.shape, (x.size,)):
        raise ValueError(f"keep has shape {mask.shape}, and x has shape {x.shape}")


def _most_items(x: Operand, indexed: list[Operand]) -> int:
    """How many items x may have. A list's length is checked against this on the device."""
    for array in indexed:
        if not x.is_list and array.size < x.size:
            raise ValueError(
                f"{array.label} has {array.size} items, and keep reads it at {x.size} places"
            )
    return min([x.size, *(array.size for array in indexed)])
