"""One run of a function under the tracer, and NumPy's rules for the types in it."""

import functools
import operator
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from clcoop.expr.c_types import HALF, check_dtype
from clcoop.expr.tracer import expansions
from clcoop.expr.tracer.expansions import expand
from clcoop.expr.tracer.graph import BOOL, ArraySource, Graph, Step, Term
from clcoop.expr.tracer.primitives import COMPARISONS
from clcoop.expr.tracer.refusals import refusal
from clcoop.expr.tracer.scalars import Scalar, Tape, as_dtype, current, settled
from clcoop.runtime.dtypes import DType

Shaped = frozenset[ArraySource]  # stands for the shape that these arrays broadcast to
_WEAK = (int, float, complex)  # Python's own numbers take the width of the array beside them


class Value(NamedTuple):
    """An array, at one moment."""

    term: Term
    shape: Shaped


Operand = Any  # a Value, a Scalar or a number


def shape_of(*operands: Operand) -> Shaped:
    return frozenset().union(*(each.shape for each in operands if type(each) is Value))


def dtype_of(operand: Operand) -> DType:
    """What it has by itself."""
    return operand.term.dtype if type(operand) is Value else np.asarray(current(operand)).dtype


def common_dtype(*operands: Operand) -> DType:
    kinds = map(_dtype_or_weak_type, operands)
    return np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))


def _dtype_or_weak_type(operand: Operand) -> Any:
    kind = type(current(operand))
    return kind if kind in _WEAK else dtype_of(operand)


class Recording:
    def __init__(
        self, args: Sequence[object], written: Collection[int], has_double: bool, stencil_rank: int
    ) -> None:
        """`written` holds the ids of the numbers that stand in the function's source."""
        self.graph, self.tape = Graph(), Tape(args)
        self._written, self._has_double = written, has_double
        self.stencil_rank = stencil_rank
        self.zero_d: set[int] = set()  # the positions of the arrays that have no axes
        self.fits: list[tuple[Shaped, Shaped]] = []  # the first must broadcast to the second
        self.has_negative_power: Value | None = None

    def term(self, operand: Operand, dtype: DType) -> Term:
        self.check(dtype)
        if type(operand) is Value:
            return operand.term.cast(dtype)
        if self.is_literal(operand):
            return self.graph.literal(as_dtype(operand, dtype), dtype)
        if dtype.kind == "c":
            parts = (self.tape.apply(operator.attrgetter(n), operand) for n in ("real", "imag"))
            real, imag = (self.term(part, np.finfo(dtype).dtype) for part in parts)
            return real.apply("complex", imag, dtype=dtype)
        return self.graph.add(Step("scalar", dtype, (), self.tape.slot_of(operand)))

    def is_literal(self, operand: Operand) -> bool:
        """Any other number may differ in the next call, which must not need another kernel."""
        return type(operand) not in (Scalar, bool) and id(operand) in self._written

    def check(self, dtype: DType) -> None:
        if dtype.kind not in "biufc":
            raise refusal(f"a traced function computes with numbers and bools, not with {dtype}")
        try:
            check_dtype("by NumPy's rules, a value in this function", dtype, self._has_double)
        except TypeError as error:
            raise refusal(str(error)) from None

    def ufunc(self, ufunc: np.ufunc, *operands: Operand, dtype: DType | None = None) -> Value:
        name = ufunc.__name__
        if getattr(np, name, None) is not ufunc or ufunc.nout != 1 or ufunc.signature:
            advice = "write (a * b).sum()" if ufunc.signature else "apply it outside this function"
            raise refusal(f"the ufunc {name} cannot be traced: {advice}")
        given = (*map(_dtype_or_weak_type, operands), None)
        wanted = {} if dtype is None else {"signature": (*[None] * len(operands), dtype)}
        *dtypes, _ = ufunc.resolve_dtypes(given, **wanted)
        if name in COMPARISONS and any(kind is int for kind in given) and dtypes[0].kind in "iu":
            term = self._compare_with_int(name, operands, dtypes[0])
        elif name == "power" and type(operands[1]) is not Value:
            term = self._power_by_scalar(self.term(operands[0], dtypes[0]), operands[1])
        else:
            terms = list(map(self.term, operands, dtypes))
            term = expand(name, *terms)
            if name == "power" and dtype_of(operands[1]).kind == dtypes[1].kind == "i":
                self._watch_exponent(Value(terms[1] < 0, shape_of(*operands)))
        return Value(term, shape_of(*operands))

    def _compare_with_int(self, name: str, operands: Sequence[Operand], dtype: DType) -> Term:
        """NumPy compares with any Python int. One outside the dtype decides by itself."""
        place = int(type(operands[0]) is Value)
        number, limits = operands[place], np.iinfo(dtype)
        if self.is_literal(number) and limits.min <= number <= limits.max:
            return expand(name, *(self.term(operand, dtype) for operand in operands))
        clamp = functools.partial(_clamped, limits.min, limits.max)
        decide = functools.partial(_decided, limits.min, limits.max, name, place)
        inside = [self.tape.apply(clamp, each) if each is number else each for each in operands]
        compared = expand(name, *(self.term(operand, dtype) for operand in inside))
        answer = self.term(self.tape.apply(decide, number), np.dtype(np.int8))
        return (answer < 0).choose(compared, answer.cast(BOOL))

    def _power_by_scalar(self, base: Term, exponent: Operand) -> Term:
        if base.dtype.kind == "f":
            exact = np.dtype(np.float32) if base.dtype == HALF else base.dtype
            terms = base.cast(exact), self.term(exponent, base.dtype).cast(exact)
            return expansions.round_like(base, expansions.float_power_by_scalar(*terms))
        if base.dtype.kind == "c":
            whole = settled(exponent)
            if whole not in range(-99, 100):
                raise refusal(f"a complex array's exponent must be a small integer, not {whole}")
            power = expansions.power_by_squaring(base, abs(int(whole.real)))
            return expand("reciprocal", power) if whole.real < 0 else power
        checked = self.tape.apply(_not_negative, exponent)
        if self.is_literal(exponent):
            return expansions.power_by_squaring(base, int(as_dtype(exponent, base.dtype)))
        return base.apply("power", self.term(checked, base.dtype))

    def _watch_exponent(self, is_negative: Value) -> None:
        earlier = self.has_negative_power or is_negative
        self.has_negative_power = self.ufunc(np.logical_or, earlier, is_negative)


