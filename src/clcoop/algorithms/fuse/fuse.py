"""``fuse``. expr/tracer traces the function, fuse_plan.py plans a call, and this makes it."""

import functools
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.fuse.fuse_again import MISS, Shortcut, no_shortcut, shortcut_for
from clcoop.algorithms.fuse.overlap import check_hazards
from clcoop.algorithms.fuse.plan import Plan, plan_for
from clcoop.dispatch.call import Call
from clcoop.dispatch.deferred import give_verdict, new_verdict, pass_on
from clcoop.dispatch.operands import outside, upload
from clcoop.dispatch.passes import reducing_passes
from clcoop.dispatch.workspace import Workspace
from clcoop.expr.tracer.outer_state import Wrapper
from clcoop.expr.tracer.refusals import is_tracing, refusal
from clcoop.expr.tracer.tracer import (
    NUMBER_CODES,
    ArrayKind,
    Signature,
    Trace,
    Tracer,
    plain_scalar,
)
from clcoop.runtime.launch.events import ENQUEUE_LOCK
from clcoop.runtime.memory.pools import Allocator, Memory, Origin, verdict_of
from clcoop.runtime.memory.strides import WORD_BYTES
from clcoop.structures.list.list import List
from clcoop.structures.list.state import FAULTS_OFFSET

Out = cla.Array | Sequence[cla.Array | None] | None
_NUMBER_TYPES = frozenset(
    {bool, int, float, complex, *(np.dtype(code).type for code in NUMBER_CODES)}
)
_MOST_CALLS = 256
_RUNS_BEFORE_SHORTCUT = 2  # making one costs more than it saves on a single repeat


@dataclass(slots=True)
class _Known:
    trace: Trace
    plan: Plan
    runs: int = 0
    shortcut: Shortcut = no_shortcut


class Fused(Wrapper):
    """What `fuse` returns. ``__wrapped__`` is the function as it was written."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"fuse takes a function, not {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._tracer = Tracer(function)
        self._calls: dict[Hashable, _Known] = {}
        self._latest: Shortcut = no_shortcut

    def __repr__(self) -> str:
        return f"<clcoop.Fused {getattr(self, '__qualname__', self.__wrapped__)}>"

    def __get__(self, instance: object, owner: type | None = None) -> "Fused":
        """As a method, it binds just as the function would."""
        bind = getattr(self.__wrapped__, "__get__", None)
        bound = self.__wrapped__ if bind is None else bind(instance, owner)
        return self if bound is self.__wrapped__ else fuse(bound)

    def __call__(
        self,
        *args: Any,
        out: Out = None,
        queue: cl.CommandQueue | None = None,
        allocator: Allocator | None = None,
        wait_for: Iterable[cl.Event] | None = None,
    ) -> Any:
        """Enqueue the function on arrays and scalars, and return its results without waiting.

        `out` is an Array, or one or None for each result. It may be the very same view as an input.
        """
        is_plain = allocator is None and wait_for is None
        if is_plain and (answer := self._latest(args, out, queue)) is not MISS:
            return answer

        arrays, kinds = _sorted_out(args)
        if (kinds is None or not arrays) and is_tracing():
            if out is not None:
                raise refusal("within a fused function, write y[...] = f(x) for out=y")
            return self.__wrapped__(*args)  # it becomes part of the function that calls it
        if kinds is None:
            return self._call_with_uploads(args, out, queue, allocator, wait_for)
        out_kinds = () if out is None else _out_kinds(out, arrays)
        call = Call(queue, allocator, wait_for, *(arrays or (None,)))
        known, values = self._prepare(call.workspace, args, kinds, out_kinds)
        plan, again = known.plan, known.shortcut
        if is_plain and again is not self._latest and again is not no_shortcut:
            self._latest = again
            if (answer := again(args, out, queue)) is not MISS:
                return answer
        results = _run(call, plan, arrays, values)
        known.runs += 1
        if known.runs == _RUNS_BEFORE_SHORTCUT:
            with ENQUEUE_LOCK:
                known.shortcut = shortcut_for(call.workspace, known.trace, plan, kinds, out_kinds)
        return tuple(results) if plan.is_tuple else results[0] if results else None

    def _prepare(
        self,
        workspace: Workspace,
        args: Sequence[object],
        kinds: tuple[Any, ...],
        outs: tuple[Any, ...],
    ) -> tuple[_Known, list[Any]]:
        """The plan for these arguments, and the values of its scalars."""
        key, target = (workspace, kinds, outs), workspace.target
        known = self._calls.get(key)
        if known is not None and (values := known.trace.replay(args)) is not None:
            return known, values
        signature = Signature(
            tuple(ArrayKind(k[0], not k[1]) if isinstance(k, tuple) else k for k in kinds),
            target.has_double,
            out_dtypes=tuple(kind and kind[0] for kind in outs),
        )
        trace, values = self._tracer.trace(signature, args)
        plan = plan_for(target, trace.formula, kinds, outs)
        if len(self._calls) >= _MOST_CALLS:
            self._calls.clear()
        known = self._calls[key] = _Known(trace, plan)
        return known, values

    def _traffic(self, args: Sequence[object], out: Out, queue: cl.CommandQueue) -> int:
        """The bytes that such a call reads and writes."""
        out_kinds = () if out is None else _out_kinds(out, [])
        return self._plan_with_uploads(Call(queue, None, None, None), args, out_kinds)[0].traffic

    def _plan_with_uploads(
        self, call: Call, args: Sequence[object], outs: tuple[Any, ...]
    ) -> tuple[Plan, list[object]]:
        ready = [on_device(f"argument {n + 1}", arg, call.workspace) for n, arg in enumerate(args)]
        arrays, kinds = _sorted_out(ready)
        assert kinds is not None
        plan = self._prepare(call.workspace, ready, kinds, outs)[0].plan
        for number in plan.written:
            if number < len(arrays) and not any(arrays[number] is arg for arg in args):
                raise TypeError(
                    f"the function changes {plan.extents[number][0]} in place, so that must be a"
                    " pyopencl.array.Array, not a NumPy array"
                )
        return plan, ready

    def _call_with_uploads(
        self,
        args: Sequence[object],
        out: Out,
        queue: cl.CommandQueue | None,
        allocator: Allocator | None,
        wait_for: Iterable[cl.Event] | None,
    ) -> Any:
        outs: list[cla.Array] = []
        out_kinds = () if out is None else _out_kinds(out, outs)
        call = Call(queue, None, None, None, *args, *outs)
        _, ready = self._plan_with_uploads(call, args, out_kinds)
        queue = call.workspace.queue
        return self(*ready, out=out, queue=queue, allocator=allocator, wait_for=wait_for)


def fuse(function: Callable[..., Any]) -> Fused:
    """Turn a function of arrays and scalars, written as for NumPy, into one kernel.

    It may use operators, NumPy's common ufuncs, ``np.where``, ``astype`` and assignment in place.
    It may return several arrays, and close with a sum, min or max. Types follow NumPy's.
    """
    return function if isinstance(function, Fused) else Fused(function)


def _sorted_out(args: Sequence[Any]) -> tuple[list[cla.Array], tuple[Any, ...] | None]:
    """The arrays, and each argument's kind. That is None if any needs a closer look."""
    arrays = []
    kinds: list[Any] = []
    for arg in args:
        if (kind := type(arg)) in _NUMBER_TYPES:
            kinds.append(kind)
        elif isinstance(arg, cla.Array):
            arrays.append(arg)
            kinds.append((arg.dtype, arg.shape, arg.strides, arg.offset % WORD_BYTES))
        else:
            return arrays, None
    return arrays, tuple(kinds)


