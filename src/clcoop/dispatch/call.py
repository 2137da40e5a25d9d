"""Calls an algorithm: finds the plan for such arguments, making it the first time, and runs it.

This is every call's only path, and a small call costs little more than its launch. So what can be
known from the arguments' kinds is left to the planner, and each loop here is usually empty.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from clcoop.dispatch import deferred, lists, operands
from clcoop.dispatch.operands import OBJECT, PLACES, START, Operand, Value
from clcoop.dispatch.plan import Argument, Plan, Traces
from clcoop.dispatch.workspace import Workspace, workspace_of
from clcoop.runtime.device.paths import Target
from clcoop.runtime.launch.events import ENQUEUE_LOCK, cover_unknown_commands, event_list
from clcoop.runtime.launch.fitting import fitted
from clcoop.runtime.launch.prepared import enqueue_in_turn
from clcoop.runtime.memory.allocation import allocation_of
from clcoop.runtime.memory.pools import Allocator, check_allocator
from clcoop.runtime.memory.results import result_array, result_memory
from clcoop.runtime.memory.strides import WORD_BYTES, Kind, kind_of
from clcoop.structures.list.list import List, storage_of

# Takes a Plan, the options, and an Operand, a Value or None for each argument. It returns what the
# call does: an Operand, a tuple of them, or any constant.
Planner = Callable[..., Any]

_MOST_PLANS = 512
_ON_DEVICE = Array, List


class Plans:
    """A bounded set of plans. They hold no memory, and serve any queue."""

    def __init__(self) -> None:
        self._plans: dict[Hashable, Plan] = {}

    def call(
        self,
        planner: Planner,
        options: tuple[Any, ...],
        labels: tuple[str, ...],
        args: Sequence[Any],
        queue: cl.CommandQueue | None,
        allocator: Allocator | None,
        wait_for: Iterable[cl.Event] | None,
        only_plans: bool = False,
    ) -> Any:
        """The plan may depend on the `options`, and on the kinds of the `args`, which `labels`
        names. The launches follow all earlier work on those, and later work follows them."""
        if queue is None and (
            not args or not isinstance(args[0], _ON_DEVICE) or not (queue := args[0].queue)
        ):
            queue = operands.queue_among(args)
        workspace = workspace_of(queue)
        queue, in_order, pool = workspace.queue, workspace.in_order, workspace.pool
        if allocator is not None:
            check_allocator(allocator)
        event_lists = [] if wait_for is None else [event_list(wait_for)]
        kinds: list[Any] = []
        values: list[Any] = []
        held: list[Any] = []  # what a pool could hand out too early
        may_fail = False
        for arg in args:
            if isinstance(arg, Array):
                memory: Any = arg.base_data
                offset = arg.offset
                try:
                    allocation = memory.clcoop_allocation
                except AttributeError:
                    allocation = allocation_of(memory)
                kind = kind_of(arg.dtype, arg.shape, arg.strides, offset % WORD_BYTES)
                is_ahead = arg.queue is queue and in_order and allocation.pool in (None, pool)
                if not is_ahead or not kind.before <= offset <= allocation.size - kind.after:
                    operands.check_view(labels[len(kinds)], arg, workspace.context)
                    if type(memory) is not cl.Buffer and not is_ahead:  # of any later user of it
                        held.append(memory)
                if allocation.suspects:
                    may_fail = True
                kinds.append(kind)
                values += (memory, offset, arg)
                event_lists.append(arg.events)
            elif arg is None:
                kinds.append(None)
                values += (None, None, None)
            elif isinstance(arg, List):
                storage = storage_of(arg)
                if storage.queue is not queue or not in_order:
                    if storage.queue.context != workspace.context:
                        raise operands.foreign(labels[len(kinds)])
                    held.append(arg)  # its finalizer would see to that, unless Ctrl-C cut it short
                kinds.append(storage.kind)
                values += (storage.items, 0, arg)
                event_lists.append(storage.events)
            elif isinstance(arg, np.ndarray):
                array = operands.upload(labels[len(kinds)], arg, workspace)
                kinds.append((type(arg), kind_of(array.dtype, array.shape, array.strides, 0)))
                values += (array.base_data, 0, array)
            else:
                kinds.append(arg.dtype if isinstance(arg, np.void) else type(arg))
                values += (None, None, arg)

        key: Hashable = (planner, workspace.target, options, *kinds)
        try:
            plan, scalars = self._plans.get(key), None
        except TypeError:  # an option has no hash, so the plan is for this call alone
            plan, key = None, object()
        if plan is not None and plan.overlaps is not None:
            overlaps = _overlaps(kinds, values)
            plan = plan if overlaps == plan.overlaps else self._plans.get(key := (key, overlaps))
        if plan is None or (plan.read_scalars and (scalars := plan.read_scalars(args)) is None):
            request = workspace, planner, options, labels, args, kinds, values
            plan = fitted(workspace.target, functools.partial(_make_plan, *request, {}))
            scalars, plan.first_scalars = plan.first_scalars, None
            with ENQUEUE_LOCK:
                if len(self._plans) >= _MOST_PLANS:
                    del self._plans[next(iter(self._plans))]
                self._plans[key] = plan
        if only_plans:
            return plan
        memory = None  # since the references to an out's memory are counted
        try:
            return _run(plan, workspace, allocator, scalars, values, event_lists, held, may_fail)
        except BaseException:
            cover_unknown_commands(queue, event_lists, held)
            raise


SHARED_PLANS = Plans()  # for all planners whose options hold nothing of a user's but code
call = SHARED_PLANS.call


def _run(
    plan: Plan,
    workspace: Workspace,
    allocator: Allocator | None,
    scalars: Any,
    values: list[Any],
    event_lists: list[list[cl.Event]],
    held: list[Any],
    may_fail: bool,
) -> Any:
    """`values` has the arguments', and gets those of the results and the scratch."""
    queue, in_order, pool = workspace.queue, workspace.in_order, workspace.pool
    values += plan.blank_values
    errors = None
    if may_fail or plan.lists_read or plan.faults_place:
        errors = deferred.errors_of(plan, workspace, values, held, may_fail)
    for place, compute in plan.computed:
        values[place] = compute(scalars, values)
    for place, nbytes, _ in plan.new_arrays:
        if nbytes or errors:  # errors belong to memory, so then even no items need some
            ready = pool.next_totals.pop(nbytes, None) if allocator is None else None
            values[place] = ready or result_memory(pool, allocator, nbytes or 1)
    for place, nbytes in plan.pooled_scratch:
        values[place] = pool.take(nbytes)
    if not in_order:
        held += values[len(values) - len(plan.blank_values) :]

    with ENQUEUE_LOCK:
        for place, nbytes, is_stamped in plan.kept_scratch:
            kept = workspace.records if is_stamped else workspace.totals
            values[place], values[place + 1] = kept.take(nbytes, event_lists, held)
        if plan.lists_read or plan.lists_written or plan.lists_extended:
            lists.begin(plan, workspace, allocator, values, event_lists, held)
        launches = plan.launches
        if errors:
            launches = errors.add_launches(event_lists)
        elif plan.lists_read:
            launches = deferred.launches_of(plan, workspace.target, values)
        if launches:
            last = enqueue_in_turn(queue, in_order, launches, values, event_lists, held)
        if plan.lists_written:
            lists.end(plan, values)

    for place, nbytes, attributes in plan.new_arrays:
        events = [last] if launches else []
        values[place + OBJECT] = result_array(attributes, queue, allocator, values[place], events)
        if not attributes["shape"]:  # a device idles until a launch, and now it is busy
            pool.next_totals[nbytes] = result_memory(pool, None, nbytes)
    if errors or may_fail:
        deferred.hand_over(plan, errors, values)
    if plan.blank_values:
        pool.trim()
    return plan.returned(values)


