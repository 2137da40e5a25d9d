"""Puts totals along rows among the steps that use them, where one kernel can hold those rows."""

from collections.abc import Sequence
from typing import cast

from clcoop.algorithms.fuse.jobs import job_of
from clcoop.algorithms.fuse.kernels import rows
from clcoop.algorithms.fuse.writes import Write, Writes
from clcoop.expr.operators import needs_order
from clcoop.expr.tracer.formula import Total
from clcoop.expr.tracer.graph import ArraySource, Step
from clcoop.expr.tracer.views import Shaped, placed, viewed, whole
from clcoop.runtime.device.paths import Target
from clcoop.runtime.dtypes import DType


class RowTotals:
    def __init__(self, target: Target, writes: Writes) -> None:
        self._target, self._writes = target, writes
        self._arrays, self._graph = writes.arrays, writes.graph
        self._alone: dict[Write, Write] = {}  # plain totals, which the kernels of reduce take

    def held(self, write: Write) -> Write:
        """The same with the totals of its own rows among its steps, if those fit."""
        if write.total:
            dtype = self._graph.step(write.step).dtype
            if not _suits_rows(write.total, dtype):
                return write
            items = self._with_totals(write.step, write.shape, write.axes)
            step = self._graph.add(Step("total", dtype, (items,), write.total)).number
            held = write._replace(step=step, total=None)
            if items == write.step and write.shape.list_position is None:
                self._alone[held] = write
            return held if self.fit([held]) else write
        for position in sorted(self._writes.needs([write]), reverse=True):
            total = self._writes.intermediate(position)
            if isinstance(total, Total) and (spread := self._over_rows(write, total)):
                step = self._with_totals(spread.step, spread.shape, spread.axes)
                if step != spread.step and self.fit([held := spread._replace(step=step)]):
                    return held
        return write

    def alone(self, write: Write) -> Write:
        """What a write that `held` gave should be if no other shares its kernel."""
        return self._alone.get(write, write)

    def _over_rows(self, write: Write, total: Total) -> Write | None:
        """The same for each item of the total's rows, if it has those items or one for each row."""
        shape, axes = self._arrays.shape(total.items.shape), total.axes
        if write.shape in (shape, shape.reduced(axes)):
            window = whole(write.shape).window
        elif write.shape == shape.reduced(axes, keepdims=False):
            window = placed((n for n in range(len(shape.lengths)) if n not in axes), shape).window
        else:
            return None
        step = viewed(self._graph.term(write.step), window).number
        return Write(step, shape, write.target.through(window, shape.lengths), axes=axes)

    def _with_totals(self, number: int, shape: Shaped, axes: tuple[int, ...]) -> int:
        """A step that finds its own rows' totals, where it would have loaded them."""
        found: dict[int, Step] = {}

        def is_own(source: object) -> bool:
            if not isinstance(source, ArraySource):
                return False
            total = self._writes.intermediate(source.position)
            return (
                isinstance(total, Total)
                and (self._arrays.shape(total.items.shape), total.axes) == (shape, axes)
                and source.window == whole(total.shape).window
                and _suits_rows(total.op, total.dtype)
            )

        def inlined(number: int) -> int:
            def change(step: Step) -> Step:
                return (
                    found[cast(ArraySource, step.detail).position] if is_own(step.detail) else step
                )

            return self._graph.rewritten(number, change).number

        totals, pending = dict[int, Total](), [number]
        while pending:
            for source in filter(is_own, self._graph.term(pending.pop()).sources()):
                if source.position not in totals:
                    total = cast(Total, self._writes.intermediate(source.position))
                    totals[source.position] = total
                    pending.append(total.items.step)
        for position, total in sorted(totals.items()):
            found[position] = Step("total", total.dtype, (inlined(total.items.step),), total.op)
        return inlined(number)

    def fit(self, writes: Sequence[Write]) -> bool:
        return rows.fits(self._target, job_of(self._writes, writes))


def _suits_rows(op: str, dtype: DType) -> bool:
    return not op.startswith("arg") and not needs_order(op, dtype)