def _out_kinds(out: Out, arrays: list[cla.Array]) -> tuple[Any, ...]:
    """It also adds the outs to `arrays`."""
    kinds: list[Any] = []
    for each in out if isinstance(out, (tuple, list)) and out else (out,):
        if isinstance(each, cla.Array):
            arrays.append(each)
            kinds.append((each.dtype, each.shape, each.strides, each.offset % WORD_BYTES))
        elif each is None:
            kinds.append(None)
        else:
            raise TypeError(
                f"out must be a pyopencl.array.Array, or a tuple of them, not {type(each).__name__}"
            )
    return tuple(kinds)


def on_device(label: str, given: object, workspace: Workspace) -> Any:
    """An Array, or a plain number."""
    if isinstance(given, cla.Array):
        return given
    if isinstance(given, List):
        raise TypeError(f"{label} is a List, whose length is on the device: pass its array()")
    if isinstance(given, np.ndarray) and not isinstance(given, (np.ma.MaskedArray, np.matrix)):
        return upload(label, given, workspace)
    return plain_scalar(label, given)


def _run(call: Call, plan: Plan, arrays: list[cla.Array], values: list[Any]) -> list[cla.Array]:
    memories, offsets, verdicts = _checked_memory(call, plan, arrays)
    if plan.hazards:
        check_hazards(plan.hazards, memories, offsets)
    for _, nbytes in plan.new:
        memories.append(call.result_memory(nbytes))
        offsets.append(0)

    with call:
        verdict = new_verdict(call) if verdicts or plan.has_faults else None
        if verdict is not None:
            memories.append(verdict._state)
            offsets.append(FAULTS_OFFSET)
        for tiled, scalars, words, size, has_totals, views in plan.passes:
            packed = scalars.pack([offsets[array] + more for array, more in views], values)
            job = (words, packed, *[memories[array] for array, _ in views])
            if has_totals:
                reducing_passes(call, tiled, size, job)
            else:
                call.launch(tiled.kernels["map_tiles"], tiled.tiles(size), tiled.group_size, *job)
        for source in verdicts:
            assert verdict is not None
            pass_on(call, source, source._state_to_read(), verdict)
        for view, _ in plan.new:
            data = memories[view.array]
            arrays.append(call.result_array(data, view.shape, view.dtype, verdict, view.strides))
    for number in plan.written:
        give_verdict(call, arrays[number], verdict)
    return [arrays[number] for number in plan.returned]


def _checked_memory(
    call: Call, plan: Plan, arrays: list[cla.Array]
) -> tuple[list[Memory], list[int], list[List]]:
    """Each array's memory and offset, and the verdicts of those that are read."""
    workspace, offsets, verdicts = call.workspace, [], []
    memories: list[Memory] = []
    for array, (label, low, high) in zip(arrays, plan.extents, strict=True):
        memory: Memory = array.base_data
        offset = array.offset
        if array.context is not workspace.accepted_context:
            workspace.check_context(label, array.context)
        if high and (offset + low < 0 or offset + high > (memory.size or offset + high)):
            raise outside(label, offset + low, offset + high)
        if type(array.allocator) is Origin and (verdict := verdict_of(array)) is not None:
            verdicts += [verdict] * (len(memories) in plan.read)
        call.use(array)
        memories.append(memory)
        offsets.append(offset)
    return memories, offsets, verdicts