def _overlaps(kinds: list[Any], values: list[Any]) -> tuple[tuple[int, int, int], ...]:
    """Each two arguments whose ranges of bytes meet, and how far apart they start."""
    reaches: list[tuple[int, int, int, Kind]] = []
    overlaps = []
    for position, kind in enumerate(kinds):
        if type(kind) is Kind and kind.size:
            allocation = allocation_of(values[position * PLACES])
            root, start = allocation.root, allocation.start + values[position * PLACES + START]
            for other, other_root, other_start, other_kind in reaches:
                distance = start - other_start
                if (
                    root == other_root
                    and -other_kind.before - kind.after < distance < other_kind.after + kind.before
                ):
                    overlaps.append((other, position, distance))
            reaches.append((position, root, start, kind))
    return tuple(overlaps)


def _make_plan(
    workspace: Workspace,
    planner: Planner,
    options: tuple[Any, ...],
    labels: tuple[str, ...],
    args: Sequence[Any],
    kinds: list[Any],
    values: list[Any],
    traces: Traces,
    target: Target,
) -> Plan:
    arguments: list[Argument] = []
    for place, label, kind, given in zip(itertools.count(0, PLACES), labels, kinds, args):
        memory, _, array = values[place : place + PLACES]
        if type(kind) is tuple:  # it was uploaded
            kind = kind[1]
        if type(kind) is not Kind:
            arguments.append(None if given is None else Value(label, given, place))
            continue
        if kind.is_list:
            array = operands.dense_array(workspace, kind.shape, kind.dtype, memory)
        arguments.append(operand := Operand(label, kind, place, array))
        operand.given = given
    plan = Plan(target, len(arguments))
    plan.traces = traces
    answer = planner(plan, *options, *arguments)
    plan.traces = {}
    if (
        plan.arrays_written
        or plan.lists_extended
        or not plan.launches
        or not all(each.is_new for each in plan.lists_written)
    ):
        plan.overlaps = _overlaps(kinds, values)
    if isinstance(answer, Operand):
        plan.returned = operator.itemgetter(answer.place + OBJECT)
    elif isinstance(answer, tuple):
        places = [each.place + OBJECT for each in answer]
        plan.returned = lambda values: tuple(map(values.__getitem__, places))
    else:
        plan.returned = lambda values: answer
    return plan
