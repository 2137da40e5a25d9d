"""``append``. Its kernels are in append.cl."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.take.gather import as_words, dense_copy
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.plan import Plan
from clcoop.dispatch.tiling import launch_for_each
from clcoop.runtime import dtypes
from clcoop.runtime.memory.allocation import may_overlap
from clcoop.structures.items import host_items
from clcoop.structures.list.list import List

_ENTRY = Path(__file__).with_suffix(".cl")
_FEW_WORDS = 4096  # one group copies these in less time than a second launch takes


def append(
    out: List,
    items: npt.ArrayLike | cla.Array | List,
    *,
    queue: cl.CommandQueue | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> List:
    """Add items to the end of a `List`, in order, without waiting.

    Unlike `List.extend`, it takes strided views and other lists, and defers an overflow.

    Args:
        out: The list to add to.
        items: A 1D NumPy array or device view of the list's dtype, a `List`, which may be `out`
            itself, or a sequence of Python numbers. A list of rows takes rows of its own shape.
        queue: The queue to use. By default, that of `out`.
        wait_for: Further events to wait for.

    Returns:
        `out`.

    Raises:
        TypeError: `out` is not a `List`, or `items` has another dtype.
        ValueError: `items` has the wrong shape, or numbers that the dtype cannot hold.
        CapacityError: The items do not fit. This is deferred: reading `out` raises it, as it does
            any failure of `items`.

    Example:
        >>> numbers = clcoop.append(clcoop.List(queue, np.int32, capacity=10), [1, 2])
        >>> clcoop.append(numbers, numbers).get().tolist()
        [1, 2, 1, 2]
    """
    if not isinstance(out, List):
        raise TypeError(f"out must be a clcoop.List, not {type(out).__name__}")
    if not isinstance(items, (cla.Array, List, np.ndarray)):
        items = host_items(items, out.dtype.base)
        items = items.reshape(0, *out.dtype.shape) if items.shape == (0,) else items
    call(_plan, (items is out,), ("out", "items"), (out, items), queue, None, wait_for)
    return out


def _plan(plan: Plan, is_itself: bool, out: Operand, items: Operand) -> None:
    items = out if is_itself else plan.read(items)  # a list has its own errors already
    x, row = items.expanded(), out.dtype.shape
    if x.dtype != out.dtype.base:
        wanted, given = dtypes.describe(out.dtype.base), dtypes.describe(x.dtype)
        raise TypeError(f"items must be {wanted}, as the list is, not {given}")
    if not x.shape or x.shape[1:] != row:
        wanted = f"rows of shape {row}" if row else "one dimension"
        raise ValueError(f"items must have {wanted}, not shape {x.shape}")
    plan.extend(out)
    if not x.is_list and may_overlap(x.array, out.array):  # a view may reach past the list's end
        x = dense_copy(plan, x)
    words = as_words(x, x.kind.form.alignment, x.dtype.itemsize)
    lengths = items.length, x.shape[0], out.length, out.size
    arguments = *lengths, words, out.memory, out.dtype.itemsize // words.dtype.itemsize
    name = "append_in_one_group" if words.size <= _FEW_WORDS else "copy_to_end"
    size = words.size if name == "copy_to_end" else 1
    kernels = launch_for_each(plan, _ENTRY, name, size, arguments, {"x": words.side}, {})
    if name == "copy_to_end":
        plan.launch(kernels["add_to_length"], 1, 1, *lengths)
