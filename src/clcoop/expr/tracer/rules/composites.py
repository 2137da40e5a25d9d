"""NumPy's functions that are a few others together. They take stand-ins."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from clcoop.expr.tracer.refusals import ArrayLike, refusal
from clcoop.expr.tracer.rules.totals import Array, axes_of, widened


def _along(a: Array, axis: Any, index: Any) -> Array:
    return a[(*[slice(None)] * normalize_axis_index(operator.index(axis), a.ndim), index)]


def _inner_product(name: str, a: Array, b: Array) -> Array:
    """One of the two must be a vector."""
    ranks = np.ndim(a), np.ndim(b)
    if 0 in ranks:
        raise refusal(f"np.{name} cannot be traced with a single number: write a * b")
    if 1 not in ranks or (name == "vdot" and ranks != (1, 1)):
        raise refusal(
            f"np.{name} can be traced if one of two arrays is a vector: write a product and a sum"
            " for others, as in (a[:, :, None] * b).sum(1)"
        )
    if not all(isinstance(each, ArrayLike) for each in (a, b)):
        raise refusal(f"np.{name} takes an array from outside: pass it as an argument")
    dtype = np.result_type(a, b)
    axis = -2 if ranks[1] > 1 and name != "inner" else -1
    (first, position), (second, other) = a.part.shape, b.part.shape
    has_list = (position is not None and ranks[0] == 1) or (other is not None and ranks[1] == -axis)
    is_one = (position is None and first[-1] == 1) or (other is None and second[axis] == 1)
    if first[-1] != second[axis] and (is_one or not has_list):
        raise ValueError(f"np.{name} needs equal lengths, and has shapes {first} and {second}")
    a = a.conj() if name == "vdot" else a[:, None] if axis == -2 else a
    products = widened(a.astype(dtype)) * widened(b.astype(dtype))
    return products.sum(axis, products.dtype).astype(dtype)


def _diff(a: Array, n: Any = 1, axis: Any = -1) -> Array:
    if n < 0:
        raise ValueError(f"the order of np.diff must not be negative, and is {n}")
    for _ in range(n):
        later, earlier = _along(a, axis, slice(1, None)), _along(a, axis, slice(-1))
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


def _take(a: Array, indices: Any, axis: Any = None) -> Array:
    if axis is None and a.ndim != 1:
        raise refusal("np.take of several axes cannot be traced without `axis`: use clcoop.take")
    return _along(a, 0 if axis is None else axis, indices).copy()


def _expand_dims(a: Array, axis: Any) -> Array:
    rank = a.ndim + (len(axis) if isinstance(axis, tuple) else 1)
    return a[tuple(None if n in axes_of(axis, rank) else slice(None) for n in range(rank))]


def _squeeze(a: Array, axis: Any = None) -> Array:
    np.broadcast_to(False, a.shape).squeeze(axis)  # NumPy's errors
    gone = [n for n in axes_of(axis, a.ndim) if a.shape[n] == 1]
    return a[(*(0 if n in gone else slice(None) for n in range(a.ndim)), ...)]


def _reordering(function: Callable[..., Any]) -> Callable[..., Array]:
    """NumPy finds the order of the axes, on an array whose lengths are their numbers."""
    return lambda a, *args, **options: a.transpose(
        function(np.empty(range(a.ndim), bool), *args, **options).shape
    )


COMPOSITES: dict[str, Callable[..., Any]] = {
    **{name: partial(_inner_product, name) for name in ("dot", "vdot", "inner", "matmul")},
    **{each.__name__: _reordering(each) for each in (np.transpose, np.swapaxes, np.moveaxis)},
    "diff": _diff,
    "take": _take,
    "expand_dims": _expand_dims,
    "squeeze": _squeeze,
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
}
