"""``fuse``. expr/tracer traces the function, and schedule.py lays its kernels out."""

import contextlib
import functools
import inspect
import warnings
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self, overload

import pyopencl as cl
import pyopencl.array as cla

from clcoop.algorithms.fuse.launches import plan_formula
from clcoop.algorithms.parts.fuse import FusedCall
from clcoop.dispatch.call import Plans
from clcoop.dispatch.operands import Operand
from clcoop.dispatch.parts import Parts
from clcoop.dispatch.plan import Argument, Plan
from clcoop.dispatch.tracing import Traced, trace_call
from clcoop.expr.tracer.outer_state import Wrapper
from clcoop.expr.tracer.refusals import is_tracing, refusal
from clcoop.expr.tracer.scalars import NUMBERS
from clcoop.expr.tracer.tracer import Tracer, argument_labels
from clcoop.runtime.memory.pools import Allocator
from clcoop.structures.list.list import List

Out = cla.Array | Sequence[cla.Array | None] | None
FusedOut = cla.Array | List | Sequence[cla.Array | List | None] | None
_ON_DEVICE = cla.Array, List


class Fused(Traced, Wrapper):
    """A function that runs on the device as fused kernels. `fuse` returns one.

    Its `__wrapped__` is the function as it was written, which still runs on NumPy arrays. It can be
    pickled if it, or the function that it wraps, is at the top level of a module.

    Example:
        >>> axpy = clcoop.fuse(lambda a, x, y: a * x + y)
        >>> x = np.float32([1, 2])
        >>> axpy(2, x, x).get().tolist(), axpy.__wrapped__(2, x, x).tolist()
        ([3.0, 6.0], [3.0, 6.0])
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"fuse takes a function, not {type(function).__name__}")
        super().__init__(function)
        self._tracer = Tracer(function)
        self._bound: dict[int, tuple[Tracer, Plans, object]] = {}  # by the id of each instance

    def _as_method(self, method: Any) -> Self:
        """An instance keeps its traces and plans for as long as it lives."""
        if not inspect.ismethod(method) or not type(method.__self__).__weakrefoffset__:
            return super()._as_method(method)
        if (key := id(method.__self__)) not in self._bound:
            watch = weakref.ref(method.__self__, functools.partial(self._bound.pop, key))
            self._bound[key] = Tracer(method, is_weak=True), Plans(), watch
        bound = object.__new__(type(self))
        vars(bound).update(vars(self))
        bound.__wrapped__, (bound._tracer, bound._plans, _) = method, self._bound[key]
        return bound

    def __call__(
        self,
        /,
        *args: Any,
        out: FusedOut = None,
        queue: cl.CommandQueue | None = None,
        allocator: Allocator | None = None,
        wait_for: Iterable[cl.Event] | None = None,
        **named: Any,
    ) -> Any:
        """Run the function on the device, and return its results without waiting.

        Args:
            *args: The function's arguments. Arrays may be any views of bools, integers, floats,
                complex numbers, vectors or structs, and their shapes broadcast. A NumPy array is
                uploaded at each call, and a `List` stands for an array of its items. A number
                becomes a kernel argument, and a Python number takes the width of the array beside
                it. `None` reaches the function as it is. For a member of an enum, pass its value.
            out: A device array or a `List`, or a tuple with one of those or `None` for each result.
                A result is broadcast to it, and cast within its kind. It may be the very same view
                as an input that the function does not assign to.
            queue: The queue to use. By default, that of the first argument that has one, or else
                `default_queue()`.
            allocator: Supplies the result's memory, in place of clcoop's memory pool.
            wait_for: Further events to wait for.
            **named: The function's arguments by name. `partition=` with a `Partition` runs the call
                over MPI: every rank makes it with its own parts of the arrays and waits, and
                reductions cover the whole grid. Any other value of `partition` goes to the
                function's own parameter of that name. If it has none, `None` is ignored.

        Returns:
            A device array, or a tuple if the function returns one. A result that is as long as a
            `List` is a `List` too.

        Raises:
            TypeError: The function does something that cannot be traced. The message says what to
                write instead.
            ValueError: The shapes do not broadcast, or an output overlaps an argument in a way that
                cannot give NumPy's result.
            IndexError: A constant index is out of range.
            DeviceError: An index from an array is out of range, or the length of a list does not
                match. This is deferred: reading a result raises it.

        Example:
            >>> step = clcoop.fuse(lambda x, slope, rate: x - rate * slope)
            >>> x = cla.to_device(queue, np.float32([4, 6]))
            >>> step(x, np.float32([2, 4]), rate=0.5, out=x).get().tolist()
            [3.0, 4.0]
        """
        if named and "partition" in named:
            if isinstance(parts := named["partition"], Parts):
                if is_tracing():
                    raise refusal("partition= goes to the outermost call of a fused function")
                del named["partition"]
                labels = argument_labels(len(args), tuple(named))
                call = FusedCall(parts, self._plans, labels, (*args, *named.values()))
                find_outs = functools.partial(outs_of, out)
                return call.run(self._tracer, tuple(named), find_outs, queue, allocator, wait_for)
            if parts is None and not _takes_partition(self.__wrapped__):
                del named["partition"]
        values, names = ((*args, *named.values()), tuple(named)) if named else (args, ())
        if is_tracing() and not _are_real(values):
            if out is not None:
                raise refusal("within a fused function, write y[...] = f(x) for out=y")
            return self.__wrapped__(*args, **named)  # it becomes part of its caller
        given = values if out is None else (*values, *outs_of(out, kinds=_ON_DEVICE))
        options, labels = (self._tracer, len(values), names), _labels(len(args), names, len(given))
        return self._plans.call(_plan, options, labels, given, queue, allocator, wait_for)


@overload
def fuse(function: Callable[..., Any]) -> Fused: ...
@overload
def fuse() -> Callable[[Callable[..., Any]], Fused]: ...
def fuse(function: Any = None) -> Any:
    """Compile a NumPy-style function into as few kernels as possible (kernel fusion).

    The function takes arrays and scalars, and may return several arrays. It may use operators,
    ufuncs, `np.where`, reductions along axes, slices, gathers and assignment in place. The values,
    dtypes and shapes follow NumPy's. Nothing is traced or built until the first call.

    Args:
        function: A function or a method. It may be left out, so `@clcoop.fuse()` is the same as
            `@clcoop.fuse`.

    Returns:
        A `Fused`, or the decorator if there is no `function`.

    Raises:
        TypeError: `function` is not callable.

    Example:
        >>> @clcoop.fuse
        ... def normalise(x):
        ...     return x / x.sum(axis=-1, keepdims=True)
        >>> normalise(np.float32([[1, 3], [2, 2]])).get().round(2).tolist()
        [[0.25, 0.75], [0.5, 0.5]]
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
    given = args if out is None else (*args, *outs_of(out, kinds=_ON_DEVICE))
    options, labels = (fused._tracer, len(args), ()), _labels(len(args), (), len(given))
    plan = fused._plans.call(_plan, options, labels, given, queue, None, None, only_plans=True)
    return int(plan.traffic)


