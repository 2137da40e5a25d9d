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
    """Filter an array: keep the items that pass a test (stream compaction, or `copy_if`).

    It gives the items of `x[mask]` in C order, and does not wait. The result is a `List`, so its
    length stays on the device. It can also keep whole rows, and filter several arrays by one test.

    Args:
        x: An array or a `List`, or a tuple of them with any dtypes. Arrays in a tuple must have
            equal shapes, or with `axis=0` equally many rows. Lists must be equally long, and an
            array beside them at least as long.
        keep: The test, in one of three forms. A mask holds bools or integers, has the shape of `x`
            or is flat, and keeps an item where it is nonzero. A mask that is a `List` must be as
            long as `x`. A string is an OpenCL C expression in the item `x`, its index `long i` and
            the names in `args`. A Python function is traced as by `fuse` and called as
            `keep(x, **args)`. For a tuple, an expression sees the items as `x0`, `x1` and so on,
            and a function takes one argument for each member.
        axis: With 0, it keeps or drops whole rows. A mask then has one entry for each row, and an
            expression indexes the row, as in `x[2] > 0`.
        args: A dict of the other names that the expression or function uses, with their values. New
            values need no new build.
        ordered: If false, the items come in any order, which is faster on a GPU. The results for a
            tuple still agree with each other.
        indices: If true, the result is one `List` of the int64 indices of the kept items or rows,
            as from `np.flatnonzero`.
        out: A `List` whose items are replaced, or a tuple of them for a tuple `x`. It may be `x`
            itself. Without it, the result has room for all of `x`, or for as much as the device's
            largest buffer holds.
        queue: The queue to use. By default, that of the first argument that has one, or else
            `default_queue()`.
        allocator: Supplies the result's memory, in place of clcoop's memory pool.
        wait_for: Further events to wait for.

    Returns:
        A `List` of the kept items, or a tuple of them for a tuple `x`. It is `out`, if that is
        given.

    Raises:
        TypeError: An argument has the wrong type or dtype, or the function cannot be traced.
        ValueError: The shapes do not match, or the expression has a mistake such as `0 < x < 5`.
        BuildError: The expression does not compile.
        CapacityError: `out` is too small. This is deferred: reading the result raises it, with the
            count in `needed`. If one list of a tuple is too small, all of them fail.
        DeviceError: The lengths of lists do not match, or the expression indexes outside an array.
            This is deferred too, and all the results fail, even if they are `x`.

    Example:
        >>> x = np.int32([2, 7, 1, 8])
        >>> clcoop.select(x, "x > limit", args={"limit": 2}).get().tolist()
        [7, 8]
        >>> clcoop.select(x, lambda x: x % 2 == 0, indices=True).get().tolist()
        [0, 3]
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
    job = x, x.length, most, out, *mask_view, out.length, out.size, blank
    launch_select(plan, tiled, most, *job, *plan.passing(), *keep.arguments)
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
