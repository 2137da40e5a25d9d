"""``reduce`` over a partition: each rank reduces its part, and the first their results."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.parts.totals import Host, check_part, delivered, joined, own_part
from clcoop.algorithms.scan.program import checked_choices
from clcoop.dispatch.operands import given_axes, normal_axis, not_an_array
from clcoop.dispatch.parts import Parts, Terms
from clcoop.expr.c_types import HALF
from clcoop.expr.operators import Op, default_dtype
from clcoop.runtime.memory.pools import Allocator, check_allocator
from clcoop.structures.list.list import List


class Reduction:
    def __init__(
        self, reduce: Callable[..., Any], parts: Parts, x: Any, op: str | Op, queue: Any
    ) -> None:
        """`reduce` is the call for one device."""
        self._reduce, self._parts, self._x, self._op = reduce, parts, x, op
        self._cut, self._queue = parts._decomposition, parts._queue_for(queue, x)

    def run(self, keepdims: bool, allocator: Allocator | None, **options: Any) -> cla.Array:
        def begin() -> tuple[Host, Terms]:
            check_allocator(allocator)
            return self._begin(**options)

        total = self._parts._agreed("reduce", begin)
        kept = {axis: axis for axis in self._cut.cut_axes if axis not in self._axes}
        if self._is_of_all:
            total = self._parts._merged("reduce", total, self._total_of_all)
            total = total.reshape((1,) * len(self._axes))
        elif len(kept) < len(self._cut.cut_axes):
            total = self._parts._merged("reduce", total, self._total_along_axes)
            total = own_part(self._cut, self._parts._rank, kept, total)
        with np.errstate(over="ignore"):
            total = total.astype(self._dtype, copy=False)
        total = total if keepdims else total.squeeze(self._axes)
        return delivered(self._parts, total, self._queue, allocator)

    def _begin(
        self, axis: Any, segments: Any, dtype: Any, wait_for: Iterable[cl.Event] | None
    ) -> tuple[Host, Terms]:
        x, op, cut_axes = self._x, self._op, self._cut.cut_axes
        if segments is not None:
            raise ValueError("segments cannot go with a partition, since they would end at a cut")
        if not isinstance(x, (cla.Array, np.ndarray, List)):
            raise not_an_array("x", x)
        shape = (len(x), *x.dtype.shape) if isinstance(x, List) else x.shape
        given, wanted, items = given_axes(axis), checked_choices(op, dtype), x.dtype.base
        items = items if items.isnative else items.newbyteorder("=")
        self._dtype = default_dtype(op, items) if wanted is None else wanted
        all_axes = tuple(range(len(shape)))
        self._axes = all_axes if given is None else (*sorted(normal_axis(n, shape) for n in given),)
        terms = Terms(op=repr(op), dtype=self._dtype, ndim=len(shape), axis=self._axes)
        # float16 is added up as float32 to the end.
        wide = np.dtype(np.float32) if self._dtype == HALF and op in ("add", "mul") else self._dtype
        options = {"dtype": wide, "queue": self._queue, "wait_for": wait_for}

        # An Op takes items in C order, which is that of the ranks only if no later axis is cut.
        self._is_of_all = self._axes == all_axes and not (isinstance(op, Op) and any(cut_axes))
        check_part(self._parts, x, needs_axes=not self._is_of_all)
        if self._is_of_all and op in ("min", "max") and 0 in shape:
            return np.zeros(0, wide), terms
        if self._is_of_all:
            return self._reduce(x, op, **options).get().reshape(1), terms
        last_cut = max({*self._axes} & {*cut_axes}, default=0) if isinstance(op, Op) else 0
        unbroken = [each for each in self._axes if each >= last_cut]
        terms["the other axes of x"] = [n for axis, n in enumerate(shape) if axis not in cut_axes]
        return self._reduce(x, op, axis=unbroken, keepdims=True, **options).get(), terms

    def _total_of_all(self, totals: list[Host]) -> Host:
        return self._total(np.concatenate(totals, dtype=totals[0].dtype), None)

    def _total_along_axes(self, totals: list[Host]) -> Host:
        cuts = {axis: axis for axis in self._cut.cut_axes}
        return self._total(joined(self._cut, cuts, totals), self._axes)

    def _total(self, items: Host, axes: tuple[int, ...] | None) -> Host:
        options = {"axis": axes, "keepdims": True, "dtype": items.dtype, "queue": self._queue}
        total: Host = self._reduce(items, self._op, **options).get()
        return total