def _are_real(args: Sequence[object]) -> bool:
    """Whether they are arrays on the device and numbers, and none is a stand-in."""
    others = [type(arg) for arg in args if not issubclass(type(arg), _ON_DEVICE)]
    return len(others) < len(args) and all(issubclass(t, (*NUMBERS, type(None))) for t in others)


def outs_of(out: Any, may_be_none: bool = True, kinds: Any = cla.Array) -> list[Any]:
    outs = list(out) if isinstance(out, (tuple, list)) and out else [] if out is None else [out]
    for each in outs:
        if not isinstance(each, kinds) and not (each is None and may_be_none):
            raise TypeError(
                f"out must be a pyopencl.array.Array, or a tuple of them, not {type(each).__name__}"
            )
    return outs


@functools.lru_cache(maxsize=256)
def _labels(unnamed: int, names: tuple[str, ...], with_outs: int) -> tuple[str, ...]:
    count = with_outs - unnamed - len(names)
    outs = ["out"] if count == 1 else [f"out[{n}]" for n in range(count)]
    return *argument_labels(unnamed, names), *outs


def _plan(plan: Plan, tracer: Tracer, count: int, names: tuple[str, ...], *given: Argument) -> Any:
    labels = _labels(count - len(names), names, len(given))
    if given[count:]:
        _warn_if_out_is_its_own(tracer.function, count - len(names))
    out_dtypes = tuple(
        out.dtype.base if isinstance(out, Operand) else None for out in given[count:]
    )
    signature = {"names": names, "out_dtypes": out_dtypes, "sees_one_item": False}
    formula = trace_call(plan, tracer, labels[:count], given[:count], **signature)
    return plan_formula(plan, formula, labels, count, given)


def _takes_partition(function: Callable[..., Any]) -> bool:
    """Whether a keyword of that name is the function's own."""
    try:
        inspect.signature(function).bind_partial(partition=None)
    except (TypeError, ValueError):  # the latter if it has no signature
        return False
    return True


def _warn_if_out_is_its_own(function: Callable[..., Any], unnamed: int) -> None:
    """A default of None is NumPy's habit, where it means the same as here."""
    with contextlib.suppress(ValueError):  # it has no signature
        for each in list(inspect.signature(function).parameters.values())[unnamed:]:
            if each.name == "out" and each.default is not None and each.default is not each.empty:
                message = "out= is for the result, and does not reach the function's own `out`"
                warnings.warn(f"{message}: rename that", RuntimeWarning, stacklevel=2)
