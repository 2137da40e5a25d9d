"""One call of a stencil: its passes, between two sets of buffers."""

from typing import Any, Protocol

import pyopencl as cl

from clcoop.algorithms.fuse.fuse import fuse
from clcoop.errors import Interrupted
from clcoop.runtime.device import paths
from clcoop.runtime.launch.interrupts import interrupts_held
from clcoop.runtime.memory.allocation import note_written
from clcoop.stencils import arrays
from clcoop.stencils.buffers import Buffers, new_fields
from clcoop.stencils.job import Fields, Job, Request
from clcoop.stencils.pace import Pace, Report
from clcoop.stencils.planning.tiling import Tiling
from clcoop.stencils.stepper import Stepper

copy_array = fuse(lambda field: field)


class FixUps(Protocol):
    """Puts right, in each pass, the cells that depend on another device's."""

    def before_pass(self, old: Fields) -> None: ...

    def after_pass(self, done: int, count: int, new: Fields) -> cl.Event: ...


class Run:
    def __init__(self, request: Request, job: Job) -> None:
        self._request, self._job = request, job
        # One assignment moves both on, so Ctrl-C cannot part them. A pass that it cuts off from
        # here has written only the other buffers, or else Ctrl-C is held back.
        self._reached: tuple[int, Fields] = 0, job.fields
        self._buffers: Buffers | None = None
        self._stepper = Stepper(request, job)

    def take(
        self,
        tiling: Tiling | None,
        steps: int,
        report: Report | None,
        fix_ups: FixUps | None = None,
    ) -> Any:
        """The result. Without a tiling there are no steps or no cells."""
        if tiling is None:
            result = self._result(steps)
            if report is not None:
                report(steps, steps)
            return result
        try:
            self._take_passes(tiling, steps, report, fix_ups)
            return self._result(steps)
        except KeyboardInterrupt as interrupt:
            done = self._reached[0]
            message = f"after {done} of {steps} steps; its result holds the fields at that step"
            raise Interrupted(message, done, self._result(done)) from interrupt

    def _take_passes(
        self, tiling: Tiling, steps: int, report: Report | None, fix_ups: FixUps | None
    ) -> None:
        job, depth = self._job, tiling.depth
        self._stepper.prepare(tiling, steps)
        each, may_move = self._stepper.any_pass, depth == 1 and fix_ups is None
        buffers = self._buffers = Buffers(self._request, job, each, -(-steps // depth), may_move)
        if buffers.must_gather:
            self._reached = 0, self._copied(job.fields, buffers.after(job.fields))
        pace = Pace(steps, report, tiling.cost, paths.is_cpu(job.problem.target.device))
        for done in range(0, steps, depth):
            count, old = min(depth, steps - done), self._reached[1]
            if buffers.overwrites(old):
                with interrupts_held():
                    self._reached = 0, job.fields  # should another signal's handler raise
                    event = self._take_pass(done, count, old, buffers.after(old), fix_ups)
            else:
                event = self._take_pass(done, count, old, buffers.after(old), fix_ups)
            pace.after_pass(event, done + count)

    def _take_pass(
        self, done: int, count: int, old: Fields, new: Fields, fix_ups: FixUps | None
    ) -> cl.Event:
        if fix_ups is not None:
            fix_ups.before_pass(old)
        event = self._stepper.launch(done, count, old, new)
        if fix_ups is not None:
            event = fix_ups.after_pass(done, count, new)
        self._reached = done + count, new
        return event

    def _copied(self, fields: Fields, targets: Fields) -> Fields:
        queue, wait_for = self._request.workspace.queue, self._request.wait_for
        for field, target in zip(fields, targets, strict=True):
            copy_array(field, out=target, queue=queue, wait_for=wait_for)
        return targets

    def _result(self, done: int) -> Any:
        job, fields = self._job, self._reached[1]
        if fields is job.fields and (not job.outs or arrays.any_overlap(job.outs, fields)):
            fields = self._copied(fields, new_fields(self._request, job))
        elif self._buffers and self._buffers.is_padded and not job.outs:
            fields = self._copied(fields, self._buffers.dense_beside(fields))
        if job.outs and fields is not job.outs:
            fields = self._copied(fields, job.outs)
        for out in job.outs:
            note_written(out, ())
        self._stepper.hand_over_records(done)
        return tuple(fields) if job.trace.formula.is_tuple else fields[0]