def _clamped(low: int, high: int, number: int) -> int:
    return low if number < low else high if number > high else number


def _decided(low: int, high: int, name: str, place: int, number: int) -> int:
    """-1, unless the comparison has one answer for all items."""
    if low <= number <= high:
        return -1
    side = 1 if number > high else -1
    return int(getattr(np, name)(*((0, side) if place else (side, 0))))


def _not_negative(exponent: Any) -> Any:
    if exponent < 0:
        raise ValueError(
            f"integers cannot be raised to the power {exponent}: cast them to floats with astype"
        )
    return exponent


# ---- In a stencil, ``u[-1, 0]`` is `u` as seen from one cell further along the first axis.


def offsets_in(key: Any, rank: int) -> tuple[int, ...]:
    example = f"u[{', '.join(['-1', '0', '0'][:rank])}]"
    parts = key if type(key) is tuple else (key,)
    try:
        if any(isinstance(part, bool) for part in parts):
            raise TypeError
        offsets = tuple(map(operator.index, parts))
    except TypeError:
        raise refusal(
            f"a stencil's indices are whole offsets from the cell, as in {example}, not {key!r}"
        ) from None
    if len(offsets) != rank:
        raise refusal(
            f"the grid has {rank} {'axis' if rank == 1 else 'axes'}, so an index needs as many"
            f" offsets, as in {example}, not {len(offsets)}"
        )
    return offsets


def shifted(value: Value, offsets: tuple[int, ...]) -> Value:
    if not any(offsets):
        return value
    term: Term = value.term
    return Value(term.graph.add(Step("shift", term.dtype, (term.number,), offsets)), value.shape)
