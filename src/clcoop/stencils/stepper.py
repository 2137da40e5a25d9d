"""Launches the passes of one job."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.dispatch.call import call
from clcoop.dispatch.operands import OBJECT, START, Operand, Value, dense_array
from clcoop.dispatch.plan import Plan
from clcoop.expr.tracer.stages import on_three_axes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.pools import read_only
from clcoop.runtime.memory.results import result_memory
from clcoop.stencils import arrays
from clcoop.stencils.job import Fields, Job, Request
from clcoop.stencils.kernels import program
from clcoop.stencils.planning.choice import passes_of
from clcoop.stencils.planning.tiling import Pass, Tiling


def new_array(request: Request, shape: tuple[int, ...], dtype: DType) -> cla.Array:
    workspace, allocator = request.workspace, request.allocator
    nbytes = dtype.itemsize * math.prod(shape)
    memory = result_memory(workspace.pool, allocator, nbytes) if nbytes else None
    workspace.pool.trim()
    return dense_array(workspace, shape, dtype, memory, allocator)


def plan_pass(
    plan: Plan,
    each: Pass,
    count: int,
    done: Value | None,
    fills: bytes,
    tables: Sequence[object],
    used: Sequence[Operand],
) -> None:
    """The launches that take `count` steps after the first `done`. `tables` are the kernels'
    arguments from the scalars to the records. The old fields, the coefficients and the new fields
    are `used`."""
    problem = each.problem
    sizes = (count, *problem.size, *each.tile, *each.tiles)
    steps = [
        step
        for array in used[problem.scheme.fields : problem.scheme.inputs]
        for step in on_three_axes(arrays.broadcast_strides(array.array, problem.scheme.rank), 0)
    ]
    pack = struct.Struct(f"={1 + len(sizes) + len(used)}q").pack
    rest = struct.pack(f"={len(steps)}q24x", *steps) + fills
    starts = [(array.place + START, array.dtype.itemsize) for array in used]
    done_place = done and done.place + OBJECT

    def header(_: object, values: list[Any]) -> bytes:
        offsets = [values[place] // item_bytes for place, item_bytes in starts]
        return pack(values[done_place] if done_place else 0, *sizes, *offsets) + rest

    args = (plan.compute(header), *tables, *(array.memory for array in used))
    scratch = [plan.counted_scratch(each.scratch_bytes)] if each.scratch_bytes else []
    for kernel, groups, group_size, own_args in each.launches:
        plan.launch(kernel, groups, group_size, *args, *own_args, *scratch)


class Stepper:
    def __init__(self, request: Request, job: Job) -> None:
        self._workspace, self._job, self._wait_for = request.workspace, job, request.wait_for
        shape, dtype = (job.table.record_items,), job.problem.scheme.dtype
        self._records = new_array(request, shape, dtype)

    def prepare(self, tiling: Tiling, steps: int) -> None:
        job, table, context = self._job, self._job.table, self._workspace.context
        self._passes = passes_of(job.problem, tiling, steps)
        scalars: object = job.scalars
        if program.buffers_scalars(job.problem.target, job.problem.scheme):
            scalars = read_only(context, np.frombuffer(job.scalars, np.uint8))
        hosts = (table.points, table.plane_starts, table.amounts)
        self._tables = (scalars, *(read_only(context, each) for each in hosts), self._records)

    @property
    def any_pass(self) -> Pass:
        """Once it is prepared. All are of one kind."""
        return next(iter(self._passes.values()))

    def launch(self, done: int, count: int, old: Fields, new: Fields) -> cl.Event:
        """The pass that takes `count` steps after the first `done`."""
        options = (self._passes[count], count, self._job.fills)
        args = (done, *self._tables, *old, *self._job.coefficients, *new)
        labels, wait_for = ("an array",) * len(args), self._wait_for if done == 0 else None
        call(_plan_next_pass, options, labels, args, self._workspace.queue, None, wait_for)
        return new[0].events[-1]

    def hand_over_records(self, done: int) -> None:
        """Give each probe what it saw in the steps that were done."""
        for probe, first, step_shape in self._job.table.records:
            record = self._records[first : first + done * math.prod(step_shape)]
            probe._record = record.reshape(done, *step_shape)


def _plan_next_pass(
    plan: Plan, each: Pass, count: int, fills: bytes, done: Value, *args: Any
) -> None:
    *tables, records = args[:5]
    plan_pass(plan, each, count, done, fills, (*tables, records.memory), args[5:])
