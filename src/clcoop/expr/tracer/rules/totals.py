"""NumPy's functions that combine items along axes. Each takes stand-ins, and NumPy's parameters."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from clcoop.expr.c_types import HALF
from clcoop.expr.operators import default_dtype
from clcoop.expr.tracer.formula import ListRule, Result, Total
from clcoop.expr.tracer.graph import BOOL
from clcoop.expr.tracer.recording import INDEX
from clcoop.expr.tracer.refusals import refusal
from clcoop.expr.tracer.scalars import settled
from clcoop.expr.tracer.views import Value, placed
from clcoop.runtime.dtypes import DType

Array = Any  # a StandIn
Axes = tuple[int, ...]


def axes_of(axis: Any, rank: int) -> Axes:
    if isinstance(axis := settled(axis), (bool, list)):
        raise TypeError(f"axis must be an integer or a tuple of them, not {type(axis).__name__}")
    return tuple(range(rank) if axis is None else sorted(normalize_axis_tuple(axis, rank)))


def _axes(a: Array, axis: Any) -> Axes:
    return axes_of(axis, len(a.shaped("a total").lengths))


def widened(a: Array) -> Array:
    """float16 is added up as float32."""
    return a.astype(np.float32) if a.dtype == HALF else a


def _combined(op: str, a: Array, axis: Any, keepdims: Any) -> Array:
    axes, (term, shape), is_index = _axes(a, axis), widened(a).value, op.startswith("arg")
    if op not in ("add", "mul"):
        if a.dtype.kind == "c":
            raise refusal(f"complex numbers have no {op} here: take np.abs or a part first")
        has_list = shape.list_position is not None and 0 in axes
        if has_list:
            a.run.list_rules[ListRule(shape.list_position, fewest=1)] = None
        if not all(shape.lengths[each] for each in axes[has_list:]):
            raise ValueError(f"an array of shape {shape.lengths} is empty, so it has no {op}")
    total = Total(op, Result(term.number, shape), axes, INDEX if is_index else term.dtype)
    result = a.holding(a.run.keep(total))
    if not settled(keepdims):
        kept = [each for each in range(len(shape.lengths)) if each not in axes]
        places = (None if each in axes else kept.index(each) for each in range(a.ndim))
        result = result.at(placed(places, shape.reduced(axes, keepdims=False)))
    term, shape = result.value
    return a.holding(Value(term if is_index else term.cast(a.dtype), shape))


def _sum_or_product(op: str) -> Callable[..., Array]:
    def total(a: Array, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Array:
        wanted = default_dtype(op, a.dtype) if dtype is None else dtype
        return _combined(op, a.astype(wanted), axis, keepdims)

    return total


def _of(op: str, prepared: Callable[[Array], Array] = lambda a: a) -> Callable[..., Array]:
    def total(a: Array, axis: Any = None, *, keepdims: Any = False) -> Array:
        if op.startswith("arg") and isinstance(axis, tuple):
            raise TypeError(f"the axis of {op} must be an integer, not tuple")
        return _combined(op, prepared(a), axis, keepdims)

    return total


def _truths(a: Array) -> Array:
    return a.astype(BOOL)


_sum = _sum_or_product("add")


def _nansum(a: Array, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Array:
    numbers = np.where(np.isnan(a), 0, a) if a.dtype.kind in "fc" else a
    return _sum(numbers, axis, dtype, keepdims=keepdims)


def _inexact(dtype: DType) -> DType:
    return dtype if dtype.kind in "fc" else np.dtype(np.float64)


def _mean(a: Array, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Array:
    wanted = _inexact(a.dtype) if dtype is None else np.dtype(dtype)
    return _average(widened(a.astype(wanted)), axis, keepdims).astype(wanted)


def _average(a: Array, axis: Any, keepdims: Any, ddof: Any = None) -> Array:
    run, total = a.run, _combined("add", a, axis, keepdims)
    count = run.count(a.part.shape, _axes(a, axis))
    if ddof is not None and type(count) is Value:
        count = np.maximum(a.holding(count) - ddof, 0).value
    elif ddof is not None:
        count = run.tape.apply(_freedom, count, ddof)
    real = np.finfo(_inexact(a.dtype)).dtype
    return total / a.holding(Value(run.term(count, real), run.shape_of(count)))


def _freedom(count: int, ddof: float) -> float:
    return max(count - float(ddof), 0.0)


def _squares(a: Array) -> Array:
    return a.real * a.real + a.imag * a.imag if a.dtype.kind == "c" else a * a


def _spread(finish: Callable[[Array], Array]) -> Callable[..., Array]:
    def spread(
        a: Array,
        axis: Any = None,
        dtype: Any = None,
        *,
        ddof: Any = 0,
        correction: Any = None,
        keepdims: Any = False,
    ) -> Array:
        """From the mean, so that a large one costs no digits."""
        wanted = _inexact(a.dtype) if dtype is None else np.dtype(dtype)
        if wanted.kind not in "fc" or (dtype is not None and "c" in (wanted.kind, a.dtype.kind)):
            raise refusal(f"a variance of {a.dtype} cannot be traced with dtype={wanted}")
        items = widened(a.astype(wanted))
        squares = _squares(items - _average(items, axis, True))
        variance = _average(squares, axis, keepdims, ddof if correction is None else correction)
        return finish(variance).astype(np.finfo(wanted).dtype)

    return spread


def _norm(x: Array, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Array:
    order, rank, items = settled(ord), len(_axes(x, axis)), x.astype(_inexact(x.dtype))
    is_euclidean = (order, rank) in ((2, 1), (None, 1), (None, 2), ("fro", 2))
    if is_euclidean or (order is None and axis is None):
        root = np.sqrt(_sum(_squares(widened(items)), axis, keepdims=keepdims))
        return root.astype(np.finfo(items.dtype).dtype)
    if rank != 1 or isinstance(order, str):
        raise refusal("np.linalg.norm can be traced for vectors, and with ord=None for matrices")
    if abs(order) == math.inf:
        return _combined("max" if order > 0 else "min", abs(items), axis, keepdims)
    if order == 0:
        return _sum((items != 0).astype(np.finfo(items.dtype).dtype), axis, keepdims=keepdims)
    total = _sum(abs(items) if order == 1 else abs(items) ** float(order), axis, keepdims=keepdims)
    return total if order == 1 else total ** (1 / float(order))


TOTALS: dict[str, Callable[..., Array]] = {
    "sum": _sum,
    "prod": _sum_or_product("mul"),
    "nansum": _nansum,
    **dict.fromkeys(("min", "amin"), _of("min")),
    **dict.fromkeys(("max", "amax"), _of("max")),
    "argmin": _of("argmin"),
    "argmax": _of("argmax"),
    "count_nonzero": _of("add", lambda a: _truths(a).astype(INDEX)),
    "any": _of("add", _truths),
    "all": _of("mul", _truths),
    "mean": _mean,
    "var": _spread(lambda variance: variance),
    "std": _spread(np.sqrt),
    "norm": _norm,
}
