"""``reduce``. Its kernels are in reduce.cl and spans.cl, on the tiles of scan."""

import functools
from collections.abc import Iterable

import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.call import Call
from clcoop.algorithms.combining import as_dtype, combining_program
from clcoop.algorithms.operands import ArrayInput, choose_queue
from clcoop.algorithms.programs import Side, Tiled
from clcoop.algorithms.workspace import Target
from clcoop.expr.operators import Op, check_op, default_dtype
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory import Allocator
from clcoop.runtime.strides import Form, dense_layout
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
    check_op(op)
    call = Call(choose_queue(queue, x), allocator, wait_for)
    source = call.operand("x", x)
    wanted = None if dtype is None else as_dtype(dtype)
    tiled, result_dtype, out_words, fewest = _plan(
        call.target, op, source.dtype, source.layout.form, wanted
    )
    if source.size < fewest and source.items is None:
        raise ValueError(f"x is empty, so it has no {op}")

    spans = tiled.spans(source.size)
    with call:
        reading = (source.memory, source.layout.words, source.state, source.size)
        totals = call.total_spans(tiled, spans, (*reading, None, out_words)) if spans > 1 else None
        data = call.result_memory(result_dtype.itemsize)
        finish = tiled.kernels["finish_reduce"]
        call.launch(finish, 1, tiled.group_size, *reading, data, out_words, totals)
        return call.result_array(data, (), result_dtype, call.verdict(source, fewest=fewest))


@functools.lru_cache(maxsize=256)
def _plan(
    target: Target, op: str | Op, given: DType, form: Form, wanted: DType | None
) -> tuple[Tiled, DType, bytes, int]:
    dtype = default_dtype(op, given) if wanted is None else wanted
    out = dense_layout(dtype.itemsize)
    tiled = combining_program(target, op, Side(given, form), Side(dtype, out.form), None)
    return tiled, dtype, out.words, int(op in ("min", "max"))
