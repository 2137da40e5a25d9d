"""``reduce``. Its kernels are in reduce.cl and spans.cl, on the tiles of scan."""

from collections.abc import Iterable

import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.reduce.reduce_again import reduce_again, remember
from clcoop.algorithms.scan.program import checked_choices, combining_program
from clcoop.dispatch.call import Call
from clcoop.dispatch.deferred import verdict_for
from clcoop.dispatch.operands import ArrayInput, dense
from clcoop.dispatch.passes import reducing_passes
from clcoop.expr.operators import Op, default_dtype
from clcoop.runtime.memory.pools import Allocator
from clcoop.runtime.memory.strides import AT_START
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
    is_plain = queue is None and allocator is None and wait_for is None
    if is_plain and isinstance(x, cla.Array) and (total := reduce_again(x, op, dtype)) is not None:
        return total

    call = Call(queue, allocator, wait_for, x)
    source = call.operand("x", x)
    wanted = checked_choices(op, dtype)
    result = default_dtype(op, source.dtype) if wanted is None else wanted
    tiled = combining_program(call.target, op, source.side, dense(result)[1], None)
    fewest = int(op in ("min", "max"))
    if source.size < fewest and source.items is None:
        raise ValueError(f"x is empty, so it has no {op}")

    data = call.result_memory(result.itemsize)
    with call:
        reducing_passes(call, tiled, source.size, (*source.reading(), source.size, data, AT_START))
        remember(call.workspace, source, op, dtype, tiled, result)
        return call.result_array(data, (), result, verdict_for(call, source, fewest=fewest))
