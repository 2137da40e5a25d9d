"""Runs a function on stand-ins, and keeps the trace for as long as it holds."""

import enum
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from clcoop.expr.tracer.arrays.contents import Contents
from clcoop.expr.tracer.arrays.stand_ins import StandIn, operand_of
from clcoop.expr.tracer.arrays.structs import Vectors, argument, checked, vector_dtype
from clcoop.expr.tracer.formula import Formula, ListRule, Result
from clcoop.expr.tracer.graph import ArraySource
from clcoop.expr.tracer.masks import check_masks
from clcoop.expr.tracer.outer_state import OuterState
from clcoop.expr.tracer.recording import Recording, dtype_of
from clcoop.expr.tracer.refusals import refusing_type_of_arrays, tracing
from clcoop.expr.tracer.rules.functions import astype
from clcoop.expr.tracer.scalars import NUMBERS, Scalar, Tape, current, settled
from clcoop.expr.tracer.views import Shaped, Value
from clcoop.runtime import dtypes
from clcoop.runtime.dtypes import DType
from clcoop.runtime.memory.strides import Shape

NUMBER_CODES = "?bBhHiIlLqQefdFD"
_MOST_TRACES = 256


class ArrayKind(NamedTuple):
    dtype: DType
    shape: Shape = (1,)
    is_list: bool = False


class ConstantKind(NamedTuple):
    """An array that the function gets as it is. Other values need another trace."""

    dtype: DType
    shape: Shape
    data: bytes


class Signature(NamedTuple):
    """All that a trace depends on, but for decisions that the function takes on its scalars."""

    kinds: tuple[ArrayKind | ConstantKind | type, ...]
    has_double: bool
    names: tuple[str, ...] = ()  # of the last arguments, which are passed by name
    out_dtypes: tuple[DType | None, ...] = ()
    stencil_rank: int = 0  # if it is a stencil, the number of offsets in an index
    sees_one_item: bool = True  # as a stencil and the keep of select do
    field_dtype: DType | None = None  # a stencil's


class Trace(NamedTuple):
    formula: Formula
    tape: Tape
    outer_state: OuterState

    def replay(self, args: Sequence[object]) -> list[Any] | None:
        """The tape's values for `args`, or None if the function may now do something else."""
        return self.tape.replay(args) if self.outer_state.is_unchanged() else None


class Tracer:
    def __init__(self, function: Callable[..., Any], is_weak: bool = False) -> None:
        """If it `is_weak`, the function is a method, whose instance it does not keep alive."""
        self._function = weakref.WeakMethod(function) if is_weak else lambda: function
        self._traces: dict[Signature, Trace] = {}

    @property
    def function(self) -> Any:
        return self._function()

    def trace(self, signature: Signature, args: Sequence[object]) -> tuple[Trace, list[Any]]:
        """A trace that holds for `args`, and its tape's values."""
        trace = self._traces.get(signature)
        if trace is not None and (values := trace.replay(args)) is not None:
            return trace, values
        if len(self._traces) >= _MOST_TRACES:
            self._traces.clear()
        trace = self._traces[signature] = _trace(self.function, signature, args)
        return trace, trace.tape.values


def argument_labels(unnamed: int, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(f"argument {n}" for n in (*range(1, unnamed + 1), *map(repr, names)))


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
    run = Recording(
        args,
        argument_labels(unnamed, signature.names),
        outer_state.written,
        signature.has_double,
        signature.stencil_rank,
        signature.sees_one_item,
        signature.field_dtype,
    )
    stand_ins, arrays = list[Any](), list[Contents]()
    for position, kind in enumerate(signature.kinds):
        if isinstance(kind, ArrayKind):
            shape = Shaped(kind.shape, position if kind.is_list else None)
            if kind.is_list:
                run.list_rules[ListRule(position, most=kind.shape[0])] = None
            array = argument(run, ArraySource(position), kind.dtype, shape, arrays)
            stand_ins.append(checked(run, array))
        elif isinstance(kind, ConstantKind):
            stand_ins.append(np.frombuffer(kind.data, kind.dtype).reshape(kind.shape))
        elif kind is type(None):
            stand_ins.append(None)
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
    assigned = tuple(each for contents in arrays for each in contents.assignments())
    if not returned and signature.stencil_rank:
        raise TypeError("a stencil must return the new values of its first arguments")
    if not returned and not assigned:
        raise TypeError("the function neither returns anything nor changes an argument in place")
    check_masks(run.graph.steps())
    others = tuple(run.faults), tuple(run.intermediates), tuple(run.list_rules)
    formula = Formula(run.graph.steps(), returned, is_tuple, assigned, *others)
    return Trace(formula, run.tape, outer_state)


def _result(run: Recording, answer: object, out_dtype: DType | None) -> Result:
    width = 1
    if type(answer) is Vectors:
        answer, width = answer.components, answer.width
    operand = operand_of(run, answer)
    dtype = wanted = dtype_of(operand)
    if out_dtype is not None:
        wanted, out_width = dtypes.components_of(out_dtype)
        if out_width != width or not np.can_cast(dtype, wanted, "same_kind"):
            own = dtype if width == 1 else f"vectors of {width} {dtype}"
            raise TypeError(
                f"out has dtype {dtypes.describe(out_dtype)}, and the result for it has {own}: cast"
                " that with astype"
            )
    if (
        run.field_dtype is not None
        and run.field_dtype.kind in "iu"
        and type(current(operand)) is int
    ):
        operand = Value(run.term(operand, run.field_dtype), Shaped())  # which must fit
    if width > 1:
        vector_dtype(wanted, width)
    value, source = astype(run, operand, wanted), None
    if type(answer) is StandIn and answer.part == answer.contents.whole:
        source = answer.contents.source if answer.contents.assignments() else None
    return Result(value.term.number, value.shape, source, width)
