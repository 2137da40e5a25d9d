"""One call of a stencil: its passes, between two sets of buffers."""

from typing import Any, Protocol

import pyopencl as cl

from clcoop.algorithms.fuse.fuse import fuse
from clcoop.dispatch.operands import dense_array
from clcoop.errors import Interrupted
from clcoop.runtime.device import paths
from clcoop.runtime.memory.allocation import note_written
from clcoop.stencils import arrays
from clcoop.stencils.job import Fields, Job, Request
from clcoop.stencils.pace import Pace, Report
from clcoop.stencils.planning.tiling import Tiling
from clcoop.stencils.stepper import Stepper, new_array

copy_array = fuse(lambda field: field)
_FEWEST_PASSES_FOR_A_COPY = 8  # to `out`, to be repaid by the fields that move


class FixUps(Protocol):
    """Puts right, in each pass, the cells that depend on another device's."""

    def before_pass(self, old: Fields) -> None: ...

    def after_pass(self, done: int, count: int, new: Fields) -> cl.Event: ...


class Run:
    def __init__(self, request: Request, job: Job) -> None:
        self._request, self._job = request, job
        self._shape, self._dtype = job.fields[0].shape, job.fields[0].dtype
        # One assignment moves both on, so Ctrl-C cannot part them. A pass that it cuts off from
        # here has written only the other buffers.
        self._reached: tuple[int, Fields] = 0, job.fields
        self._padded: Fields = []  # both sets of buffers, if their rows are padded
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
        passes, is_padded = -(-steps // depth), self._stepper.pitch_items > 1
        moves = job.problem.scheme.moves if depth == 1 and fix_ups is None else {}
        if passes <= (_FEWEST_PASSES_FOR_A_COPY if job.outs else 1):
            moves = {}
        must_gather = is_padded or not all(arrays.is_dense(x, self._shape) for x in job.fields)
        if is_padded or moves:
            target, other = self._new_fields(is_padded), self._new_fields(is_padded)
        else:
            target, other = self._buffers(passes + must_gather)
        self._padded = [*target, *other] * is_padded
        if must_gather:
            self._reached = 0, self._copied(job.fields, target)
            target, other = other, target
        pace = Pace(steps, report, tiling.cost, paths.is_cpu(job.problem.target.device))
        for done in range(0, steps, depth):
            count, old = min(depth, steps - done), self._reached[1]
            if moves and old is not job.fields:
                target, other = _moved(moves, old, target)
            if fix_ups is not None:
                fix_ups.before_pass(old)
            event = self._stepper.launch(done, count, old, target)
            if fix_ups is not None:
                event = fix_ups.after_pass(done, count, target)
            self._reached = done + count, target
            target, other = other, target
            pace.after_pass(event, done + count)

    def _new_fields(self, is_padded: bool = False) -> Fields:
        *outer, width = self._shape
        word = self._job.problem.scheme.word_items if is_padded else 1
        shape = (*outer, -(-width // word) * word)
        wholes = [new_array(self._request, shape, self._dtype) for _ in self._job.fields]
        return [each[..., :width] for each in wholes] if is_padded else wholes

    def _buffers(self, writes: int) -> tuple[Fields, Fields]:
        """For the first of `writes` and for the second. Where it can, the last goes to `out`."""
        outs = self._job.outs
        if not outs or not all(arrays.is_dense(out, self._shape) for out in outs):
            return self._new_fields(), self._new_fields() if writes > 1 else []
        if writes % 2 == 0 or arrays.any_overlap(outs, self._job.fields):
            return self._new_fields(), outs
        return outs, self._new_fields() if writes > 1 else []

    def _unpadded(self, fields: Fields) -> Fields:
        """Dense arrays, in the memory of the padded ones that these are not."""
        workspace, allocator = self._request.workspace, self._request.allocator
        spares = [each for each in self._padded if all(each is not field for field in fields)]
        dense = [
            dense_array(workspace, self._shape, self._dtype, each.base_data, allocator)
            for each in spares
        ]
        for array, spare in zip(dense, spares, strict=True):
            array.events.extend(spare.events)
        return self._copied(fields, dense)

    def _copied(self, fields: Fields, targets: Fields) -> Fields:
        queue, wait_for = self._request.workspace.queue, self._request.wait_for
        for field, target in zip(fields, targets, strict=True):
            copy_array(field, out=target, queue=queue, wait_for=wait_for)
        return targets

    def _result(self, done: int) -> Any:
        job, fields = self._job, self._reached[1]
        if fields is job.fields and (not job.outs or arrays.any_overlap(job.outs, fields)):
            fields = self._copied(fields, self._new_fields())
        elif self._padded and not job.outs:
            fields = self._unpadded(fields)
        if job.outs and fields is not job.outs:
            fields = self._copied(fields, job.outs)
        for out in job.outs:
            note_written(out, ())
        self._stepper.hand_over_records(done)
        return tuple(fields) if job.trace.formula.is_tuple else fields[0]


def _moved(moves: dict[int, int], old: Fields, target: Fields) -> tuple[Fields, Fields]:
    """A pass's targets if the fields that take another's values take its memory too, and the
    buffers that it leaves free."""
    new, free = list(target), list(old)
    for field, source in moves.items():
        new[field], free[source] = old[source], target[field]
    return new, free
