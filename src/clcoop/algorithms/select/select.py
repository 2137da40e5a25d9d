"""``select``. Its kernels are in select.cl."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.fuse.fuse import traced
from clcoop.algorithms.select.condition import Condition, keep_values, most_items
from clcoop.algorithms.select.members import Member
from clcoop.algorithms.select.program import INDEX, launch_select, select_program
from clcoop.algorithms.select.together import is_read, plan_together, result_list
from clcoop.dispatch.call import SHARED_PLANS
from clcoop.dispatch.operands import ArrayInput, Operand, given_axis, null_view
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List


def select(
    x: ArrayInput | List | tuple[ArrayInput | List, ...],
    keep: str | Callable[..., Any] | ArrayInput | List,
    *,
    axis: int | None = None,
    args: Mapping[str, object] | None = None,
    ordered: bool = True,
    indices: bool = False,
    out: List | tuple[List, ...] | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> Any:
    """A List of the items of `x`, in C order, that `keep` holds for. It does not wait.

    `keep` is a mask, an OpenCL C expression in the item ``x``, its index ``i`` and the names in
    `args`, or a function as for `fuse`, which is called as ``keep(x, **args)``. Unless `ordered`,
    the items come in any order, sooner. With `indices`, the list holds their int64 indices instead.
    It has room for all of `x`, or all that a buffer holds, unless `out` is given: that list's items
    are then replaced, and it may be `x`.

    With ``axis=0`` it keeps rows, which an expression indexes, as in ``x[2] > 0``. A tuple `x`
    gives a tuple of Lists whose items agree in order, and `out` is then a tuple too. An expression
    sees its members' items as ``x0``, ``x1`` and so on, and a function takes an argument for each.

    Raises TypeError or ValueError for arguments that do not suit each other. Reading a result
    raises CapacityError if `out` was too small, and DeviceError if Lists' lengths were unequal.

    >>> ages, places = np.array([1, 9, 2]), np.array([[0, 1], [2, 3], [4, 5]])
    >>> [each.get().tolist() for each in clcoop.select((ages, places), "x0 < 5", axis=0)]
    [[1, 2], [[0, 1], [4, 5]]]
    """
    names, values = ((), ()) if args is None else _names_and_values(keep, args)
    test: Any = keep
    mask, plans = None, SHARED_PLANS
    if isinstance(keep, (cla.Array, np.ndarray, List)):
        test, mask = None, keep
    elif callable(keep):
        test, plans = traced(keep)
    elif not isinstance(keep, str):
        raise TypeError(
            "keep must be an OpenCL C expression such as 'x > 0', a function, or an array of"
            f" bools, not {type(keep).__name__}"
        )
    options: tuple[Any, ...] = (test, names), bool(ordered), bool(indices)
    is_tuple = isinstance(x, tuple)
    if axis is None and not is_tuple and not isinstance(mask, List):
        if out is not None and not isinstance(out, List):
            raise _not_a_list(out)
        given = x, mask, out, *values
        return plans.call(_plan, options, _labels(names), given, queue, allocator, wait_for)

    members: tuple[Any, ...] = x if isinstance(x, tuple) else (x,)
    outs = _outs(out, len(members), is_tuple and not indices)
    options += given_axis(axis), is_tuple, len(members)
    labels = _labels(names, len(members) * is_tuple, len(outs) * (is_tuple and not indices))
    given = *members, mask, *outs, *values
    return plans.call(plan_together, options, labels, given, queue, allocator, wait_for)


def _plan(
    plan: Plan,
    condition: Condition,
    ordered: bool,
    indices: bool,
    given: Argument,
    mask: Operand | None,
    out: Operand | None,
    *values: Argument,
) -> Operand:
    """For the items of one array or list, which takes no launch but those of select.cl."""
    x = as_operand(given)
    keep = keep_values(plan, condition, mask, values, x, [Member.of(x, None)])
    most = most_items(x, keep.indexed)
    inputs = [plan.read(x, most=most), *map(plan.read, keep.arrays)]
    tiled = select_program(plan.target, x.side, mask.side if mask else keep.code, ordered, indices)

    out = result_list(plan, out, INDEX if indices else x.dtype, x.size)
    blank = plan.refill(out, is_read=is_read(out, inputs))
    mask_view = (mask,) if mask else null_view()
    job = x, x.length, most, out, *mask_view, out.length, out.size, blank, *keep.arguments
    launch_select(plan, tiled, most, *job)
    return out


def _outs(out: object, count: int, is_tuple: bool) -> tuple[object, ...]:
    """A List or None for each result."""
    if not count:
        raise ValueError("x is an empty tuple, so there is nothing to select from")
    if out is None:
        return (None,) * (count if is_tuple else 1)
    if is_tuple and not (isinstance(out, tuple) and len(out) == count):
        raise TypeError(f"x is a tuple of {count}, so out must be a tuple of as many Lists")
    outs = out if is_tuple and isinstance(out, tuple) else (out,)
    for each in outs:
        if not isinstance(each, List):
            raise _not_a_list(each)
    if len(set(outs)) < len(outs):
        raise ValueError("out has one List twice: give each result its own")
    return outs


def _not_a_list(out: object) -> TypeError:
    return TypeError(f"out must be a clcoop.List, not {type(out).__name__}")


def _names_and_values(
    keep: object, args: Mapping[str, Any]
) -> tuple[tuple[str, ...], Iterable[Any]]:
    if not isinstance(args, (dict, Mapping)):
        raise TypeError(f"args must be a dict of names and values, not {type(args).__name__}")
    if not isinstance(keep, str):
        if args and isinstance(keep, (cla.Array, np.ndarray, List)):
            raise ValueError("args are for an expression or a function, and keep is a mask")
        return tuple(args), args.values()
    # An expression takes a NumPy array of no dimensions by value.
    values = [
        each[()] if type(each) is np.ndarray and not each.ndim else each for each in args.values()
    ]
    return tuple(args), values


@functools.lru_cache(maxsize=256)
def _labels(names: tuple[str, ...], members: int = 0, outs: int = 0) -> tuple[str, ...]:
    """The counts are those of tuples, and otherwise 0."""
    x = [f"x[{number}]" for number in range(members)] or ["x"]
    out = [f"out[{number}]" for number in range(outs)] or ["out"]
    return *x, "keep", *out, *(f"args[{name!r}]" for name in names)
