"""Runs a function on stand-ins, and keeps the trace for as long as it holds."""

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from clcoop.expr.tracer.functions import Total, astype
from clcoop.expr.tracer.graph import ArraySource, Step
from clcoop.expr.tracer.masks import check_masks
from clcoop.expr.tracer.outer_state import OuterState
from clcoop.expr.tracer.recording import Recording, Shaped, Value, dtype_of
from clcoop.expr.tracer.refusals import refusing_type_of_arrays, tracing
from clcoop.expr.tracer.scalars import NUMBERS, Scalar, Tape, settled
from clcoop.expr.tracer.stand_ins import Argument, StandIn, StructArgument, argument, operand_of
from clcoop.runtime.dtypes import DType
from clcoop.runtime.launch.layouts import LAYOUT

NUMBER_CODES = "?bBhHiIlLqQefdFD"
_MOST_TRACES = 256


class ArrayKind(NamedTuple):
    dtype: DType
    is_zero_d: bool = False


class Signature(NamedTuple):
    """All that a trace depends on, but for decisions that the function takes on its scalars."""

    kinds: tuple[ArrayKind | type, ...]
    has_double: bool
    names: tuple[str, ...] = ()  # of the last arguments, which are passed by name
    out_dtypes: tuple[DType | None, ...] = ()
    stencil_rank: int = 0  # if it is a stencil, the number of offsets in an index


class Result(NamedTuple):
    step: int
    shape: Shaped
    total: str | None = None  # the operator that combines all items
    argument: ArraySource | None = None  # the one that it replaces


class Formula(NamedTuple):
    """What a function computes, without any value that may change between calls."""

    steps: tuple[Step, ...]
    returned: tuple[Result, ...]
    is_tuple: bool
    assigned: tuple[Result, ...]  # in place
    fits: tuple[tuple[Shaped, Shaped], ...]  # the first must broadcast to the second
    faults: Result | None  # a total, for where only the items show that NumPy would raise


class Trace(NamedTuple):
    formula: Formula
    tape: Tape
    outer_state: OuterState

    def replay(self, args: Sequence[object]) -> list[Any] | None:
        """The tape's values for `args`, or None if the function may now do something else."""
        return self.tape.replay(args) if self.outer_state.is_unchanged() else None


class Tracer:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._traces: dict[Signature, Trace] = {}

    def trace(self, signature: Signature, args: Sequence[object]) -> tuple[Trace, list[Any]]:
        """A trace that holds for `args`, and its tape's values."""
        trace = self._traces.get(signature)
        if trace is not None and (values := trace.replay(args)) is not None:
            return trace, values
        if len(self._traces) >= _MOST_TRACES:
            self._traces.clear()
        trace = self._traces[signature] = _trace(self.function, signature, args)
        return trace, trace.tape.values


def plain_scalar(label: str, given: object) -> object:
    """A number of one of Python's or NumPy's own types. A subclass has a fixed width to NumPy."""
    if type(given) in (bool, int, float, complex):
        return given
    if isinstance(given, enum.Enum):  # `is` could not tell it from another member
        raise TypeError(f"{label} is a member of an enum: pass its value")
    if isinstance(given, NUMBERS) and (array := np.asarray(given)).dtype.char in NUMBER_CODES:
        return given if type(given) is array.dtype.type else array[()]
    raise TypeError(
        f"{label} must be an array, or a number that OpenCL C has a type for, not"
        f" {type(given).__name__}"
    )


def _trace(function: Callable[..., Any], signature: Signature, args: Sequence[object]) -> Trace:
    unnamed = len(args) - len(signature.names)
    outer_state = OuterState(function)
    run = Recording(args, outer_state.written, signature.has_double, signature.stencil_rank)
    stand_ins: list[Any] = []
    for position, kind in enumerate(signature.kinds):
        if isinstance(kind, ArrayKind):
            stand_ins.append(argument(run, ArraySource(position), kind.dtype))
            run.zero_d.update([position] * kind.is_zero_d)
        elif outer_state.needs_numbers:
            stand_ins.append(run.tape.pin(position))
        elif kind in (bool, np.bool_):  # `is True` and `match` need the very object
            stand_ins.append(settled(Scalar(run.tape, position)))
        else:
            stand_ins.append(Scalar(run.tape, position))
    named = dict(zip(signature.names, stand_ins[unnamed:], strict=True))
    with tracing(), refusing_type_of_arrays(outer_state.uses_type):
        answer = function(*stand_ins[:unnamed], **named)

    is_tuple = isinstance(answer, (tuple, list))
    answers = answer if is_tuple else [] if answer is None else [answer]
    is_tuple = is_tuple and bool(answers)
    out_dtypes = signature.out_dtypes or (None,) * len(answers)
    if len(out_dtypes) != len(answers):
        raise ValueError(f"the function has {len(answers)} results, and out has {len(out_dtypes)}")
    returned = tuple(_result(run, *pair) for pair in zip(answers, out_dtypes, strict=True))
    assigned = tuple(_result(run, each, None) for each in _changed(stand_ins))
    if not returned and signature.stencil_rank:
        raise TypeError("a stencil must return the new values of its first arguments")
    if not returned and not assigned:
        raise TypeError("the function neither returns anything nor changes an argument in place")
    faults = None
    if (is_bad := run.has_negative_power) is not None:
        bits = is_bad.term.cast(np.dtype(np.uint32)) * LAYOUT.ERROR_BAD_POWER
        faults = Result(bits.number, is_bad.shape, "max")
    check_masks(run.graph.steps())
    formula = Formula(run.graph.steps(), returned, is_tuple, assigned, tuple(run.fits), faults)
    return Trace(formula, run.tape, outer_state)


def _changed(stand_ins: list[Any]) -> list[Argument]:
    arrays = [each for each in stand_ins if type(each) is Argument]
    arrays += [
        field for each in stand_ins if type(each) is StructArgument for field in each.arguments()
    ]
    return [array for array in arrays if array.is_changed]


def _result(run: Recording, answer: object, out_dtype: DType | None) -> Result:
    if isinstance(answer, StandIn) and isinstance(answer.held, Total) and answer.run is run:
        op, items = answer.held
        if out_dtype is not None and out_dtype != answer.dtype:
            raise TypeError(f"out has dtype {out_dtype}, and the total for it has {answer.dtype}")
        return Result(items.term.number, items.shape, op)
    operand = operand_of(run, answer)
    dtype = dtype_of(operand)
    if out_dtype is not None and not np.can_cast(dtype, out_dtype, "same_kind"):
        raise TypeError(
            f"out has dtype {out_dtype}, and the result for it has {dtype}: cast that with astype"
        )
    value: Value = astype(run, operand, dtype if out_dtype is None else out_dtype)
    source = answer.source if isinstance(answer, Argument) and answer.is_changed else None
    return Result(value.term.number, value.shape, argument=source)
