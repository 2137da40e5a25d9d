"""``fuse``. expr/tracer traces the function, and schedule.py lays its kernels out."""

import contextlib
import functools
import inspect
import operator
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, overload

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.fuse.layout import check_hazards
from clcoop.algorithms.fuse.schedule import FusedKernel, schedule_for
from clcoop.dispatch.call import Plans
from clcoop.dispatch.operands import START, Operand
from clcoop.dispatch.plan import Argument, Plan
from clcoop.dispatch.tiling import reducing_passes
from clcoop.dispatch.tracing import Traced, trace_call
from clcoop.expr.tracer.outer_state import Wrapper
from clcoop.expr.tracer.refusals import is_tracing, refusal
from clcoop.expr.tracer.scalars import NUMBERS
from clcoop.expr.tracer.tracer import Tracer
from clcoop.runtime.memory.error_state import FAULTS_OFFSET
from clcoop.runtime.memory.pools import Allocator

Out = cla.Array | Sequence[cla.Array | None] | None


class Fused(Traced, Wrapper):
    """What `fuse` returns. ``__wrapped__`` is the function as it was written."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"fuse takes a function, not {type(function).__name__}")
        super().__init__(function)
        self._tracer = Tracer(function)

    def __call__(
        self,
        /,
        *args: Any,
        out: Out = None,
        queue: cl.CommandQueue | None = None,
        allocator: Allocator | None = None,
        wait_for: Iterable[cl.Event] | None = None,
        **named: Any,
    ) -> Any:
        """Enqueue the function on arrays and scalars, and return its results without waiting.

        `out` is an Array, or one or None for each result. It may be the very same view as an input.
        Other keywords go to the function. Raises TypeError for what cannot be traced, and
        ValueError for shapes that do not broadcast. Example: ``update(x, y, rate=0.5, out=x)``.
        """
        values, names = ((*args, *named.values()), tuple(named)) if named else (args, ())
        if is_tracing() and not _are_real(values):
            if out is not None:
                raise refusal("within a fused function, write y[...] = f(x) for out=y")
            return self.__wrapped__(*args, **named)  # it becomes part of its caller
        given = values if out is None else (*values, *outs_of(out))
        options, labels = (self._tracer, len(values), names), _labels(len(args), names, len(given))
        return self._plans.call(_plan, options, labels, given, queue, allocator, wait_for)


@overload
def fuse(function: Callable[..., Any]) -> Fused: ...
@overload
def fuse() -> Callable[[Callable[..., Any]], Fused]: ...
def fuse(function: Any = None) -> Any:
    """Turn a function of arrays and scalars, written as for NumPy, into one kernel.

    It may use operators, NumPy's common ufuncs, ``np.where``, ``astype`` and assignment in place.
    It may return several arrays, and close with a sum, min or max. Types follow NumPy's.

    Returns a `Fused` or, without a function, the decorator. Raises TypeError for anything else.
    Example: ``fuse(lambda x, y: (x * y).sum())(a, b)``.
    """
    if function is None:
        return fuse
    return function if isinstance(function, Fused) else Fused(function)


def traced(function: Callable[..., Any]) -> tuple[Tracer, Plans]:
    """The traces and plans of a fused function. Any other starts anew, so that none keeps it."""
    fused = fuse(function)
    return fused._tracer, fused._plans


def traffic_of(fused: Fused, args: Sequence[object], out: Out, queue: cl.CommandQueue) -> int:
    """The bytes that such a call reads and writes."""
    given = args if out is None else (*args, *outs_of(out))
    options, labels = (fused._tracer, len(args), ()), _labels(len(args), (), len(given))
    plan = fused._plans.call(_plan, options, labels, given, queue, None, None, only_plans=True)
    return int(plan.traffic)


def _are_real(args: Sequence[object]) -> bool:
    """Whether they are arrays on the device and numbers, and none is a stand-in."""
    is_array = [issubclass(type(arg), cla.Array) for arg in args]
    pairs = zip(args, is_array, strict=True)
    return any(is_array) and all(flag or issubclass(type(arg), NUMBERS) for arg, flag in pairs)


def outs_of(out: Any, may_be_none: bool = True) -> list[Any]:
    outs = list(out) if isinstance(out, (tuple, list)) and out else [] if out is None else [out]
    for each in outs:
        if not isinstance(each, cla.Array) and not (each is None and may_be_none):
            raise TypeError(
                f"out must be a pyopencl.array.Array, or a tuple of them, not {type(each).__name__}"
            )
    return outs


@functools.lru_cache(maxsize=256)
def _labels(unnamed: int, names: tuple[str, ...], with_outs: int) -> tuple[str, ...]:
    count = with_outs - unnamed - len(names)
    outs = ["out"] if count == 1 else [f"out[{n}]" for n in range(count)]
    return *(f"argument {n}" for n in (*range(1, unnamed + 1), *map(repr, names))), *outs


def _plan(plan: Plan, tracer: Tracer, count: int, names: tuple[str, ...], *given: Argument) -> Any:
    labels = _labels(count - len(names), names, count)
    if given[count:]:
        _warn_if_out_is_its_own(tracer.function, count - len(names))
    kinds = [each.kind if isinstance(each, Operand) else None for each in given]
    out_dtypes = tuple(out and out.dtype for out in kinds[count:])
    formula = trace_call(plan, tracer, labels, given[:count], names=names, out_dtypes=out_dtypes)
    schedule = schedule_for(
        plan.target, formula, labels, tuple(kinds[:count]), tuple(kinds[count:])
    )

    arrays = [each for each in given if isinstance(each, Operand)]
    for number in schedule.written:
        if isinstance(plan.write(arrays[number]).given, np.ndarray):
            raise TypeError(
                f"the function changes {arrays[number].label} in place, so that must be a"
                " pyopencl.array.Array, not a NumPy array"
            )
    for number in schedule.read:
        plan.read(arrays[number])
    check_hazards(schedule.hazards, [each.array for each in arrays])
    arrays += [plan.new_array(view.shape, view.dtype, view.strides) for view in schedule.new]
    plan.traffic = schedule.traffic
    for each in schedule.passes:
        _launch(plan, each, arrays)
    results = tuple(arrays[number] for number in schedule.returned)
    return results if formula.is_tuple else results[0] if results else None


def _warn_if_out_is_its_own(function: Callable[..., Any], unnamed: int) -> None:
    """A default of None is NumPy's habit, where it means the same as here."""
    with contextlib.suppress(ValueError):  # it has no signature
        for each in list(inspect.signature(function).parameters.values())[unnamed:]:
            if each.name == "out" and each.default is not None and each.default is not each.empty:
                message = "out= is for the result, and does not reach the function's own `out`"
                warnings.warn(f"{message}: rename that", RuntimeWarning, stacklevel=2)


def _launch(plan: Plan, each: FusedKernel, arrays: list[Operand]) -> None:
    """A view beyond `arrays` is the word of faults, which has no offset but its own."""
    tiled, pack = each.tiled, each.scalars.pack
    memories = [arrays[n].memory if n < len(arrays) else plan.faults() for n, _ in each.views]
    starts = [
        (arrays[n].place + START, more) if n < len(arrays) else (0, FAULTS_OFFSET)
        for n, more in each.views
    ]
    if any(more for _, more in starts) or len(starts) < 2:
        packed = plan.compute(
            lambda tape, values: pack([(at and values[at]) + more for at, more in starts], tape)
        )
    else:
        offsets = operator.itemgetter(*(at for at, _ in starts))
        packed = plan.compute(lambda tape, values: pack(offsets(values), tape))
    job = (each.words, packed, *memories)
    if each.has_totals:
        reducing_passes(plan, tiled, each.size, *job)
    else:
        plan.launch(tiled.kernels["map_tiles"], tiled.tiles(each.size), tiled.group_size, *job)
