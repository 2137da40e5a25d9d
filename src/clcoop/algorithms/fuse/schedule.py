"""Gathers what a fused call writes into as few kernels as will do, and puts those in order.

A write's level is one more than those of the writes that it must follow. Writes of one level and
shape share a kernel.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clcoop.algorithms.fuse.arrays import Array, Arrays, Role
from clcoop.algorithms.fuse.jobs import job_of
from clcoop.algorithms.fuse.kernels import chunks, columns, rows
from clcoop.algorithms.fuse.kernels.program import Job, Launcher
from clcoop.algorithms.fuse.memory import Hazard
from clcoop.algorithms.fuse.row_totals import RowTotals
from clcoop.algorithms.fuse.writes import Write, Writes
from clcoop.expr.tracer.formula import Formula, ListRule
from clcoop.expr.tracer.graph import ArraySource, Graph, Step
from clcoop.expr.tracer.views import whole
from clcoop.runtime.build.cache import cached
from clcoop.runtime.device.paths import Target
from clcoop.runtime.memory.strides import Kind


class FusedSchedule(NamedTuple):
    arrays: tuple[Array | None, ...]
    launchers: tuple[Launcher, ...]
    hazards: tuple[Hazard, ...]
    returned: tuple[int, ...]  # all these numbers are places among the arrays
    read: frozenset[int]  # of the given ones
    written: tuple[tuple[int, int | None], ...]  # each with the List that it is as long as
    list_rules: tuple[ListRule, ...]  # one for each List among the arguments
    traffic: int  # the fewest bytes that its kernels can move


@cached
def schedule_for(
    target: Target,
    formula: Formula,
    labels: tuple[str, ...],
    args: tuple[Kind | None, ...],
    outs: tuple[Kind | None, ...],
    writes_last: bool,
) -> FusedSchedule:
    """If it `writes_last`, all that goes into the given arrays waits in scratch until the end."""
    return _Scheduler(target, formula, labels, args, outs).schedule(writes_last)


class _Scheduler:
    def __init__(
        self,
        target: Target,
        formula: Formula,
        labels: Sequence[str],
        args: Sequence[Kind | None],
        outs: Sequence[Kind | None],
    ) -> None:
        self._target, self._args, self._graph = target, args, Graph(formula.steps)
        self._arrays = Arrays(formula, labels, (*args, *outs))
        self._writes = Writes(formula, self._arrays, self._graph, outs)
        self._rows = RowTotals(target, self._writes)

    def schedule(self, writes_last: bool) -> FusedSchedule:
        arrays, writes = self._arrays, self._all_writes()
        jobs = self._jobs(self._levels(writes))
        hazards = list(self._hazards(jobs))
        if writes_last or any(h.written.array == h.other.array and h.is_real() for h in hazards):
            jobs = self._jobs(self._levels(self._by_way_of_scratch(writes), is_last_apart=True))
            hazards = list(self._hazards(jobs))
        changes = [write for write in writes if arrays.is_given(write.target)]
        written = {write.target.array: write.list_position for write in changes}
        # The rest of such an array keeps its items, and so any failure.
        in_part = [
            each.target
            for each in changes
            if each.target.nbytes < arrays.given(each.target.array).nbytes
            or each.list_position is not None
        ]
        read = [*in_part, *(view for write in writes for view in self._writes.arrays_read(write))]
        launchers = tuple(self._launcher(job) for job in jobs if job.has_work)
        return FusedSchedule(
            tuple(arrays.all),
            launchers,
            tuple(each for each in hazards if each.written.array != each.other.array),
            self._writes.returned,
            frozenset(view.array for view in read if arrays.is_given(view)),
            tuple(written.items()),
            tuple(arrays.rule(n) for n, kind in enumerate(self._args) if kind and kind.is_list),
            sum(view.nbytes for job in jobs for view in job.views),
        )

    def _launcher(self, job: Job) -> Launcher:
        if job.work.totals and not job.is_whole_total:
            return columns.launcher(self._target, job)
        if job.axes:
            return rows.launcher(self._target, job)
        return chunks.launcher(self._target, job)

    # ---- What must be written

    def _all_writes(self) -> list[Write]:
        """Each follows those that it needs."""
        writes = list(map(self._rows.held, self._writes.final))
        pending, done = {*self._arrays.intermediates, *self._writes.needs(writes)}, set[int]()
        while pending := pending - done:
            done.add(position := max(pending))
            self._writes.whole(ArraySource(position))
            own = list(map(self._rows.held, self._writes.of_intermediate(position)))
            writes, pending = own + writes, pending | self._writes.needs(own)
        return writes

    def _by_way_of_scratch(self, writes: list[Write]) -> list[Write]:
        """For writes that would overwrite items before they are read, as x[1:] = x[:-1]."""
        earlier, copies = list[Write](), list[Write]()
        for write in writes:
            if self._arrays.is_given(write.target):
                target, position = write.target, ~len(copies)
                kept = write.shape.reduced([n for n, s in enumerate(target.strides) if not s])
                kept = kept._replace(list_position=write.list_position)
                scratch, window = self._arrays.add(Role.SCRATCH, target.dtype, kept), whole(kept)[0]
                self._arrays.intermediates[position] = scratch
                load = Step("load", target.dtype, (), ArraySource(position, window=window))
                copy = target._replace(shape=kept.lengths)
                copies.append(Write(self._graph.add(load).number, kept, copy))
                write = write._replace(target=scratch.through(window, write.shape.lengths))
            earlier.append(write)
        return earlier + copies

    # ---- Kernels

    def _levels(self, writes: list[Write], is_last_apart: bool = False) -> list[list[Write]]:
        """Given arrays are written once all have been read, or `is_last_apart` only after that."""
        is_given = self._arrays.is_given
        inputs = [self._writes.arrays_read(write) for write in writes]
        levels = [0] * len(writes)

        def settle(number: int, least: int) -> None:
            own, read = writes[number].target, {view.array for view in inputs[number]}
            for other, (_, _, target, *_) in enumerate(writes[:number]):
                is_same = target.array == own.array != self._arrays.faults_array
                is_needed = target.array in read and not is_given(target)
                if is_needed or (is_same and own.meets(target)):
                    least = max(least, levels[other] + 1)
            levels[number] = least

        for number in range(len(writes)):
            settle(number, 0)
        readers = (n for n, views in enumerate(inputs) if any(map(is_given, views)))
        last = max(map(levels.__getitem__, readers), default=0)
        for number, write in enumerate(writes):
            if is_given(write.target) and not write.total:
                settle(number, last + is_last_apart)
        return [
            [write for write, own in zip(writes, levels, strict=True) if own == level]
            for level in sorted(set(levels))
        ]

    def _jobs(self, levels: list[list[Write]]) -> list[Job]:
        jobs: list[Job] = []
        for writes in levels:
            groups = self._groups(writes)
            groups.sort(key=lambda group: any(self._arrays.is_given(w.target) for w in group))
            jobs += map(functools.partial(job_of, self._writes), groups)
        return jobs

    def _groups(self, writes: list[Write]) -> list[list[Write]]:
        groups: list[list[Write]] = []
        for write in sorted(writes, key=lambda each: not each.axes or bool(each.total)):
            home = next((group for group in groups if self._may_join(group, write)), None)
            if home is None:
                groups.append(home := [])
            home.append(write)
        return [[self._rows.alone(each[0])] if len(each) == 1 else each for each in groups]

    def _may_join(self, group: list[Write], write: Write) -> bool:
        first = group[0]
        if first.shape != write.shape:
            return False
        if first.axes and not first.total:
            is_alike = not write.total and write.axes in ((), first.axes)
            return is_alike and self._rows.fit([*group, write])
        return all(each.is_whole_total or not (each.total or each.axes) for each in (first, write))

    def _hazards(self, jobs: list[Job]) -> Iterator[Hazard]:
        is_given = self._arrays.is_given
        written = [
            (n, view) for n, job in enumerate(jobs) for view in job.targets if is_given(view)
        ]
        for (_, first), (_, second) in itertools.combinations(written, 2):
            if first.array != second.array:
                yield Hazard(first, second)
        for (writer, view), (reader, job) in itertools.product(written, enumerate(jobs)):
            for own, reach in zip(job.inputs, job.reaches, strict=True):
                # NumPy would show what is assigned to one argument in another that overlaps it.
                is_alias = view.array < len(self._args) and view.array != own.array
                if is_given(own) and (is_alias or reader >= writer):
                    is_alike = (own.dtype, own.strides) == (view.dtype, view.strides)
                    is_each = view.nbytes == math.prod(view.shape) * view.dtype.itemsize
                    is_safe = is_alike and is_each and reader == writer and not own.index_strides
                    yield Hazard(view, reach, may_coincide=is_safe and not is_alias)
