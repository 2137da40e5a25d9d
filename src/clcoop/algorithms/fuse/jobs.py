"""Makes one kernel's job of some writes, in which only the views depend on shapes and strides."""

from collections.abc import Sequence

from clcoop.algorithms.fuse.kernels.program import Job, Work
from clcoop.algorithms.fuse.memory import View
from clcoop.algorithms.fuse.writes import Write, Writes
from clcoop.expr.tracer.graph import ArraySource, Graph, Step


def job_of(call: Writes, writes: Sequence[Write]) -> Job:
    """Its steps are numbered anew, and a load's detail is its input's number."""
    (lengths, position), graph = writes[0].shape, Graph()
    inputs: dict[tuple[View, tuple[int, ...]], int] = {}
    reaches: list[View] = []

    def numbered(step: Step) -> Step:
        if not isinstance(source := step.detail, ArraySource):
            return step
        if 0 in lengths:  # then there may be no item that a gather could read meanwhile
            return Step("literal", step.dtype, (), bytes(step.dtype.itemsize))
        array = call.whole(source)
        view = array.through(source.window, lengths, len(step.operands))
        if (view, step.operands) not in inputs:
            inputs[view, step.operands] = len(inputs)
            reaches.append(array if step.operands else view)
        return step._replace(detail=inputs[view, step.operands])

    def step_of(write: Write) -> int:
        return call.graph.rewritten(write.step, numbered, graph).number

    outputs = tuple(step_of(each) for each in writes if not each.total)
    totals = tuple((step_of(each), each.total) for each in writes if each.total)
    is_whole_total = any(each.is_whole_total for each in writes)
    return Job(
        Work(graph.steps(), outputs, totals),
        lengths,
        () if is_whole_total else writes[0].axes,
        tuple(view for view, _ in inputs),
        tuple(each.target for each in sorted(writes, key=lambda each: bool(each.total))),
        tuple(reaches),
        None if position is None else call.arrays.length(position),
        call.arrays.faults_array,
        is_whole_total,
    )
