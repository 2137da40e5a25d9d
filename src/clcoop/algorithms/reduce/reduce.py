"""``reduce``. Its kernels are in reduce.cl, on the tiles of scan."""

from collections.abc import Iterable

import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.scan.program import checked_choices, combining_program
from clcoop.dispatch.call import call
from clcoop.dispatch.operands import ArrayInput, Operand
from clcoop.dispatch.plan import Argument, Plan, as_operand
from clcoop.dispatch.tiling import reducing_passes
from clcoop.expr.operators import Op, default_dtype
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List


def reduce(
    x: ArrayInput | List,
    op: str | Op = "add",
    *,
    dtype: npt.DTypeLike | None = None,
    queue: cl.CommandQueue | None = None,
    allocator: Allocator | None = None,
    wait_for: Iterable[cl.Event] | None = None,
) -> cla.Array:
    """Combine all items of `x`, in C order, into an Array of shape ``()``, without waiting.

    `op` is "add", "mul", "min", "max" or an `Op`. Items are converted to `dtype` first. As in
    NumPy, that is 64 bits wide by default for sums and products of integers.
    """
    total: cla.Array = call(_plan, (op, dtype), ("x",), (x,), queue, allocator, wait_for)
    return total


def _plan(plan: Plan, op: str | Op, wanted: npt.DTypeLike | None, given: Argument) -> Operand:
    x, dtype = as_operand(given), checked_choices(op, wanted)
    fewest = int(op in ("min", "max"))
    plan.read(x, fewest=fewest)
    total = plan.new_array((), default_dtype(op, x.dtype) if dtype is None else dtype)
    tiled = combining_program(plan.target, op, x.side, total.side)
    if x.size < fewest and not x.is_list:
        raise ValueError(f"x is empty, so it has no {op}")
    reducing_passes(plan, tiled, x.size, x, x.length, x.size, total)
    return total
