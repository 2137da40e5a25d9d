"""One call of a stencil: its passes, between two sets of buffers."""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.call import Call, result_array
from clcoop.algorithms.fuse import fuse
from clcoop.algorithms.verdicts import give_verdict
from clcoop.algorithms.workspace import Workspace
from clcoop.errors import Interrupted
from clcoop.expr.tracer.stages import on_three_axes
from clcoop.runtime import memory, paths, strides
from clcoop.runtime.memory import Allocator
from clcoop.stencils import arrays, program
from clcoop.stencils.choice import pass_of
from clcoop.stencils.pace import Pace, Report
from clcoop.stencils.points import PointTable
from clcoop.stencils.tiling import Pass, Problem, Tiling

Fields = Sequence[cla.Array]
_copy = fuse(lambda field: field)


class Job(NamedTuple):
    """A call's arguments, checked."""

    problem: Problem
    fields: Fields
    coefficients: Fields
    outs: Fields
    scalars: bytes
    fills: bytes
    table: PointTable
    is_tuple: bool


class Run:
    def __init__(
        self,
        workspace: Workspace,
        job: Job,
        allocator: Allocator | None,
        wait_for: list[cl.Event] | None,
    ) -> None:
        self._workspace, self._job = workspace, job
        self._allocator, self._wait_for = allocator, wait_for
        self._shape, self._dtype = job.fields[0].shape, job.fields[0].dtype
        # One assignment moves both on, so Ctrl-C cannot part them. A pass that it cuts off from
        # here has written only the other buffers.
        self._reached: tuple[int, Fields] = 0, job.fields
        self._scratch: list[cla.Array] = []
        self._records = self._new((job.table.record_items,))

    def take(self, tiling: Tiling | None, steps: int, report: Report | None) -> Any:
        """The result. Without a tiling there are no steps or no cells."""
        if tiling is None:
            result = self._result(steps)
            if report is not None:
                report(steps, steps)
            return result
        try:
            self._take_passes(tiling, steps, report)
            return self._result(steps)
        except KeyboardInterrupt as interrupt:
            done = self._reached[0]
            message = f"after {done} of {steps} steps; its result holds the fields at that step"
            raise Interrupted(message, done, self._result(done)) from interrupt

    def _take_passes(self, tiling: Tiling, steps: int, report: Report | None) -> None:
        job, depth = self._job, tiling.depth
        passes = {
            n: pass_of(job.problem, tiling, n) for n in {min(depth, steps), steps % depth} if n
        }
        must_gather = not all(arrays.is_dense(field, self._shape) for field in job.fields)
        target, other = self._buffers(-(-steps // depth) + must_gather)
        if must_gather:
            self._reached = 0, self._copied(job.fields, target)
            target, other = other, target
        tables = self._tables()
        self._take_scratch(max(each.scratch_bytes for each in passes.values()))
        pace = Pace(steps, report, tiling.cost, paths.is_cpu(job.problem.target.device))
        for done in range(0, steps, depth):
            count = min(depth, steps - done)
            event = self._launch(passes[count], done, count, tables, self._reached[1], target)
            self._reached = done + count, target
            target, other = other, target
            pace.after_pass(event, done + count)

    # ---- Memory

    def _new(self, shape: tuple[int, ...]) -> cla.Array:
        workspace, allocator, item_bytes = self._workspace, self._allocator, self._dtype.itemsize
        steps = tuple(item_bytes * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        origin, nbytes, data = workspace.exact_origin, item_bytes * math.prod(shape), None
        if nbytes and allocator is not None:
            data = memory.allocate(workspace.context, allocator, nbytes)
        elif nbytes:
            data = origin.pool.take(nbytes)
            origin.pool.trim()
        owner = origin if allocator is None else allocator
        return result_array(workspace, owner, data, shape, self._dtype, [], steps)

    def _new_fields(self) -> Fields:
        return [self._new(self._shape) for _ in self._job.fields]

    def _outs_meet(self, fields: Fields) -> bool:
        return any(strides.may_overlap(out, field) for out in self._job.outs for field in fields)

    def _buffers(self, writes: int) -> tuple[Fields, Fields]:
        """For the first of `writes` and for the second. Where it can, the last goes to `out`."""
        outs = self._job.outs
        if not outs or not all(arrays.is_dense(out, self._shape) for out in outs):
            return self._new_fields(), self._new_fields() if writes > 1 else []
        if writes % 2 == 0 or self._outs_meet(self._job.fields):
            return self._new_fields(), outs
        return outs, self._new_fields() if writes > 1 else []

    def _copied(self, fields: Fields, targets: Fields) -> Fields:
        for field, target in zip(fields, targets, strict=True):
            _copy(field, out=target, queue=self._workspace.queue, wait_for=self._wait_for)
        return targets

    def _take_scratch(self, nbytes: int) -> None:
        if nbytes:
            call = Call(self._workspace.queue, None, None, None)
            data, zero = call.result_memory(nbytes), np.zeros(1, np.uint32)
            self._scratch = [call.result_array(data, (nbytes,), np.dtype(np.uint8), None)]
            self._scratch[0].add_event(
                cl.enqueue_fill_buffer(self._workspace.queue, data, zero, 0, 4)
            )

    def _tables(self) -> tuple[Any, ...]:
        """The kernels' arguments from the scalars to the records."""
        job, table = self._job, self._job.table
        scalars: Any = job.scalars
        if program.buffers_scalars(job.problem.target, job.problem.scheme):
            scalars = self._upload(np.frombuffer(scalars, np.uint8))
        uploads = map(self._upload, (table.points, table.plane_starts, table.amounts))
        return scalars, *uploads, self._records.base_data

    def _upload(self, host: npt.NDArray[Any]) -> cl.Buffer | None:
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(self._workspace.context, flags, hostbuf=host) if host.size else None

    # ---- Passes

    def _launch(
        self, each: Pass, done: int, count: int, tables: tuple[Any, ...], old: Fields, new: Fields
    ) -> cl.Event:
        job = self._job
        used = [*old, *job.coefficients, *new]
        longs = [done, count, *job.problem.size, *each.tile, *job.problem.tiles(each.tile)]
        longs += [array.offset // array.dtype.itemsize for array in used]
        for array in job.coefficients:
            longs += on_three_axes(arrays.broadcast_strides(array, len(self._shape)), 0)
        packed = struct.pack(f"={len(longs)}q24x", *longs) + job.fills
        args = (packed, *tables, *[array.base_data for array in used])
        call = Call(self._workspace.queue, None, self._wait_for if done == 0 else None, None)
        for array in (*used, self._records, *self._scratch):
            call.use(array)
        scratch = [array.base_data for array in self._scratch]
        with call:
            for kernel, groups, group_size, own_args in each.launches:
                call.launch(kernel, groups, group_size, *args, *own_args, *scratch)
            return call.last_event

    def _result(self, done: int) -> Any:
        job, fields = self._job, self._reached[1]
        if fields is job.fields and (not job.outs or self._outs_meet(fields)):
            fields = self._copied(fields, self._new_fields())
        if job.outs and fields is not job.outs:
            fields = self._copied(fields, job.outs)
        for out in job.outs:
            give_verdict(Call(self._workspace.queue, None, None, None), out, None)
        for probe, first, step_shape in job.table.records:
            record = self._records[first : first + done * math.prod(step_shape)]
            probe._record = record.reshape(done, *step_shape)
        return tuple(fields) if job.is_tuple else fields[0]
