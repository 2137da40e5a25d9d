"""Launches the passes of one job."""

import math
import struct
from typing import Any

import numpy as np
import numpy.typing as npt
import pyopencl as cl
import pyopencl.array as cla

from clcoop.dispatch.call import Call, result_array
from clcoop.dispatch.workspace import Workspace
from clcoop.expr.tracer.stages import on_three_axes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory import pools
from clcoop.runtime.memory.pools import Allocator
from clcoop.stencils import arrays
from clcoop.stencils.job import Fields, Job
from clcoop.stencils.kernels import program
from clcoop.stencils.planning.choice import passes_of
from clcoop.stencils.planning.tiling import Tiling


def new_array(
    workspace: Workspace, allocator: Allocator | None, shape: tuple[int, ...], dtype: DType
) -> cla.Array:
    steps = tuple(dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    origin, nbytes, data = workspace.exact_origin, dtype.itemsize * math.prod(shape), None
    if nbytes and allocator is not None:
        data = pools.allocate(workspace.context, allocator, nbytes)
    elif nbytes:
        data = origin.pool.take(nbytes)
        origin.pool.trim()
    owner = origin if allocator is None else allocator
    return result_array(workspace, owner, data, shape, dtype, [], steps)


class Stepper:
    def __init__(
        self,
        workspace: Workspace,
        job: Job,
        allocator: Allocator | None,
        wait_for: list[cl.Event] | None,
    ) -> None:
        self._workspace, self._job, self._wait_for = workspace, job, wait_for
        self._scratch: list[cla.Array] = []
        shape, dtype = (job.table.record_items,), job.problem.scheme.dtype
        self._records = new_array(workspace, allocator, shape, dtype)

    def prepare(self, tiling: Tiling, steps: int) -> None:
        self._passes = passes_of(self._job.problem, tiling, steps)
        self._tables = self._upload_tables()
        self._take_scratch(max(each.scratch_bytes for each in self._passes.values()))

    def launch(self, done: int, count: int, old: Fields, new: Fields) -> cl.Event:
        """The pass that takes `count` steps after the first `done`."""
        job, each = self._job, self._passes[count]
        used = [*old, *job.coefficients, *new]
        longs = [done, count, *job.problem.size, *each.tile, *job.problem.tiles(each.tile)]
        longs += [array.offset // array.dtype.itemsize for array in used]
        for array in job.coefficients:
            longs += on_three_axes(arrays.broadcast_strides(array, job.problem.scheme.rank), 0)
        packed = struct.pack(f"={len(longs)}q24x", *longs) + job.fills
        args = (packed, *self._tables, *[array.base_data for array in used])
        call = Call(self._workspace.queue, None, self._wait_for if done == 0 else None, None)
        for array in (*used, self._records, *self._scratch):
            call.use(array)
        scratch = [array.base_data for array in self._scratch]
        with call:
            for kernel, groups, group_size, own_args in each.launches:
                call.launch(kernel, groups, group_size, *args, *own_args, *scratch)
            return call.last_event

    def hand_over_records(self, done: int) -> None:
        """Give each probe what it saw in the steps that were done."""
        for probe, first, step_shape in self._job.table.records:
            record = self._records[first : first + done * math.prod(step_shape)]
            probe._record = record.reshape(done, *step_shape)

    def _take_scratch(self, nbytes: int) -> None:
        if nbytes:
            call = Call(self._workspace.queue, None, None, None)
            data, zero = call.result_memory(nbytes), np.zeros(1, np.uint32)
            self._scratch = [call.result_array(data, (nbytes,), np.dtype(np.uint8), None)]
            self._scratch[0].add_event(
                cl.enqueue_fill_buffer(self._workspace.queue, data, zero, 0, 4)
            )

    def _upload_tables(self) -> tuple[Any, ...]:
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
