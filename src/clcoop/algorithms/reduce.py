"""``reduce``. Its kernels are in reduce.cl and spans.cl, on the tiles of scan."""

import functools
from collections.abc import Iterable

import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.call import Call
from clcoop.algorithms.combining import checked_choices, combining_program
from clcoop.algorithms.operands import ArrayInput, Side, dense
from clcoop.algorithms.passes import reducing_passes
from clcoop.algorithms.programs import Tiled
from clcoop.algorithms.verdicts import verdict_for
from clcoop.algorithms.workspace import Target
from clcoop.expr.operators import Op, default_dtype
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory import Allocator
from clcoop.runtime.strides import AT_START
from clcoop.structures.list import List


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
    wanted = checked_choices(op, dtype)
    call = Call(queue, allocator, wait_for, x)
    source = call.operand("x", x)
    tiled, result_dtype, fewest = _plan(call.target, op, source.side, wanted)
    if source.size < fewest and source.items is None:
        raise ValueError(f"x is empty, so it has no {op}")

    data = call.result_memory(result_dtype.itemsize)
    with call:
        reducing_passes(call, tiled, source.size, (*source.reading(), source.size, data, AT_START))
        return call.result_array(data, (), result_dtype, verdict_for(call, source, fewest=fewest))


@functools.lru_cache(maxsize=256)
def _plan(target: Target, op: str | Op, x: Side, wanted: DType | None) -> tuple[Tiled, DType, int]:
    """The kernels, the result's dtype, and the fewest items that have a result."""
    dtype = default_dtype(op, x.dtype) if wanted is None else wanted
    return combining_program(target, op, x, dense(dtype)[1], None), dtype, int(op in ("min", "max"))
