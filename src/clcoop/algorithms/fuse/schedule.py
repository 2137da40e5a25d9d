"""The kernels of a fused call, which follow from its arrays' types, shapes and strides."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clcoop.algorithms.fuse.layout import Hazard, View, lay_out
from clcoop.algorithms.fuse.program import Work, fused_program, policy_for
from clcoop.dispatch.operands import check_fits
from clcoop.dispatch.tiling import Tiled
from clcoop.expr.tracer.code import ScalarStruct
from clcoop.expr.tracer.graph import ArraySource, needed_for
from clcoop.expr.tracer.recording import Shaped
from clcoop.expr.tracer.tracer import Formula, Result
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.device.workarounds import suits_vectors
from clcoop.runtime.memory import strides
from clcoop.runtime.memory.strides import MOST_ITEMS, WORD_BYTES, Kind, Shape, kind_of

_POINTER_BYTES = 8


class FusedKernel(NamedTuple):
    """One kernel. Results of different shapes take one each."""

    tiled: Tiled
    scalars: ScalarStruct
    words: bytes
    size: int
    has_totals: bool
    views: tuple[tuple[int, int], ...]  # each one's array, and its offset from that


class FusedSchedule(NamedTuple):
    """A call's arrays are its arguments' and its outs, then the new ones, then a word of faults."""

    passes: tuple[FusedKernel, ...]
    hazards: tuple[Hazard, ...]
    new: tuple[View, ...]
    returned: tuple[int, ...]
    read: frozenset[int]  # of the given arrays
    written: tuple[int, ...]
    traffic: int  # the fewest bytes that it can move


class _Write(NamedTuple):
    result: Result
    view: View
    is_assigned: bool = False


_Groups = list[tuple[Shape, list[_Write]]]


@cached
def schedule_for(
    target: Target,
    formula: Formula,
    labels: tuple[str, ...],
    args: tuple[Kind | None, ...],
    outs: tuple[Kind | None, ...],
) -> FusedSchedule:
    return _Scheduler(target, formula, labels, args, outs).schedule()


class _Scheduler:
    def __init__(
        self,
        target: Target,
        formula: Formula,
        labels: Sequence[str],
        args: Sequence[Kind | None],
        outs: Sequence[Kind | None],
    ) -> None:
        self._target, self._formula = target, formula
        self._arrays: list[View] = []
        self._args = {
            position: self._add(labels[position], key) for position, key in enumerate(args) if key
        }
        self._outs = [
            self._add(f"out[{number}]" if len(outs) > 1 else "out", key) if key else None
            for number, key in enumerate(outs or [None] * len(formula.returned))
        ]
        self._given = len(self._arrays)

    def _add(self, label: str, kind: Kind) -> View:
        place = kind.dtype, kind.shape, kind.strides, kind.misalignment
        self._arrays.append(View(label, len(self._arrays), *place))
        return self._arrays[-1]

    def schedule(self) -> FusedSchedule:
        formula = self._formula
        for given, room in formula.fits:
            self._check_fit(
                self._shape(given), self._shape(room), "an array that it is assigned to"
            )
        writes = [
            _Write(each, self._view(each.argument), True)
            for each in formula.assigned
            if each.argument is not None
        ]
        returned = []
        for result, out in zip(formula.returned, self._outs, strict=True):
            if out is None and result.argument is not None and not result.argument.fields:
                returned.append(self._args[result.argument.position].array)
            else:
                writes.append(_Write(result, self._destination(result, out)))
                returned.append(writes[-1].view.array)
        new = self._arrays[self._given :]
        if formula.faults is not None:
            writes.append(_Write(formula.faults, self._destination(formula.faults, None)))

        groups = self._by_shape(writes)
        works = [self._work(group) for _, group in groups]
        inputs = [list(map(self._view, work.sources)) for work in works]
        hazards = tuple(self._hazards(groups, inputs))
        targets = [write.view for write in writes if write.view.array < self._given]
        moved = [*itertools.chain(*inputs), *(write.view for write in writes)]
        # The other fields of such a struct keep their items, and so any failure.
        in_part = [view for view in targets if view.dtype != self._arrays[view.array].dtype]
        return FusedSchedule(
            tuple(self._passes(groups, works, inputs)),
            hazards,
            tuple(new),
            tuple(returned),
            frozenset(view.array for view in itertools.chain(*inputs, in_part)),
            tuple({view.array for view in targets}),
            sum(map(_bytes, moved)),
        )

    # ---- Shapes and destinations

    def _view(self, source: ArraySource) -> View:
        view = self._args[source.position]
        for field in source.fields:
            assert view.dtype.fields is not None
            dtype, offset = view.dtype.fields[field][:2]
            view = view._replace(
                label=f"{view.label}[{field!r}]",
                dtype=dtype,
                misalignment=(view.misalignment + offset) % WORD_BYTES,
                field_offset=view.field_offset + offset,
            )
        return view

    def _shape(self, shaped: Shaped) -> Shape:
        views = [self._args[position] for position in sorted({s.position for s in shaped})]
        if (shape := _broadcast(*(view.shape for view in views))) is None:
            shapes = ", ".join(f"{view.label} has {view.shape}" for view in views)
            raise ValueError(f"the shapes cannot be broadcast together: {shapes}")
        return shape

    @staticmethod
    def _check_fit(shape: Shape, room: Shape, label: str) -> None:
        if _broadcast(shape, room) != room:
            raise ValueError(f"a value has shape {shape}, and {label} has shape {room}")

    def _destination(self, result: Result, out: View | None) -> View:
        shape = self._shape(result.shape)
        if result.total in ("min", "max") and 0 in shape and result is not self._formula.faults:
            raise ValueError(f"an array of shape {shape} is empty, so it has no {result.total}")
        if out is not None and result.total and out.shape:
            raise ValueError(
                f"{out.label} is for a total, so its shape must be (), not {out.shape}"
            )
        if out is not None:
            self._check_fit(() if result.total else shape, out.shape, out.label)
            return out
        dtype, shape = self._formula.steps[result.step].dtype, () if result.total else shape
        views = [self._args[source.position] for source in result.shape]
        orders = {_order(view) for view in views} - {None}
        steps = strides.dense_strides(shape, dtype.itemsize, "F" if orders == {"F"} else "C")
        return self._add("the result", kind_of(dtype, shape, steps, 0))

    def _by_shape(self, writes: list[_Write]) -> _Groups:
        """Those that write only new memory come first, while all inputs are still whole."""
        groups: dict[Shape, list[_Write]] = {}
        for write in writes:
            strides.check_writable(write.view.label, write.view.spread)
            shape = self._shape(write.result.shape) if write.result.total else write.view.shape
            if (size := math.prod(shape)) > MOST_ITEMS:
                raise ValueError(f"the arrays broadcast to {size} items, and the most is 2^40 - 1")
            groups.setdefault(shape, []).append(write)
        return sorted(
            groups.items(), key=lambda entry: any(w.view.array < self._given for w in entry[1])
        )

    def _hazards(self, groups: _Groups, inputs: list[list[View]]) -> Iterator[Hazard]:
        to_given = [
            (number, shape, write)
            for number, (shape, group) in enumerate(groups)
            for write in group
            if write.view.array < self._given
        ]
        for (*_, first), (*_, second) in itertools.combinations(to_given, 2):
            yield Hazard(first.view, second.view, may_coincide=False)
        for writer, shape, (result, view, is_assigned) in to_given:
            for reader, other in ((n, each) for n, views in enumerate(inputs) for each in views):
                # NumPy would show what is assigned to one argument in another that overlaps it.
                if reader > writer or (is_assigned and other != view):
                    yield Hazard(view, other, may_coincide=False)
                elif reader == writer and not is_assigned:
                    places = {(each.dtype, each.strides_for(shape)) for each in (view, other)}
                    yield Hazard(view, other, may_coincide=len(places) == 1 and not result.total)

    # ---- Kernels

    def _work(self, group: list[_Write]) -> Work:
        results = [write.result for write in group]
        steps = needed_for(self._formula.steps, (result.step for result in results))
        return Work(
            tuple(steps.items()),
            tuple(step.detail for step in steps.values() if isinstance(step.detail, ArraySource)),
            tuple(result.step for result in results if not result.total),
            tuple((result.step, result.total) for result in results if result.total),
        )

    def _passes(
        self, groups: _Groups, works: list[Work], inputs: list[list[View]]
    ) -> Iterator[FusedKernel]:
        device = self._target.device
        for view in self._arrays[self._given :]:
            check_fits("the result", math.prod(view.shape), view.dtype, device.max_mem_alloc_size)
        for (shape, group), work, sources in zip(groups, works, inputs, strict=True):
            outputs = [write.view for write in group if not write.result.total]
            totals = [write.view for write in group if write.result.total]
            if 0 in shape and not totals:
                continue
            form, words, chunk_count = lay_out(
                shape,
                sources,
                outputs,
                totals,
                is_serial=policy_for(self._target, work).group_size == 1,
                has_vectors=suits_vectors(self._target.device, dict(work.steps).values()),
                is_ordered=work.is_ordered,
            )
            views = tuple((v.array, v.field_offset) for v in (*sources, *outputs, *totals))
            scalars = ScalarStruct(dict(work.steps), longs=len(views))
            needed = len(words) + scalars.size + _POINTER_BYTES * (len(views) + 1)
            if needed > device.max_parameter_size:
                raise ValueError(
                    f"this function's arrays and scalars need {needed} bytes of kernel arguments,"
                    f" and the device allows {device.max_parameter_size}: split it in two"
                )
            tiled = fused_program(self._target, work, form)
            yield FusedKernel(
                tiled, scalars, words, chunk_count * form.chunk_items, bool(totals), views
            )


def _broadcast(*shapes: Shape) -> Shape | None:
    """NumPy's own refuses sizes that an array could not have."""
    axes = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    lengths = [set(axis) - {1} or {1} for axis in axes]
    is_agreed = all(len(each) == 1 for each in lengths)
    return tuple(each.pop() for each in reversed(lengths)) if is_agreed else None


def _order(view: View) -> str | None:
    """Which way its strides lean, if it has several axes that matter."""
    steps = [abs(stride) for stride in view.strides_for(view.shape) if stride]
    return None if len(steps) < 2 else "F" if steps[0] < steps[-1] else "C"


def _bytes(view: View) -> int:
    lengths = (n if stride else min(n, 1) for n, stride in zip(*view.spread[:2], strict=True))
    return math.prod(lengths) * view.dtype.itemsize
